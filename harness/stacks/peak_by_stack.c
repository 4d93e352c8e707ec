#include "stacks/peak_by_stack.h"

#include <string.h>

void peak_by_stack_count(peak_by_stack *peak_by_stack, stack_id id, int64_t change) {
    if (!id) {
        return;
    }
    stack *counted = plain_stack(id);
    struct stack_peak_by_stack *own = &counted->peak_by_stack;
    if (!atomic_exchange(&own->is_listed, true)) {
        own->older = peak_by_stack->newest;
        while (!atomic_compare_exchange_weak(&peak_by_stack->newest, &own->older, counted)) {
        }
    }
    int64_t before = atomic_fetch_add(&own->size, change);
    if (atomic_exchange(&own->peaks_seen, peak_by_stack->peaks) != peak_by_stack->peaks) {
        own->size_at_peak = before;
    }
}

void peak_by_stack_list(const peak_by_stack *peak_by_stack, peak_share shares[PEAK_SHARES]) {
    memset(shares, 0, PEAK_SHARES * sizeof *shares);
    for (const stack *each = peak_by_stack->newest; each; each = each->peak_by_stack.older) {
        const struct stack_peak_by_stack *own = &each->peak_by_stack;
        peak_share moving = {each, own->peaks_seen == peak_by_stack->peaks ? own->size_at_peak
                                                                           : own->size};
        for (size_t place = 0; place < PEAK_SHARES; place++) {
            if (moving.size > shares[place].size) {
                peak_share displaced = shares[place];
                shares[place] = moving;
                moving = displaced;
            }
        }
    }
}

void peak_by_stack_empty(peak_by_stack *peak_by_stack) {
    for (stack *each = peak_by_stack->newest; each; each = each->peak_by_stack.older) {
        each->peak_by_stack.size = each->peak_by_stack.size_at_peak = 0;
    }
}
