#include "pattern.h"

#include "heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HORIZON = 100, LONGEST_FILL = 500, MOST_KEYS = 256, POOL_CLASSES = 12 };

uint64_t random_between(uint64_t *state, uint64_t low, uint64_t high) {
    uint64_t x = *state += 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return low + (x ^ x >> 31) % (high - low + 1);
}

static long draw(pattern *p, long low, long high) {
    return (long)random_between(&p->random, (uint64_t)low, (uint64_t)high);
}

/* Small values are as likely as large ones. */
static long draw_scale(pattern *p, long high) {
    long ceiling = 1L << draw(p, 0, 63 - __builtin_clzl((unsigned long)high) + 1);
    return draw(p, 1, ceiling < high ? ceiling : high);
}

static size_t block_size(pattern *p) {
    return p->sizes_vary ? (size_t)draw(p, 1, (long)p->size) : p->size;
}

static void put(pattern *p, long slot, size_t size, change change) {
    p->slots_used = (size_t)slot < p->slots_used ? p->slots_used : (size_t)slot + 1;
    heap_queue(p->path, &p->slots[slot], size, change);
}

static void replace(pattern *p, long slot, size_t size) {
    put(p, slot, size, p->variant ? ALLOCATE_THEN_FREE : FREE_THEN_ALLOCATE);
}

static void resize(pattern *p, size_t size) {
    p->capacity = size;
    put(p, 0, size, p->variant ? REALLOCATE : ALLOCATE_THEN_FREE);
}

static void clear_from(pattern *p, long first) {
    for (size_t slot = (size_t)first; slot < p->slots_used; slot++) {
        put(p, (long)slot, 0, FREE_THEN_ALLOCATE);
    }
}

static void keep_for_good(pattern *p, long blocks) {
    for (long i = 0; i < blocks; i++) {
        replace(p, (long)p->used++, block_size(p));
    }
}

static void draw_healthy(pattern *p) {
    p->size = (size_t)draw_scale(p, 65536);
    switch (p->kind) {
    case ONE_OFF:
        p->start = draw_scale(p, 3000) - 1;
        p->length = draw_scale(p, 100);
        break;
    case RING:
        p->period = draw(p, 0, 3) ? 1 : draw(p, 2, 20);
        p->length = draw(p, 1, LONGEST_FILL / p->period);
        for (long slot = draw(p, 0, 4) ? p->length : 0; slot < p->length; slot++) {
            replace(p, slot, block_size(p)); /* Some rings are full before the loop. */
        }
        break;
    case KEYED_CACHE:
        p->length = draw(p, 2, MOST_KEYS);
        break;
    case SAWTOOTH:
        p->period = draw(p, 2, HORIZON);
        p->start = draw(p, 0, p->period - 1);
        p->length = draw(p, 1, 3);
        break;
    case VARIABLE_BATCH:
        p->sizes_vary = true;
        p->length = draw_scale(p, 20);
        break;
    default:
        p->length = draw(p, 2, 6);
    }
}

static void draw_leak(pattern *p) {
    p->size = (size_t)draw_scale(p, p->kind >= DOUBLING ? 64 : 4096);
    p->length = draw(p, 1, 3);
    p->start = p->kind == STEADY || p->kind == STEADY_CREEP ? 0 : draw(p, 0, HORIZON - 1);
    if (p->kind == PERIODIC || p->kind == OCCASIONAL) {
        p->period = draw(p, 2, HORIZON);
    } else if ((p->kind == DOUBLING || p->kind == CREEP) && draw(p, 0, 2) == 0) {
        p->period = draw_scale(p, HORIZON);
    }
    p->next_at = p->start;
}

void pattern_begin(pattern *p, kind kind, unsigned path, uint64_t seed) {
    memset(p, 0, offsetof(pattern, slots));
    p->kind = kind;
    p->path = path;
    p->random = seed;
    p->period = 1;
    p->sizes_vary = draw(p, 0, 1);
    p->variant = draw(p, 0, 1);
    if (kind < HEALTHY_KINDS) {
        draw_healthy(p);
    } else {
        draw_leak(p);
    }
    heap_flush();
}

/* A caching allocator: each size class keeps as many blocks as one iteration ever needed. */
static void step_pool(pattern *p) {
    long needed[POOL_CLASSES] = {0};
    for (long i = 0; i < p->length; i++) {
        long size_class = draw(p, 0, POOL_CLASSES - 1);
        long slot = needed[size_class]++ * POOL_CLASSES + size_class;
        if (!p->slots[slot]) {
            replace(p, slot, (size_t)16 << size_class);
        }
    }
}

static void step_healthy(pattern *p, long iteration) {
    if (p->kind == ONE_OFF && iteration == p->start) {
        keep_for_good(p, p->length);
    } else if (p->kind == RING && iteration % p->period == 0) {
        replace(p, iteration / p->period % p->length, block_size(p));
    } else if (p->kind == KEYED_CACHE) {
        long key = draw(p, 0, p->length - 1);
        if (!p->slots[key] || p->variant) {
            replace(p, key, block_size(p));
        }
    } else if (p->kind == SAWTOOTH) {
        keep_for_good(p, p->length);
        if (iteration % p->period == p->start) {
            clear_from(p, 0);
            p->used = 0;
        }
    } else if (p->kind == VARIABLE_BATCH) {
        p->used = 0;
        keep_for_good(p, draw(p, 1, p->length));
        clear_from(p, (long)p->used);
    } else if (p->kind == HIGH_WATER) {
        size_t needed = (size_t)draw(p, 1, (long)p->size);
        if (needed > p->capacity) {
            resize(p, p->sizes_vary ? needed : (size_t)2 << (63 - __builtin_clzl(needed)));
        }
    } else if (p->kind == POOL) {
        step_pool(p);
    }
}

static void step_leak(pattern *p) {
    p->next_at += p->kind == OCCASIONAL ? draw(p, 1, p->period) : p->period;
    if (p->kind >= CREEP) {
        resize(p, p->capacity + block_size(p));
    } else if (p->kind != DOUBLING) {
        keep_for_good(p, p->length);
    } else if (++p->used * p->size > p->capacity) {
        /* Some containers grow by half instead. */
        size_t grown = p->length == 1 ? p->capacity + p->capacity / 2 : 2 * p->capacity;
        resize(p, grown > p->used * p->size ? grown : p->used * p->size);
    }
}

void pattern_step(pattern *p, long iteration) {
    if (p->kind < HEALTHY_KINDS) {
        step_healthy(p, iteration);
    } else if (iteration == p->next_at) {
        step_leak(p);
    }
}

void pattern_end(pattern *p) {
    clear_from(p, 0);
    heap_flush();
}

void pattern_describe(const pattern *p) {
    static const char *const names[KINDS] = {
        "one-off",    "ring",     "keyed cache", "sawtooth",    "variable batch",
        "high water", "pool",     "steady",      "periodic",    "occasional",
        "late",       "doubling", "creep",       "steady creep"};
    printf("    %s: path %u, size %s%zu, start %ld, period %ld, length %ld, variant %d\n",
           names[p->kind], p->path, p->sizes_vary ? "up to " : "", p->size, p->start, p->period,
           p->length, p->variant);
}
