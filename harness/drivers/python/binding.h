/* What the Python package calls beyond leakloop.h. It is exported but internal: the package and the
 * library are installed together, and _library.py mirrors this file. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_BINDING_H
#define LEAKLOOP_DRIVERS_PYTHON_BINDING_H

#include "drivers/loop.h"
#include "explain/holder.h"
#include "explain/holders/reachability.h"
#include "model/known_holders.h"
#include "stacks/python_frames.h"

#include <leakloop.h>

/* Goes up with each change here, so that a package refuses another version's library. */
enum { BINDING_VERSION = 13 };

/* What the library calls in the package. It returns one of these. */
typedef int package_callback(int argument);
enum { CALLBACK_DONE = 1, CALLBACK_INTERRUPTED, CALLBACK_FAILED };
/* 0 if the interpreter lacks a call that the library needs. */
LEAKLOOP_API int leakloop_python_version(void);

/* With the GIL. Starts to read Python frames, if the innermost two turn out to be at these lines,
 * and the innermost has `value` in the variable "marker". */
LEAKLOOP_API bool leakloop_python_read_frames(const python_layout *layout, const char *package,
                                              const char *libraries, int line, int caller_line,
                                              const void *value);

/* The text of a file that is not on disk, such as a notebook's cell, and its name for people. */
LEAKLOOP_API void leakloop_python_add_source(const char *file, const char *title, const char *text);

LEAKLOOP_API bool leakloop_python_is_library(const char *path);

/* Whether the heap meter has seen the block at `address`, or is not meant to. */
LEAKLOOP_API bool leakloop_python_sees(const leakloop_run *run, const void *address);

/* Makes the loop an error, since a meter is blind. */
LEAKLOOP_API void leakloop_python_fail(leakloop_run *run, const char *cause);

/* Gives the words for a loop that is left without a verdict, or that the ranks' vote has ended. */
LEAKLOOP_API void leakloop_python_explain(leakloop_run *run, const char *cause);

/* Those of the loop that has ended last, a line for each. */
LEAKLOOP_API const char *leakloop_python_remarks(void);
LEAKLOOP_API const char *leakloop_python_causes(void);

/* For an audit. `paths` are folders and files, a line for each, whose code is the user's wherever
 * it is installed. They replace the earlier ones. Call it between loops. */
LEAKLOOP_API void leakloop_python_audit_code(const char *paths);

/* As scenario_record has them. It copies `test`. */
LEAKLOOP_API void leakloop_python_note_scenario(leakloop_run *run, const char *test, int changes);

/* Records a leak as expected, but leaves the verdict to the test runner. */
LEAKLOOP_API void leakloop_python_excuse(leakloop_run *run);

/* The package will raise the loop's failure, so the terminal gets only its first line. */
LEAKLOOP_API void leakloop_python_show_failure(leakloop_run *run);

/* The process will exit with `status`, where it would have with 0 or 1. */
LEAKLOOP_API void leakloop_python_set_exit_status(int status);

/* A gauge's `read`, for a value that Python has stored at `cell`. The lowest number means none. */
LEAKLOOP_API bool leakloop_python_read_cell(void *cell, int64_t *value);

/* A gauge's `read_capacity`, for the value in the cell after that. */
LEAKLOOP_API bool leakloop_python_read_next_cell(void *cell, int64_t *value);
LEAKLOOP_API bool leakloop_python_read_third_cell(void *cell, int64_t *value);

/* Adds a folder in which a package may have put CUPTI. */
LEAKLOOP_API void leakloop_python_offer_cupti(const char *folder);

/* Gives CUPTI up for the rest of the loop. */
LEAKLOOP_API void leakloop_python_give_way(void);

/* Whether LEAKLOOP_SKIP_METERS leaves out the gauge of that name. */
LEAKLOOP_API bool leakloop_python_skips_gauge(const char *gauge);

/* Whether the program has a context on that CUDA device. Asking starts nothing. */
LEAKLOOP_API bool leakloop_python_uses_device(int device);

/* What the coming sample is good for; see schedule.h. */
LEAKLOOP_API unsigned leakloop_python_occasion(const leakloop_run *run);

/* As leakloop_next(), but it leaves the meters running at the end. */
LEAKLOOP_API bool leakloop_python_next(leakloop_run *run);

