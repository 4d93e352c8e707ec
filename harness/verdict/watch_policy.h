/* The judgement on one meter of a watched program, after however many steps. Unlike a loop's it may
 * change again, either way. See docs/contributing/watch.md. */
#ifndef LEAKLOOP_VERDICT_WATCH_POLICY_H
#define LEAKLOOP_VERDICT_WATCH_POLICY_H

#include "verdict/decision.h"

/* Whether the heap has risen so far since the last look that the next should not wait. */
static inline bool watch_is_surge(int64_t top_then, int64_t top) {
    return top - top_then >= SURGE + top_then / 4;
}

/* For assess(). The status is ALLOWED for growth that is too slow to be a leak. */
void assess_drift(assessment *assessment, const meter_history *history, const plan *plan,
                  double flagged_pace);

static inline bool stack_series_gains_blocks(const stack_series *of_stack) {
    return !of_stack->is_left_out && stack_series_drift(of_stack).growth[FIELD_COUNT] > 0;
}

/* Whether a stack gains blocks that no inspection has seen the like of. */
bool watch_has_news(const meter_history *history);

/* Whether one has begun to do so steadily, which should not wait: the run may soon end. */
bool watch_has_new_growth(const meter_history *history);

/* A cap flags at once. Once the counts have had time to speak for themselves, this lifts it. */
void watch_reconsider_cap(meter_history *history);

/* For the sample after a full collection of garbage. */
void watch_note_collection(meter_history *history);

/* How fast memory from before the first step was being freed, by the latest of those. */
double watch_replaced_growth(const meter_history *history);

#endif
