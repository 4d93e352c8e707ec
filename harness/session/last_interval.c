#include "session/last_interval.h"

#include "base/own_work.h"

/* For two buckets, so that the leap is seen to have ended. */
static void prolong(series *series, amount level) {
    for (uint64_t left = series->room + 2 * series->width; left > 0; left--) {
        series_add(series, level);
    }
}

/* Gives what the stack has gained, if that is one more of its leaps. */
static amount further_leap(const stack_series *of_stack) {
    amount now = tally_read(&((const stack *)of_stack->stack)->counted);
    if (!of_stack->part || of_stack->is_left_out || of_stack->twin_of ||
        now.count <= of_stack->held.count || of_stack->held.count == 0) {
        return (amount){0, 0};
    }
    series prolonged = of_stack->part->live;
    prolong(&prolonged, now);
    drift drift = drift_of(&prolonged, stack_series_kind(of_stack));
    /* Of two epochs the first ends half way. A final test may well warm up what validation did. */
    double first = (double)(prolonged.samples - drift.span);
    bool is_second =
        drift.kind == DRIFT_TWICE && 2 * drift.wait < 3 * first && 2 * first < 3 * drift.wait;
    return is_second || drift.kind == DRIFT_RECURRING ? amount_minus(now, of_stack->held)
                                                      : (amount){0, 0};
}

static bool has_further_leaps(const meter_history *history) {
    /* Each epoch adds a line to some log. */
    enum { SMALLEST = 4096 };
    int64_t sum = 0;
    for (const stack_series *each = history->stacks; each; each = each->next) {
        sum += further_leap(each).size;
    }
    return sum >= SMALLEST;
}

bool last_interval_take(measurement *measurement, meter_state *heap) {
    meter_history *history = &heap->history;
    if (open_findings(&measurement->outcome) || measurement->outcome.timeline->worker_of ||
        !has_further_leaps(history)) {
        return false;
    }
    if (measurement->driver.clear_garbage) {
        unsigned depth = own_work_suspend();
        measurement->driver.clear_garbage(COLLECT_ALL);
        own_work_resume(depth);
    }
    if (!has_further_leaps(history)) {
        return false;
    }
    amount level = history->level;
    for (stack_series *each = history->stacks; each; each = each->next) {
        amount leap = further_leap(each);
        if (leap.count > 0) {
            each->held = amount_plus(each->held, leap);
            prolong(&each->part->live, each->held);
            level = amount_plus(level, leap);
        }
    }
    prolong(&history->evidence.net, level);
    return true;
}
