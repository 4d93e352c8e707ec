/* Who keeps the memory that grows at one site. Everything here must last as long as the loop's
 * arena. The strings are raw: whoever prints them escapes them. _library.py mirrors this file. */
#ifndef LEAKLOOP_EXPLAIN_HOLDER_H
#define LEAKLOOP_EXPLAIN_HOLDER_H

#include "model/known_holders.h"
#include "stacks/stacks.h"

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

enum { MOST_ALLOCATION_STACKS = 16 };

typedef struct holder {
    holder_kind kind;
    const holder_step *steps; /* from the root to the memory */
    size_t step_count;
    const char *text; /* all of it in one line */
    const char *hint; /* a cure, or NULL */
    const char *key;  /* the same for all sites that it keeps, in any run */
    /* The native variable and fields that lead to what grows, as in "trainer->results", or NULL. */
    const char *expression;
    const char *root;   /* the variable that the path starts at, or NULL */
    const char *module; /* the Python module or the native file that owns what grows, or NULL */
    uint64_t bound;     /* on the items of the innermost container on the way that has one, or 0 */
    /* Where the line to change is: the stacks of a ring's members, or else one for the root that
     * was dropped or for what was stored. NULL past the last that is known. */
    const stack *allocation_stacks[MOST_ALLOCATION_STACKS];
    /* The Python package reads its source itself. This starts at the line that it has chosen. */
    const stack *fix;
    const known_holder *tape; /* its row, if it is part of a library's tape */
    uint64_t identity;        /* of the very container or variable that holds it */
    bool is_weak;             /* its text says so too */
    bool has_descriptors;     /* what it keeps is known to have some open */
    bool is_global;           /* it has one name in the whole program, with no index */
    bool is_chain;            /* each block keeps the one before it */
    bool is_object;           /* what is lost is one of Python's objects */
    bool is_interpreters;     /* the path starts in its internals, which says nothing of the bug */
    bool has_not_grown;       /* it is a container of fixed size, as far as can be told */
    bool evicts, only_allocates; /* of `fix`, as in fix_location */
} holder;

static inline const char *holder_kind_name(holder_kind kind) {
    return kind == HOLDER_LOST ? "lost" : kind == HOLDER_CYCLE ? "cycle" : "held";
}

#endif
