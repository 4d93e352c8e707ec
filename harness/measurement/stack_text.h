/* Stacks in words, for people. */
#ifndef LEAKLOOP_MEASUREMENT_STACK_TEXT_H
#define LEAKLOOP_MEASUREMENT_STACK_TEXT_H

#include "base/text.h"
#include "stacks/symbols.h"

/* Adds indented lines with the user's own frames, and folds the rest. */
void stack_text_add(text *out, trace trace);

#endif
