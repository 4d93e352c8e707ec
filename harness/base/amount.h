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
    _Atomic int64_t size, count;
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

static inline void tally_set(tally *tally, amount value) {
    STORE(tally->size, value.size);
    STORE(tally->count, value.count);
}

/* For a tally with one writer, which needs no locked instruction. */
static inline void tally_add_own(tally *tally, amount change) {
    STORE(tally->size, LOAD(tally->size) + change.size);
    STORE(tally->count, LOAD(tally->count) + change.count);
}

static inline void tally_add_shared(tally *tally, amount change) {
    atomic_fetch_add_explicit(&tally->size, change.size, memory_order_relaxed);
    atomic_fetch_add_explicit(&tally->count, change.count, memory_order_relaxed);
}

#endif
