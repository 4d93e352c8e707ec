#include "session/stack_sampling.h"

enum { FEWEST_CALLS = 3 };

/* A site is spared once it has been called in so many steps in a row. A busy one costs most. */
enum { STEPS_IF_BUSY = 4, STEPS_OTHERWISE = START_UP };

typedef struct spared_site {
    amount top;
    uint64_t first_seen, risen_at, called_since;
    bool is_spared;
} spared_site;

/* What it keeps at regular times would have come again by now. */
static bool has_stopped_rising(const spared_site *site, uint64_t iterations) {
    return iterations - site->risen_at > 2 * (site->risen_at - site->first_seen);
}

bool spare_level_sites(meter_state *state, uint64_t iterations) {
    const meter *meter = state->meter;
    const amount *held;
    size_t count = meter->sites(&held);
    if (!buffer_reserve(&state->sites, count * sizeof(spared_site))) {
        return false;
    }
    bool is_suspect = state->assessment.status >= UNDECIDED;
    for (size_t i = 0; i < count; i++) {
        spared_site *site = (spared_site *)state->sites.data + i;
        if (!site->first_seen) {
            site->first_seen = site->risen_at = site->called_since = iterations;
        }
        bool rises = held[i].size > site->top.size || held[i].count > site->top.count;
        if (rises) {
            site->top.size = held[i].size > site->top.size ? held[i].size : site->top.size;
            site->top.count = held[i].count > site->top.count ? held[i].count : site->top.count;
            site->risen_at = iterations;
        }
        if (site->is_spared) {
            if (rises || is_suspect) {
                site->is_spared = false;
                meter->trace(meter, i);
            }
            continue;
        }
        unsigned calls = meter->take_calls(i);
        site->called_since = calls < FEWEST_CALLS ? iterations + 1 : site->called_since;
        uint64_t steps = calls < BUSY_CALLS ? STEPS_OTHERWISE : STEPS_IF_BUSY;
        if (!is_suspect && iterations + 1 >= site->called_since + steps &&
            has_stopped_rising(site, iterations)) {
            site->is_spared = true;
            meter->spare(i);
        }
    }
    return true;
}
