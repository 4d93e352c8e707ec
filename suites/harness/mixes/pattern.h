/* Random memory patterns of known truth, all inside the default horizon. */
#ifndef SUITES_MIXES_PATTERN_H
#define SUITES_MIXES_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum kind {
    ONE_OFF,
    RING,
    KEYED_CACHE,
    SAWTOOTH,
    VARIABLE_BATCH,
    HIGH_WATER,
    POOL,
    HEALTHY_KINDS,
    STEADY = HEALTHY_KINDS,
    PERIODIC,
    OCCASIONAL,
    LATE,
    DOUBLING,
    CREEP,
    STEADY_CREEP,
    KINDS
} kind;

enum { MAX_SLOTS = 16384 };

typedef struct pattern {
    kind kind;
    unsigned path; /* which call stack allocates; see heap.h */
    uint64_t random;
    size_t size;
    bool sizes_vary, variant;
    long start, period, length;

    long next_at;
    size_t used, capacity;
    size_t slots_used;
    void *slots[MAX_SLOTS];
} pattern;

uint64_t random_between(uint64_t *state, uint64_t low, uint64_t high);

/* Draws the pattern's parameters, and allocates what it holds before the loop. */
void pattern_begin(pattern *pattern, kind kind, unsigned path, uint64_t seed);

/* Queues one iteration's allocations for heap_flush(). */
void pattern_step(pattern *pattern, long iteration);

void pattern_end(pattern *pattern);
void pattern_describe(const pattern *pattern);

#endif
