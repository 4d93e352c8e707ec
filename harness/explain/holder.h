/* Who keeps the memory that grows at one site. Everything here must last as long as the loop's
 * arena. The strings are raw: whoever prints them escapes them. */
#ifndef LEAKLOOP_EXPLAIN_HOLDER_H
#define LEAKLOOP_EXPLAIN_HOLDER_H

#include <stddef.h>
#include <stdint.h>

typedef enum holder_kind {
    HOLDER_LOST,  /* nothing points to it */
    HOLDER_CYCLE, /* only a ring of blocks that is itself lost does */
    HOLDER_HELD,  /* the program can still reach it */
} holder_kind;

/* Only `text` is required. A field that is NULL or 0 is left out of the result. */
typedef struct holder_step {
    const char *text;
    const char *symbol;          /* the name of a variable */
    const char *function, *file; /* where the blocks were allocated */
    int line;
    uint64_t count; /* of the blocks that are folded into this step */
} holder_step;

typedef struct holder {
    holder_kind kind;
    const holder_step *steps; /* from the root to the memory */
    size_t step_count;
    const char *text; /* all of it in one line */
    const char *hint; /* a cure, or NULL */
} holder;

static inline const char *holder_kind_name(holder_kind kind) {
    return kind == HOLDER_LOST ? "lost" : kind == HOLDER_CYCLE ? "cycle" : "held";
}

#endif
