/* What the files that make remarks share. */
#ifndef LEAKLOOP_SESSION_REMARKS_PARTS_H
#define LEAKLOOP_SESSION_REMARKS_PARTS_H

#include "session/outcome.h"

/* Returns the text to go on in. */
text *remark_begin(outcome *outcome, remark_kind kind);

/* The same, and adds "heap grows by 24 B per iteration". */
text *remark_begin_with_rate(outcome *outcome, remark_kind kind, const meter *meter,
                             const char *verb, double growth);

/* Each adds " (train.py:18  total += loss)", if it is known. */
void remark_add_place(text *remark, const frame *at);
void remark_add_origin(text *remark, const stack *stack);

void remark_on_kept_data(outcome *outcome);
void remark_on_levels(outcome *outcome);
void remark_on_suppressed(outcome *outcome);

#endif
