/* Everything that one loop knows about one meter. */
#ifndef LEAKLOOP_MEASUREMENT_ACCOUNT_H
#define LEAKLOOP_MEASUREMENT_ACCOUNT_H

#include "meters/meter.h"
#include "model/suppressions.h"
#include "stacks/summit.h"
#include "verdict/climbs.h"
#include "verdict/decision.h"

typedef struct followed_stack {
    trail trail; /* first, so that a pointer to it leads here */
    stack_id id; /* of the plain stack, for a twin too */
    const suppression *suppressed_by;
    bool has_spilled; /* from a bounded container, so that it is never left out again */
} followed_stack;

/* A shown-only meter is read after iterations 0, 1, 2, 4, 8... and at the end. */
enum { MAX_POINTS = 66 };

/* What the accounts of one loop share. */
typedef struct books {
    arena arena;
    plan plan;
    suppression *suppressions;
    uint64_t iterations; /* run so far, warm-up included */
    struct account *accounts;
    size_t account_count;
    bool has_stopped;
    bool lacks_names; /* for a stack that a suppression might have matched */
} books;

typedef struct account {
    const meter *meter;
    meter_state state;
    const char *explanation; /* why it is not measuring */
    bool started, is_only_shown, has_peak;
    amount baseline; /* what is there before the first iteration */
    int64_t level, peak, peak_at_samples;
    int64_t judged_peak; /* past the warm-up */
    peak_share at_peak[PEAK_SHARES];

    dossier dossier;
    hearing hearing;       /* the latest */
    bool traces_all_sites; /* and not only those that have risen */
    buffer sites;
    size_t site_count, stacks_seen;

    point points[MAX_POINTS];
    size_t point_count;
} account;

static inline bool account_is_judged(const account *account) {
    return account->state == METER_MEASURING && !account->is_only_shown;
}

/* Starts the meter and sets `state`. */
void account_open(account *account, books *books, const meter *meter, meter_setup setup);

/* Reads the meter. Returns NULL, or why it has lost count. */
const char *account_sample(account *account, books *books, moment moment, bool is_last);

/* Judges the meter, into `hearing`. */
void account_hear(account *account, const books *books);

/* From now on, takes stacks where this meter's level rises. Suspicion never lessens. */
void account_suspect(account *account, books *books, suspicion suspicion);

/* The same for all that the meter counts, whether it rises or not. */
void account_trace_everything(account *account);

/* Brackets the naming of frames, since libdw keeps descriptors open. */
void overlook_everywhere(const books *books, bool beginning);

/* Stops the meter, which may change `state`; what was recorded stays readable until
 * account_release(). */
void account_stop(account *account, books *books);
void account_release(account *account);

#endif
