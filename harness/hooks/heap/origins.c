#include "hooks/heap/origins.h"

#include "stacks/walk.h"

#include <string.h>

enum { REMEMBERED = 1 << 13 };

/* An interpreter has thousands of callers. After this many samples each gets only one. */
enum { GENEROUS_SAMPLES = 2048 };

typedef struct sample {
    _Atomic uintptr_t block; /* 0 while the rest is being written */
    uint16_t site, depth;
    void *addresses[ORIGIN_DEPTH];
} sample;

_Atomic unsigned char origins_taken[ORIGIN_KEYS];

static sample ring[REMEMBERED];
static _Atomic size_t samples_taken, taken_at_renewal;
static const struct link_map *last_at_start;
static extent interpreter;

bool origin_take(const void *block, size_t key, unsigned site) {
    void *caller;
    if (interpreter.end && walk_stack(&caller, 1, interpreter) == 0) {
        STORE(origins_taken[key], ORIGINS_PER_KEY);
        return false;
    }
    bool is_thrifty = samples_taken - taken_at_renewal >= GENEROUS_SAMPLES;
    STORE(origins_taken[key], is_thrifty ? ORIGINS_PER_KEY : LOAD(origins_taken[key]) + 1);
    sample *sample = &ring[samples_taken++ % REMEMBERED];
    if (last_at_start && !last_at_start->l_next && site == NO_SITE) {
        return false;
    }
    sample->block = 0;
    size_t depth = walk_stack(sample->addresses, ORIGIN_DEPTH, (extent){0});
    sample->depth = (uint16_t)depth;
    sample->site = (uint16_t)site;
    sample->block = (uintptr_t)block;
    return depth > 0;
}

void origins_wait_for_library(void) {
    const struct link_map *last = _r_debug.r_map;
    while (last && last->l_next) {
        last = last->l_next;
    }
    last_at_start = last;
}

void origins_pass_over(const void *in_interpreter) { interpreter = extent_around(in_interpreter); }

void origins_renew(void) {
    for (size_t key = 0; key < ORIGIN_KEYS; key++) {
        STORE(origins_taken[key], 0);
    }
    taken_at_renewal = samples_taken;
}

size_t origin_of_block(uintptr_t block, void *addresses[ORIGIN_DEPTH]) {
    size_t taken = samples_taken;
    for (size_t age = 1; age <= taken && age <= REMEMBERED; age++) {
        const sample *sample = &ring[(taken - age) % REMEMBERED];
        if (sample->block == block) {
            size_t depth = sample->depth;
            memcpy(addresses, sample->addresses, sizeof sample->addresses);
            return sample->block == block ? depth : 0;
        }
    }
    return 0;
}

size_t origin_of_site(unsigned site, void *addresses[ORIGIN_DEPTH]) {
    size_t taken = samples_taken, depth = 0;
    for (size_t age = 1; age <= taken - taken_at_renewal && age <= REMEMBERED; age++) {
        const sample *sample = &ring[(taken - age) % REMEMBERED];
        if (!sample->block || sample->site != site) {
            continue;
        }
        if (depth > 0 && (depth != sample->depth ||
                          memcmp(addresses, sample->addresses, depth * sizeof *addresses) != 0)) {
            return 0;
        }
        depth = sample->depth;
        memcpy(addresses, sample->addresses, sizeof sample->addresses);
    }
    return depth;
}
