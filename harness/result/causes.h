/* Which causes are the same bug, and which of a result's stands for a meter. */
#ifndef LEAKLOOP_RESULT_CAUSES_H
#define LEAKLOOP_RESULT_CAUSES_H

#include "base/text.h"
#include "result/result.h"

/* Equal for frames on the same line or, without debug information, at the same address. */
void frame_add_key(text *out, const stack_frame *frame);

/* Equal for one bug in any loop or process of one commit. */
void cause_add_key(text *out, const leak_cause *cause);

/* From one commit to the next a checkout may move, and its lines too. */
bool frames_share_function(const stack_frame *a, const stack_frame *b);

enum { ALIKE = 2, IDENTICAL = 4 };

/* In how many of its function, its line's text, its holder and its rate a cause agrees with one of
 * another commit. Two make it the same bug, so that the rest may be renamed or rewritten. */
int cause_likeness(const leak_cause *a, const leak_cause *b, bool trusts_rates);

/* Its line, or a frame that is all empty. */
const stack_frame *cause_place(const leak_cause *cause);

/* Its growth on that meter, or NULL. */
growth_rate *cause_rate_on(const leak_cause *cause, meter_id meter);

/* The index of the first that grows the meter most, or else at all; or NO_CAUSE. */
size_t first_cause_on(const loop_result *loop, meter_id meter);

#endif
