#include "verdict/dossier.h"

enum { STEPS_TO_CAP = 8 };

/* More than a list of losses or a log takes. */
enum { WATCHED_TRICKLE = 256 };

void dossier_open(dossier *dossier, const plan *plan) {
    series_init(&dossier->evidence.net, plan_bucket_width(plan));
    series_init(&dossier->evidence.released, plan_bucket_width(plan));
    series_init(&dossier->evidence.old, plan_bucket_width(plan));
    series_init(&dossier->acquired, plan_bucket_width(plan));
    dossier->evidence.old.first = OLD_AGE * plan->stretch;
    dossier->trickle_share = plan->is_watch ? 0.5 : 0.1;
    dossier->trickle = !dossier->counts_bytes ? 0 : plan->is_watch ? WATCHED_TRICKLE : 1;
}

/* Returns whether the cap is near. */
static bool watch_cap(dossier *dossier, amount level, const reading *reading) {
    dossier->room = reading->room > level.size + UNKNOWN_ROOM && reading->room != UNKNOWN_ROOM
                        ? reading->room - level.size
                        : 0;
    dossier->has_capacity = reading->left > 0;
    dossier->room = reading->left ? reading->left : dossier->room;
    if (dossier->default_cap) {
        dossier->cap.size = cap_for_room(dossier->default_cap, reading->room);
    }
    const int64_t levels[FIELDS] = {level.size, level.count};
    const int64_t caps[FIELDS] = {dossier->cap.size, dossier->cap.count};
    bool is_near = false;
    for (field f = 0; f < FIELDS; f++) {
        climb_add(&dossier->climbs[f], levels[f]);
        dossier->capped |= climb_reaches(&dossier->climbs[f], caps[f]);
        is_near |= climb_nears(&dossier->climbs[f], caps[f]);
    }
    dossier->overflows = climb_overflows(&dossier->climbs[FIELD_SIZE], level.size, reading->left);
    dossier->capped |=
        dossier->overflows ||
        climb_has_run_out(&dossier->climbs[FIELD_SIZE], caps[FIELD_SIZE], level.size, reading);
    return is_near;
}

suspicion dossier_add(dossier *dossier, const plan *plan, uint64_t iterations,
                      const reading *reading, amount suppressed) {
    amount net = amount_minus(reading->held, reading->released);
    if (iterations > plan->warmup) {
        series_add(&dossier->evidence.net, net);
        series_add(&dossier->evidence.released, reading->released);
        series_add(&dossier->acquired, amount_plus(reading->held, suppressed));
        dossier->has_suppressed = suppressed.count > 0;
        if (dossier->knows_age) {
            series_add(&dossier->evidence.old, amount_minus(reading->old, reading->released));
        }
    }
    dossier->fills_soon =
        reading->iterations_left > 0 && reading->iterations_left < 2 * (double)iterations;
    /* Suppressed growth fills the machine just the same. */
    return watch_cap(dossier, amount_plus(net, suppressed), reading) ? SUSPICION_GROWTH
                                                                     : SUSPICION_NONE;
}

static int64_t steps_of(int64_t level, int64_t cap) {
    return cap >= STEPS_TO_CAP ? level / (cap / STEPS_TO_CAP) : 0;
}

int64_t dossier_steps_to_cap(const dossier *dossier, int64_t level) {
    int64_t by_size = steps_of(level, dossier->cap.size);
    int64_t by_count = steps_of(dossier->climbs[FIELD_COUNT].top, dossier->cap.count);
    return by_size > by_count ? by_size : by_count;
}
