#include "measurement/sparing.h"

enum { FEWEST_CALLS = 3 };

typedef struct spared_site {
    amount top;
    uint64_t risen_at;
    bool is_spared;
} spared_site;

bool spare_level_sites(account *account, uint64_t iterations) {
    const meter *meter = account->meter;
    const amount *held;
    size_t count = meter->sites(&held);
    if (!buffer_reserve(&account->sites, count * sizeof(spared_site))) {
        return false;
    }
    bool has_doubled = iterations >= START_UP && (iterations & (iterations - 1)) == 0;
    bool is_suspect = account->hearing.standing >= UNDECIDED;
    for (size_t i = 0; i < count; i++) {
        spared_site *site = (spared_site *)account->sites.data + i;
        bool rises = held[i].size > site->top.size || held[i].count > site->top.count;
        site->top.size = held[i].size > site->top.size ? held[i].size : site->top.size;
        site->top.count = held[i].count > site->top.count ? held[i].count : site->top.count;
        site->risen_at = rises ? iterations : site->risen_at;
        if (site->is_spared && (rises || is_suspect)) {
            site->is_spared = false;
            meter->trace(meter, i);
        } else if (has_doubled && !is_suspect && site->risen_at <= iterations / 2 &&
                   meter->calls_at(i) >= FEWEST_CALLS) {
            site->is_spared = true;
            meter->spare(i);
        }
    }
    return true;
}
