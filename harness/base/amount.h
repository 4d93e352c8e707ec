#ifndef LEAKLOOP_BASE_AMOUNT_H
#define LEAKLOOP_BASE_AMOUNT_H

#include <stdatomic.h>
#include <stdint.h>

/* `size` is in the meter's unit. `count` is the number of blocks that make it up, or 0 where the
 * meter cannot tell. */
typedef struct amount {
    int64_t size, count;
} amount;

static inline amount amount_plus(amount a, amount b) {
    return (amount){a.size + b.size, a.count + b.count};
}

static inline amount amount_minus(amount a, amount b) {
    return (amount){a.size - b.size, a.count - b.count};
}

/* An amount that one thread may read while another changes it. */
typedef struct tally {
    _Alignas(16) _Atomic int64_t size;
    _Atomic int64_t count;
} tally;

#define LOAD(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define STORE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_relaxed)

/* Keeps the smallest size that is noted; 0 stands for none. */
static inline void note_smallest(_Atomic int64_t *smallest, uint64_t size) {
    if (size > 0 && size <= INT64_MAX &&
        (LOAD(*smallest) == 0 || (int64_t)size < LOAD(*smallest))) {
        STORE(*smallest, (int64_t)size);
    }
}

static inline amount tally_read(const tally *tally) {
    return (amount){LOAD(tally->size), LOAD(tally->count)};
}

/* For a tally with one writer, which needs no locked instruction. One store serves for both fields,
 * since stores are what malloc's cost is made of, and a reader still sees each field whole. */
__attribute__((no_sanitize("thread"))) static inline void tally_add_own(tally *tally,
                                                                        amount change) {
    typedef int64_t pair __attribute__((vector_size(16), may_alias));
    *(volatile pair *)tally += (pair){change.size, change.count};
}

static inline void tally_add_shared(tally *tally, amount change) {
    atomic_fetch_add_explicit(&tally->size, change.size, memory_order_relaxed);
    atomic_fetch_add_explicit(&tally->count, change.count, memory_order_relaxed);
}

#endif
