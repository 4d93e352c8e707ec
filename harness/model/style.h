/* How much standard error can take: colour and redrawing only on a terminal. */
#ifndef LEAKLOOP_MODEL_STYLE_H
#define LEAKLOOP_MODEL_STYLE_H

#include "base/text.h"

#include <leakloop.h>

bool style_is_terminal(void);
bool style_has_unicode(void);

/* Adds `words` in the verdict's colour, unless colour is off. */
void style_add(text *out, leakloop_verdict verdict, const char *words);

/* Adds the verdict as a column of fixed width. */
void style_add_verdict(text *out, leakloop_verdict verdict);

#endif
