/* What the Python package calls beyond leakloop.h. It is exported but internal: the package and the
 * library are installed together, and _library.py mirrors this file. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_BINDING_H
#define LEAKLOOP_DRIVERS_PYTHON_BINDING_H

#include "drivers/watch/watch.h"
#include "explain/holder.h"
#include "explain/holders/fates.h"
#include "stacks/python_frames.h"

#include <leakloop.h>

/* Goes up with each change here, so that a package refuses another version's library. */
enum { BINDING_VERSION = 6 };
LEAKLOOP_API int leakloop_python_version(void);

/* Starts to read Python frames, if the innermost two turn out to be at these lines. */
LEAKLOOP_API bool leakloop_python_read_frames(const python_layout *layout, const char *package,
                                              const char *libraries, int line, int caller_line);

LEAKLOOP_API bool leakloop_python_is_library(const char *path);

/* Whether the heap meter has seen the block at `address`, or is not meant to. */
LEAKLOOP_API bool leakloop_python_sees(const leakloop_run *run, const void *address);

/* Makes the loop an error. `reason` is copied. */
LEAKLOOP_API void leakloop_python_fail(leakloop_run *run, const char *reason, const char *cause);

/* Replaces the words of an error that the ranks' vote has caused. */
LEAKLOOP_API void leakloop_python_explain(leakloop_run *run, const char *cause);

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
 * everything from now on. The second samples the loop and convicts it, for the reason that `words`
 * give, unless the growth is allowed or suppressed. It returns whether it has. */
LEAKLOOP_API void leakloop_python_trace_everything(leakloop_run *run);
LEAKLOOP_API bool leakloop_python_convict(leakloop_run *run, const char *words);

/* These three are as in watch.h. A step returns whether the watch is complete. `clear_garbage` is
 * called as the program's work, and `find_holders` as by leakloop_python_stop(). */
LEAKLOOP_API leakloop_run *leakloop_python_watch(const watch_subject *subject,
                                                 void (*clear_garbage)(bool at_any_cost),
                                                 void (*find_holders)(void));
LEAKLOOP_API bool leakloop_python_watch_step(bool begins_epoch);
LEAKLOOP_API void leakloop_python_watch_end(void);

LEAKLOOP_API uint64_t leakloop_python_iterations(const leakloop_run *run);

/* Notes the lengths of the containers, of these exact types, that are frozen together with the
 * object `frozen`. That must live until they are forgotten. See containers.c. */
LEAKLOOP_API void leakloop_python_watch_containers(leakloop_run *run, const char *frozen,
                                                   const uintptr_t *kinds, size_t kind_count);
LEAKLOOP_API void leakloop_python_forget_containers(const leakloop_run *run);

LEAKLOOP_API void leakloop_python_as_own_work(void (*work)(void));

/* With the GIL. `callable` is borrowed, and NULL ends it. */
LEAKLOOP_API void leakloop_python_call_before_listings(void *callable);

/* With the GIL. Returns what gc.get_objects(), which is passed, does; see listings.c. */
LEAKLOOP_API void *leakloop_python_list_safely(void *get_objects);

/* With the GIL. Returns a new list of those objects that are of one of the `classes`, a list too.
 * Unlike isinstance(), it runs none of their code. */
LEAKLOOP_API void *leakloop_python_select(void *objects, void *classes);

/* Before an inspection, `hand_in` is called as own work with the inspection_need. The heap is
 * searched only if it calls the next function, which copies the claims. */
LEAKLOOP_API void leakloop_python_list_claims_with(leakloop_run *run, void (*hand_in)(int need));
LEAKLOOP_API bool leakloop_python_claim(const claim *items, size_t count);

/* Whether the address lies in a reserve whose pages are counted. */
LEAKLOOP_API bool leakloop_python_follows(const leakloop_run *run, const void *address);

LEAKLOOP_API void leakloop_python_note_unchecked(const char *name, const char *why);
LEAKLOOP_API uint64_t leakloop_python_peak_limit(const leakloop_run *run);

/* 0 outside a loop. */
LEAKLOOP_API int64_t leakloop_python_heap_level(void);
LEAKLOOP_API void leakloop_python_note_garbage(leakloop_run *run, int64_t bytes, const char *where);

/* Stops the meters. With findings or suspects it first calls `find_holders`, as own work. The calls
 * that follow, up to the note, are for that, and speak of the sites of the heap's finding unless
 * they are given a meter. */
LEAKLOOP_API void leakloop_python_stop(leakloop_run *run, void (*find_holders)(void));

/* See python_objects.h. */
LEAKLOOP_API bool leakloop_python_know_types(const uintptr_t *types, size_t count);

/* Gives the bytes and blocks that the site holds, and returns its stack as a number; 0 past the
 * last. */
LEAKLOOP_API uintptr_t leakloop_python_site(const leakloop_run *run, const char *meter, size_t site,
                                            int64_t held[2]);

/* Where the reserve of one of the touched meter's stacks starts; 0 for static memory. */
LEAKLOOP_API uintptr_t leakloop_python_reserve(uintptr_t stack);

/* Whether one of the stack's frames is in a Python file or a module whose path has `part` in it. */
LEAKLOOP_API bool leakloop_python_stack_passes(uintptr_t number, const char *part);

/* The iteration in which the object was made, or 0 for one from before the loop. */
LEAKLOOP_API uint64_t leakloop_python_birth(uintptr_t address);

/* The stack that made the block which holds `address`, as a number; 0 if none was taken. */
LEAKLOOP_API uintptr_t leakloop_python_stack(uintptr_t address);

/* The same for the largest block that the object's `size` bytes point to. */
LEAKLOOP_API uintptr_t leakloop_python_storage_stack(uintptr_t address, size_t size);

/* The pointers into the loop's blocks that the object leads to in so many hops, the nearest first.
 * Returns how many. */
LEAKLOOP_API size_t leakloop_python_behind(uintptr_t address, size_t size, int hops,
                                           uintptr_t *found, size_t room);

/* How fast the gauge of that name grows, or 0 unless it is convicted. */
LEAKLOOP_API double leakloop_python_gauge_growth(const leakloop_run *run, const char *gauge);

/* Blames part of that growth on a stack from the call above, the fastest first. `holder` is copied,
 * and may be NULL.
 */
LEAKLOOP_API void leakloop_python_blame_gauge(leakloop_run *run, const char *gauge, uintptr_t stack,
                                              double bytes, double blocks, const holder *holder);

typedef struct python_object {
    uintptr_t address;
    size_t size; /* of its fields that may point to storage */
    size_t turn; /* from 0 to 2; those known to grow go first, before a stale pointer can */
} python_object;

typedef struct python_share {
    int64_t object, site, bytes;
} python_share;

/* The first `reached` objects keep their own blocks; the later ones only those that no other leads
 * to. Returns how many shares there are, valid until the next call, or -1 on failure. */
LEAKLOOP_API int64_t leakloop_python_weigh(const leakloop_run *run, const python_object *objects,
                                           size_t count, size_t reached,
                                           const python_share **found);

/* Both copy what they are given. */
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
