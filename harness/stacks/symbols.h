/* Names the frames of a stack. For the loop's thread only, as own work. */
#ifndef LEAKLOOP_STACKS_SYMBOLS_H
#define LEAKLOOP_STACKS_SYMBOLS_H

#include "base/pages.h"
#include "stacks/stacks.h"

/* The strings last as long as the process. Each is NULL where unknown, and `line` is then 0. */
typedef struct frame {
    const char *function;
    const char *file;
    const char *module;
    uintptr_t offset;
    const char *makes, *takes; /* these six as in symbols/query.h */
    bool takes_out_pointer, is_lambda, is_implicit, is_operator;
    int line;
} frame;

typedef struct trace {
    const frame *frames; /* innermost first, from the program's call; inlined functions included */
    size_t depth;
    bool lacks_names; /* for a fault, which queries_fault() tells */
} trace;

/* The frames are taken from `arena`. Returns an empty trace when out of memory. */
trace symbols_of(const stack *stack, arena *arena);

/* Demangles a C++ name, and returns any other as it is. */
const char *readable_name(const char *name);

bool frame_is_python(const frame *frame);

/* Whether the frame is the user's code, rather than that of a system library or header. */
bool frame_is_users(const frame *frame);

/* The same, but a frame of the user's program counts even if it has no source. */
bool frame_may_be_users(const frame *frame);

/* Of the user's innermost frame, or else of the one that says most. 0 for an empty trace. */
size_t trace_best_place(trace trace);

/* The size of the static variable that holds the address, and how much of it lies before that. 0 if
 * there is no telling. It leaves no file open. */
size_t symbols_variable_around(uintptr_t address, size_t *before);

/* If not, frames have only a module and an offset, and queries_fault() says why. */
bool symbols_available(void);

#endif