/* For a loop of a few iterations over what the package knows to leak. The first takes stacks for
 * everything from now on. The second samples the loop and flags it, for the reason that `words`
 * give, unless the growth is allowed or suppressed. It returns whether it has. */
LEAKLOOP_API void leakloop_python_trace_everything(leakloop_run *run);
LEAKLOOP_API bool leakloop_python_flag_graph(leakloop_run *run, const char *words);

LEAKLOOP_API uint64_t leakloop_python_iterations(const leakloop_run *run);

/* Notes the lengths of the containers of these exact types. See containers.c. */
LEAKLOOP_API void leakloop_python_watch_containers(leakloop_run *run, const uintptr_t *kinds,
                                                   size_t kind_count);
LEAKLOOP_API void leakloop_python_forget_containers(const leakloop_run *run);

LEAKLOOP_API void leakloop_python_as_own_work(void (*work)(void));

/* With the GIL. `callable` is borrowed, and NULL ends it. */
LEAKLOOP_API void leakloop_python_call_before_listings(void *callable);

/* With the GIL. These two return a new list: of weak references to the instances of a class in so
 * many `generations`, and of the code of the user's functions. */
LEAKLOOP_API void *leakloop_python_weak_instances(const void *base, int generations);
LEAKLOOP_API void *leakloop_python_users_code(void);

/* How many of the collector's objects are not frozen; or with `only`, whether that one is not. */
LEAKLOOP_API uint64_t leakloop_python_count_unfrozen(const void *only);

/* With a collection of the youngest generations between them, these do for the loop's objects what
 * a full one would, and write to no others. `mark` is as for each_tracked_since(). */
LEAKLOOP_API bool leakloop_python_make_garbage_young(const void *mark);
LEAKLOOP_API void leakloop_python_free_spare_tuples(void);

/* Before an inspection, `prepare` is called as own work with the inspection_need. It clears garbage
 * away, takes a survey, and may add facts. `find_holders` is called so for findings or suspects.
 * With `notes_lengths`, the first inspection can tell which containers are filling. */
LEAKLOOP_API void leakloop_python_search_with(leakloop_run *run, package_callback *prepare,
                                              package_callback *find_holders, bool notes_lengths);
LEAKLOOP_API bool leakloop_python_add_fact(uintptr_t address, int kind);
LEAKLOOP_API bool leakloop_python_add_garbage(void);

/* With the GIL, as own work. Goes through all objects, as any search needs first. Returns a new
 * list of the tensors for which `getter`, if it is written in C, gives True. Both may be NULL. */
LEAKLOOP_API void *leakloop_python_survey(const void *tensor_type, const void *getter);

/* Whether the address lies in a reserve whose pages are counted. */
LEAKLOOP_API bool leakloop_python_follows(const leakloop_run *run, const void *address);

LEAKLOOP_API void leakloop_python_note_unchecked(const char *name, const char *why);
LEAKLOOP_API bool leakloop_python_leaves_out(const char *name);
LEAKLOOP_API uint64_t leakloop_python_peak_limit(const leakloop_run *run);

/* 0 outside a loop. */
LEAKLOOP_API int64_t leakloop_python_heap_level(void);
LEAKLOOP_API void leakloop_python_note_garbage(leakloop_run *run, int64_t bytes, const char *where);

/* Between steps, with a graph_news. */
LEAKLOOP_API void leakloop_python_note_graphs(leakloop_run *run, int news);

LEAKLOOP_API void leakloop_python_discard(leakloop_run *run);

/* Stops the meters, after `find_holders` if that is due. */
LEAKLOOP_API void leakloop_python_stop(leakloop_run *run);

/* The calls that follow, up to the note, are for `find_holders`, and speak of the sites of the
 * heap's finding unless they are given a meter. */

/* Gives the bytes and blocks that the site holds, and returns its stack as a number; 0 past the
 * last. */
LEAKLOOP_API uintptr_t leakloop_python_site(const leakloop_run *run, const char *meter, size_t site,
                                            int64_t held[2]);

/* Where the reserve of one of the touched meter's stacks starts; 0 for static memory. */
LEAKLOOP_API uintptr_t leakloop_python_reserve(uintptr_t stack);

/* A row of the table, or NULL past the last. */
LEAKLOOP_API const known_holder *leakloop_python_known_holder(size_t index);

/* Whether one of the stack's frames is in a Python file or a module whose path has `part` in it. */
LEAKLOOP_API bool leakloop_python_stack_passes(uintptr_t number, const char *part);

