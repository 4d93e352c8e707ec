#include "stacks/summit.h"

#include <string.h>

void summit_count(summit *summit, stack_id id, int64_t change) {
    if (!id) {
        return;
    }
    stack *counted = plain_stack(id);
    struct stack_summit *own = &counted->summit;
    if (!atomic_exchange(&own->is_listed, true)) {
        own->older = summit->newest;
        while (!atomic_compare_exchange_weak(&summit->newest, &own->older, counted)) {
        }
    }
    int64_t before = atomic_fetch_add(&own->size, change);
    if (atomic_exchange(&own->peaks_seen, summit->peaks) != summit->peaks) {
        own->size_at_peak = before;
    }
}

void summit_list(const summit *summit, peak_share shares[PEAK_SHARES]) {
    memset(shares, 0, PEAK_SHARES * sizeof *shares);
    for (const stack *each = summit->newest; each; each = each->summit.older) {
        const struct stack_summit *own = &each->summit;
        peak_share moving = {each,
                             own->peaks_seen == summit->peaks ? own->size_at_peak : own->size};
        for (size_t place = 0; place < PEAK_SHARES; place++) {
            if (moving.size > shares[place].size) {
                peak_share displaced = shares[place];
                shares[place] = moving;
                moving = displaced;
            }
        }
    }
}

void summit_empty(summit *summit) {
    for (stack *each = summit->newest; each; each = each->summit.older) {
        each->summit.size = each->summit.size_at_peak = 0;
    }
}
