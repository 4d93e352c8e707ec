#include "verdict/meter_history.h"

#include "verdict/same_holder.h"

enum { STEPS_TO_CAP = 8 };

void meter_history_open(meter_history *history, const plan *plan) {
    series_init(&history->evidence.net, plan_bucket_width(plan));
    series_init(&history->evidence.released, plan_bucket_width(plan));
    series_init(&history->evidence.old, plan_bucket_width(plan));
    series_init(&history->acquired, plan_bucket_width(plan));
    history->evidence.old.first = OLD_AGE * plan->stretch;
    history->trickle_share = policy_of(plan)->trickle_share;
    history->trickle = history->counts_bytes ? policy_of(plan)->trickle : 0;
}

bool meter_history_only_tracks_demand(const meter_history *history) {
    return history->is_high_water && !keeps_making_highs(&history->evidence.net);
}

/* Returns whether the cap is near. */
static bool watch_cap(meter_history *history, amount level, const reading *reading) {
    history->room = reading->room > level.size + UNKNOWN_ROOM && reading->room != UNKNOWN_ROOM
                        ? reading->room - level.size
                        : 0;
    history->has_capacity = reading->left > 0;
    history->room = reading->left ? reading->left : history->room;
    if (history->default_cap) {
        history->cap.size = cap_for_room(history->default_cap, reading->room);
    }
    const int64_t levels[FIELDS] = {level.size, level.count};
    const int64_t caps[FIELDS] = {history->cap.size, history->cap.count};
    bool is_near = false;
    for (field f = 0; f < FIELDS; f++) {
        climb_add(&history->climbs[f], levels[f]);
        history->capped |= climb_reaches(&history->climbs[f], caps[f], reading->room > 0) &&
                           !meter_history_only_tracks_demand(history);
        is_near |= climb_nears(&history->climbs[f], caps[f]);
    }
    history->overflows = climb_overflows(&history->climbs[FIELD_SIZE], level.size, reading->left);
    history->capped |=
        history->overflows ||
        climb_has_run_out(&history->climbs[FIELD_SIZE], caps[FIELD_SIZE], level.size, reading);
    return is_near;
}

suspicion meter_history_add(meter_history *history, const plan *plan, uint64_t iterations,
                            const reading *reading, amount suppressed) {
    amount net = amount_minus(reading->held, reading->released);
    history->steps_gaining = net.count > history->level.count ? history->steps_gaining + 1 : 0;
    history->level = net;
    same_holder_sample(history, net);
    history->released = reading->released.size;
    if (iterations > plan->warmup) {
        series_add(&history->evidence.net, net);
        series_add(&history->evidence.released, reading->released);
        series_add(&history->acquired, amount_plus(reading->held, suppressed));
        history->has_suppressed = suppressed.count > 0;
        if (history->knows_age) {
            series_add(&history->evidence.old, amount_minus(reading->old, reading->released));
        }
    }
    history->fills_soon =
        reading->iterations_left > 0 && reading->iterations_left < 2 * (double)iterations;
    /* Suppressed growth fills the machine just the same. */
    return watch_cap(history, amount_plus(net, suppressed), reading) ? SUSPICION_GROWTH
                                                                     : SUSPICION_NONE;
}

static int64_t steps_of(int64_t level, int64_t cap) {
    return cap >= STEPS_TO_CAP ? level / (cap / STEPS_TO_CAP) : 0;
}

int64_t meter_history_steps_to_cap(const meter_history *history, int64_t level) {
    int64_t by_size = steps_of(level, history->cap.size);
    int64_t by_count = steps_of(history->climbs[FIELD_COUNT].top, history->cap.count);
    return by_size > by_count ? by_size : by_count;
}