/* With the GIL. A list of the stack's Python frames, as _holders/stacks.py has them. */
LEAKLOOP_API void *leakloop_python_frames(uintptr_t stack);

/* With the GIL. The bytes of a source file, or None if it has changed or cannot be read. */
LEAKLOOP_API void *leakloop_python_source(const char *file);

/* Any stack that has a frame on one of these lines, or 0. */
LEAKLOOP_API uintptr_t leakloop_python_stack_through(const char *file, int first, int last);

/* A stack of that line, with the Python frames of `callers` from `first` on. That may be 0. */
LEAKLOOP_API uintptr_t leakloop_python_stack_from(leakloop_run *run, const char *file, int line,
                                                  const char *function, uintptr_t callers,
                                                  size_t first);

/* The iteration in which the object was made, or 0 for one from before the loop. */
LEAKLOOP_API uint64_t leakloop_python_birth(uintptr_t address);

/* The stack that made the block which holds `address`, as a number; 0 if none was taken. */
LEAKLOOP_API uintptr_t leakloop_python_stack(uintptr_t address);

/* The same for the largest block that the object points to. */
LEAKLOOP_API uintptr_t leakloop_python_storage_stack(const void *object);

/* The pointers into the loop's blocks that the object leads to in so many hops, the nearest first.
 * Returns how many. */
LEAKLOOP_API size_t leakloop_python_behind(const void *object, int hops, uintptr_t *found,
                                           size_t room);

/* With the GIL. The object at that address if the collector tracks one there, or else None. */
LEAKLOOP_API void *leakloop_python_tracked_at(uintptr_t address);

/* How fast the gauge of that name grows, or 0 unless it is flagged. */
LEAKLOOP_API double leakloop_python_gauge_growth(const leakloop_run *run, const char *gauge);

/* Blames part of that growth on a stack from the call above, the fastest first. `holder` is copied,
 * and may be NULL.
 */
LEAKLOOP_API void leakloop_python_blame_gauge(leakloop_run *run, const char *gauge, uintptr_t stack,
                                              double bytes, double blocks, const holder *holder);

/* What the package knows of an array, which it keeps alive meanwhile. */
typedef struct python_note {
    uintptr_t object, kind, value, detail;
} python_note;

enum {
    NOTE_PART,    /* it refers to the object `value`, by the attribute that `detail` names */
    NOTE_GRAPH,   /* it has a growing graph; `value` says whether its path is wanted */
    NOTE_BYTES,   /* it keeps `value` bytes of the site that the package has numbered `detail` */
    NOTE_POINTER, /* its data lie at `value` */
};

typedef struct python_question {
    const void *fixtures;     /* a dict */
    const python_note *notes; /* those on one object together */
    size_t note_count;
    const uintptr_t *reserves; /* their starts */
    size_t reserve_count;
    uint64_t iterations;
    bool has_garbage;
} python_question;

/* With the GIL. The first finds the holders of the heap's sites, of the package's own and of the
 * reserves; _holders/records.py says what it returns. The second returns a list of the instances of
 * the classes of that name, at least of those that have memory from the loop. */
LEAKLOOP_API void *leakloop_python_search(const leakloop_run *run, const python_question *question);
LEAKLOOP_API void *leakloop_python_arrays(const python_question *question, const char *class_name);

/* With the GIL. Describes an object that `holder` refers to; see records.h. */
LEAKLOOP_API void *leakloop_python_record(const void *holder, const void *object);

/* These copy what they are given. */
LEAKLOOP_API void leakloop_python_set_receiver(leakloop_run *run, size_t site, uintptr_t handover,
                                               const char *receiver);
LEAKLOOP_API void leakloop_python_set_holder(leakloop_run *run, const char *meter, size_t site,
                                             const holder *holder);
LEAKLOOP_API void leakloop_python_note_on_holders(leakloop_run *run, const char *note);

/* A Py_tracefunc, which calls the Python object `clear` before lines of the user's code. */
LEAKLOOP_API int leakloop_python_on_trace(void *unused, void *frame, int event, void *argument);

/* The PyMethodDef of a callback for sys.monitoring that does the same. Its `self` must be None. */
LEAKLOOP_API const void *leakloop_python_line_callback(void);

/* `clear` is borrowed. Call before each iteration, and with NULL at the end. */
LEAKLOOP_API void leakloop_python_clear_at_lines(void *clear);

#endif
