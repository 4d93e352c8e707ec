/* What to call a root or an allocation. For the loop's thread, as own work. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_NAMES_H
#define LEAKLOOP_EXPLAIN_HOLDERS_NAMES_H

#include "base/text.h"
#include "explain/holder.h"
#include "explain/holders/roots.h"
#include "stacks/symbols.h"

location names_locate(uintptr_t code);

/* Takes NULL. */
bool names_is_users(const module *module);

/* The frame that says best what a block is, or NULL. It is taken from `arena`. */
const frame *names_maker(const stack *stack, arena *arena);

/* "sgd_create (sgd.c:18)", or without the part in brackets where the name will do. */
void names_add_frame(text *out, const frame *frame, bool with_place);

typedef struct variable {
    const char *name; /* NULL if the root is in none */
    typed_root typed;
} variable;

variable names_variable(const root *root, arena *arena);

/* The global or static variable that holds the byte before that place, or NULL. */
const char *names_static_at(location place, arena *arena);

/* Adds the words for a root, with `written` for its variable, and fills in the step's function. */
void names_add_root(text *out, const root *root, const char *written, holder_step *step,
                    arena *arena);

#endif
