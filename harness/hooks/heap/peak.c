#include "hooks/heap/peak.h"

#include "base/hash.h"
#include "base/pages.h"

enum { PLACES = 1 << 14, PLACES_TRIED = 4, LARGEST_QUANTUM = 64 * 1024, QUANTA_IN_LIMIT = 256 };

typedef struct sample {
    _Atomic uintptr_t inverted_address; /* which hides no lost block from a checker */
    _Atomic uint64_t weight_and_stack;
} sample;

enum { STACK_BITS = 16 };

peak_by_stack heap_peak_by_stack;
static sample *_Atomic samples;
static _Atomic bool has_any;
static _Atomic size_t quantum;
static THREAD_LOCAL size_t bytes_since_sample;

/* Returns the sample whose address has been changed, or NULL. */
static sample *replace_near(const void *block, uintptr_t from, uintptr_t to) {
    size_t first = hash_add(0, (uintptr_t)block) % (PLACES - PLACES_TRIED);
    for (size_t place = first; place < first + PLACES_TRIED; place++) {
        uintptr_t expected = from;
        if (LOAD(samples[place].inverted_address) == from &&
            atomic_compare_exchange_strong(&samples[place].inverted_address, &expected, to)) {
            return &samples[place];
        }
    }
    return NULL;
}

void peak_note_birth(const void *block, size_t size) {
    size_t step = LOAD(quantum);
    bytes_since_sample += size < step ? size : 0;
    if ((size < step && bytes_since_sample < step) || !LOAD(samples)) {
        return;
    }
    bytes_since_sample %= step;
    stack_id stack = stack_take(&heap_peak_by_stack);
    sample *taken = stack ? replace_near(block, 0, ~(uintptr_t)block) : NULL;
    if (taken) {
        size_t weight = size < step ? step : size;
        taken->weight_and_stack = weight << STACK_BITS | stack;
        has_any = true;
        peak_by_stack_count(&heap_peak_by_stack, stack, (int64_t)weight);
    }
}

void peak_note_death(const void *block) {
    enum { LEAVING = 1 };
    sample *taken = LOAD(has_any) ? replace_near(block, ~(uintptr_t)block, LEAVING) : NULL;
    if (taken) {
        uint64_t packed = taken->weight_and_stack;
        taken->inverted_address = 0;
        peak_by_stack_count(&heap_peak_by_stack, (stack_id)packed,
                            -(int64_t)(packed >> STACK_BITS));
    }
}

void peak_resume(void) {
    if (atomic_exchange(&has_any, false)) {
        pages_clear(samples, PLACES * sizeof(sample));
        peak_by_stack_empty(&heap_peak_by_stack);
    }
    bytes_since_sample = 0;
}

void peak_start(uint64_t limit) {
    uint64_t share = limit / QUANTA_IN_LIMIT + 1;
    quantum = limit && share < LARGEST_QUANTUM ? share : LARGEST_QUANTUM;
    samples = samples ? samples : pages_map(PLACES * sizeof(sample));
    peak_by_stack_forget(&heap_peak_by_stack);
    peak_resume();
}
