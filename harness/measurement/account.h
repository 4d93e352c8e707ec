/* Everything that one loop knows about one meter. */
#ifndef LEAKLOOP_MEASUREMENT_ACCOUNT_H
#define LEAKLOOP_MEASUREMENT_ACCOUNT_H

#include "meters/meter.h"
#include "model/suppressions.h"
#include "stacks/stacks.h"
#include "verdict/cap.h"
#include "verdict/rule.h"

typedef struct followed_stack {
    struct followed_stack *next;
    stack *stack;
    part *part;          /* NULL until the stack holds something at a sample */
    uint64_t held_since; /* the first iteration after which it did; 0 until then */
    const suppression *suppressed_by;
} followed_stack;

/* A shown-only meter is read after iterations 0, 1, 2, 4, 8... and at the end. */
enum { MAX_POINTS = 66 };

typedef struct point {
    uint64_t iteration;
    int64_t value;
} point;

/* What the accounts of one loop share. */
typedef struct books {
    arena arena;
    plan plan;
    uint64_t warmup;
    suppression *suppressions;
    uint64_t iterations; /* run so far, warm-up included */
    struct account *accounts;
    size_t account_count;
} books;

/* With these widths the first look falls on a whole number of buckets per window. */
static inline uint64_t bucket_width(const books *books) {
    return books->plan.fixed_length ? 1 : books->plan.stretch;
}

typedef struct account {
    const meter *meter;
    meter_state state;
    const char *explanation; /* why it is not measuring */
    bool started;
    amount cap;
    int64_t default_cap; /* of the size, on the host; 0 if the user has set one */
    amount baseline;     /* what is there before the first iteration */
    int64_t level, peak;

    evidence evidence;
    climb climbs[FIELDS];
    bool capped;
    suspicion suspicion;
    bool traces_all_sites; /* and not only those that have risen */
    buffer sites;
    size_t site_count;
    followed_stack *stacks;
    size_t stacks_seen;

    point points[MAX_POINTS];
    size_t point_count;
} account;

static inline bool account_is_judged(const account *account) {
    return account->state == METER_MEASURING && !account->meter->shown_only;
}

static inline bool account_can_blame(const account *account) {
    return account->meter->trace || account->meter->is_pool;
}

/* Starts the meter and sets `state`. */
void account_open(account *account, books *books, const meter *meter, meter_setup setup);

/* Reads the meter after books->iterations iterations. Returns NULL, or why it has lost count. */
const char *account_sample(account *account, books *books, bool is_last);

/* From now on, takes stacks where this meter's level rises. Suspicion never lessens. */
void account_suspect(account *account, books *books, suspicion suspicion);

/* Stops the meter, which may change `state`; what was recorded stays readable until
 * account_release(). */
void account_stop(account *account, books *books);
void account_release(account *account);

#endif
