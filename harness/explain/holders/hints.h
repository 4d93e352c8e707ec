/* Cures for what the search for pointers has found, in the language of the code. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_HINTS_H
#define LEAKLOOP_EXPLAIN_HOLDERS_HINTS_H

#include "explain/holder.h"

#include "base/pages.h"

typedef enum growth_form { AS_CONTAINER, AS_CHAIN, IN_LIBRARY } growth_form;

/* `holder` is whole but for its hint. Returns NULL where none is known to fit. */
const char *hint_for(const holder *holder, growth_form form, bool is_mapping, arena *arena);

#endif
