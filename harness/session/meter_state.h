/* Everything that one loop knows about one meter. */
#ifndef LEAKLOOP_SESSION_METER_STATE_H
#define LEAKLOOP_SESSION_METER_STATE_H

#include "meters/meter.h"
#include "model/suppressions.h"
#include "stacks/peak_by_stack.h"
#include "verdict/climbs.h"
#include "verdict/decision.h"

typedef struct followed_stack {
    stack_series of_stack; /* first, so that a pointer to it leads here */
    stack_id id;           /* of the plain stack, for a twin too */
    const suppression *suppressed_by;
    bool has_spilled; /* from a bounded container, so that it is never left out again */
    bool was_sought;  /* these two are for same_holder.h */
    const struct holder *holder;
} followed_stack;

/* A shown-only meter is read after iterations 0, 1, 2, 4, 8... and at the end. */
enum { MAX_POINTS = 66 };

/* Naming a native line loads debug information, which is not worth it for a smaller peak. */
enum { SMALLEST_NAMED_PEAK = 1 << 20 };

/* What the meters of one loop share. */
typedef struct session {
    arena arena;
    plan plan;
    suppression *suppressions;
    uint64_t iterations; /* run so far, warm-up included */
    struct meter_state *meters;
    size_t meter_count;
    const char *bounded_by;    /* the known holder that has been filling, in words, or NULL */
    int64_t filling_container; /* its length, as of the last look; 0 if there is none */
    /* For same_holder.h. While the first is set, a driver seeks holders from these variables alone.
     * While the second is, it spends nothing on exact lines. */
    const char *sought_roots;
    bool expects_same_holder;
    int64_t resident_from_searches; /* in bytes */
    bool has_stopped;
    bool lacks_names; /* for a stack that a suppression might have matched */
} session;

typedef struct meter_state {
    const meter *meter;
    meter_availability availability;
    const char *explanation; /* why it is not measuring */
    bool started, is_only_shown, has_peak;
    amount baseline; /* what is there before the first iteration */
    int64_t level, peak, peak_at_samples;
    int64_t judged_peak;     /* past the warm-up */
    bool is_over_peak_limit; /* in a loop that leaks, and even without its leak */
    bool is_peak_watched;    /* in this iteration */
    int64_t peak_with_stacks;
    peak_share at_peak[PEAK_SHARES];

    meter_history history;
    assessment assessment;              /* the latest */
    const struct finding *same_finding; /* if same_holder.h has left the whole meter out */
    const char *same_holder_note;       /* why stacks that it has left out have no holder */
    bool traces_all_sites;              /* and not only those that have risen */
    buffer sites;
    size_t site_count, stacks_seen;

    point points[MAX_POINTS];
    size_t point_count;
} meter_state;

static inline meter_state *meters_end(const session *session) {
    return session->meters ? session->meters + session->meter_count : NULL;
}

static inline bool meter_is_judged(const meter_state *state) {
    return state->availability == METER_MEASURING && !state->is_only_shown;
}

/* Starts the meter and sets `availability`. */
void meter_state_open(meter_state *state, session *session, const meter *meter, meter_setup setup);

/* Reads the meter. Returns NULL, or why it has lost count. */
const char *meter_state_sample(meter_state *state, session *session, moment moment, bool is_last);

/* Whether `at_peak` tells of the highest peak. */
bool meter_state_has_peak_stacks(const meter_state *state);

/* Judges the meter, into `assessment`. */
void meter_state_assess(meter_state *state, const session *session, double flagged_pace);

/* From now on, takes stacks where this meter's level rises. Suspicion never lessens. */
void meter_state_suspect(meter_state *state, session *session, suspicion suspicion);

/* The same for all that the meter counts, whether it rises or not. */
void meter_state_trace_everything(meter_state *state);

/* The first pattern that matches a frame of the stack, or NULL. It names the frames. */
const suppression *suppression_for(const stack *stack, session *session);

/* Brackets the naming of frames, since libdw keeps descriptors open. */
void overlook_everywhere(const session *session, bool beginning);

/* Stops the meter, which may change `availability`; what was recorded stays readable until
 * meter_state_release(). */
void meter_state_stop(meter_state *state, session *session);
void meter_state_release(meter_state *state);

#endif
