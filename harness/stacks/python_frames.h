/* Reads the calling thread's Python frames from inside any interposed call. CPython's own functions
 * for that allocate and need the GIL, which PyTorch has given up when it makes a tensor. A thread's
 * frames stand still while it runs C, so they are read in place. */
#ifndef LEAKLOOP_STACKS_PYTHON_FRAMES_H
#define LEAKLOOP_STACKS_PYTHON_FRAMES_H

#include "base/loaded.h"
#include "stacks/symbols.h"

#define PYTHON_MODULE "python"

enum { NAME_GROUPS = 3 };

/* Byte offsets, which the Python package works out in the running interpreter. */
typedef struct python_layout {
    int32_t innermost;              /* in a thread state */
    int32_t innermost_again;        /* in what that points to, or -1 if it is the frame itself */
    int32_t caller, code, position; /* in a frame */
    int32_t bytecode;   /* in a code object, or -1 if `position` is an index and not a pointer */
    int32_t file, name; /* in a code object */
    int32_t characters; /* in a string of ASCII */
    int32_t globals, variables; /* in a frame */
    int32_t names[NAME_GROUPS]; /* in a code object: the tuples that name those, then zeros */
    int32_t in_generator;       /* of its frame, or 0 where that is an object of its own */
    int32_t of_frame_object;    /* of the pointer to its frame, or 0 where the two are one */
} python_layout;

/* `package` is the folder of the leakloop package, and `libraries` has a line for each folder whose
 * code is not the user's. Code without a file is generated, and so not the user's either, unless a
 * line has the start of its name, such as "<stdin>". Returns false if the process has no CPython.
 * Not while a loop runs. */
bool python_frames_start(const python_layout *layout, const char *package, const char *libraries);
void python_frames_stop(void);

/* NULL unless frames can be read. The next four are only for when they can. */
const python_layout *python_frames_layout(void);

/* NULL if the thread runs no Python. */
const char *python_innermost_frame(const char *thread_state);

/* The first is NULL for a frame that marks a call from C. The second reads no more than the frame.
 */
const char *python_code_of(const char *frame);
const char *python_raw_code_of(const char *frame);

/* 3.12 and 3.13 put frames of their own between the program's. */
bool python_is_shim(const char *function, const char *file);

typedef struct python_call {
    const void *code;
    int offset; /* in the bytecode */
} python_call;

/* Innermost first. Returns 0 on a thread that runs no Python. */
size_t python_calls(python_call *calls, size_t room);

/* Stands for the innermost `depth` calls, for as long as their code lives. */
uint64_t python_position(size_t depth);

/* Equal for calls that read the same. */
uint64_t python_call_key(python_call call);

int python_call_line(python_call call);
bool python_call_is_users(python_call call);

/* Names the calls, but not leakloop's own, nor the test runner's beyond those. The frames
 * last until the next function is called. Callers of both take turns. */
size_t python_name_calls(const python_call *calls, size_t count, const frame **frames);
void python_forget_names(void);

/* Native frames from this function outward say nothing that the Python frames do not. */
extent python_evaluator(void);
bool python_has_code(const void *address); /* in the interpreter's own file */

bool python_is_leakloops(const char *file);
bool python_is_interpreter(const char *module);

/* Folders and files, a line for each, that are no library's for the length of an audit. */
void python_set_audited(const char *paths);

/* Takes NULL. */
bool python_is_audited(const char *path);

/* Whether a source file or module is generated, or belongs to the interpreter or a package. */
bool python_is_library(const char *path);

#endif
