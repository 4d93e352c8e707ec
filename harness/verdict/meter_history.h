/* All that a loop has seen of one meter, in the form in which it is judged. */
#ifndef LEAKLOOP_VERDICT_METER_HISTORY_H
#define LEAKLOOP_VERDICT_METER_HISTORY_H

#include "model/reading.h"
#include "verdict/cap.h"
#include "verdict/drift.h"
#include "verdict/rule.h"
#include "verdict/structure.h"

/* One call stack. */
typedef struct stack_series {
    struct stack_series *next;
    const void *stack;
    const void *twin_of;   /* the stack whose regrown blocks this one counts again, or NULL */
    part *part;            /* NULL until the stack holds something at a sample */
    uint64_t unbounded_at; /* the iteration after which it ceased to be bounded, or 0 */
    uint64_t held_since;   /* the first iteration after which it did; 0 until then */
    amount held;           /* at the last sample, whether suppressed or not */
    bool is_unfreeable;    /* the last inspection found blocks of it that will never be freed */
    bool was_seen_gaining; /* by any inspection */
    bool is_evicted;  /* of a watch: its container is bounded by hand, so its growth may yet end */
    bool is_final;    /* it is put down to a watch's wasted graph, or to a flagged holder */
    bool has_items;   /* of that holder, and not only its room */
    bool is_left_out; /* as suppressed, bounded or final */
    double surest_growth;     /* of a watch: what it held at the last collection, per step */
    int64_t surest_top;       /* of a watch: the most that it held after any collection */
    int64_t inspected_blocks; /* that it held at the last inspection */
    uint64_t losing_at;   /* the sample at which an inspection last found it losing blocks, or 0 */
    uint64_t left_out_at; /* for a flagged holder, or 0 */
    amount held_then;
} stack_series;

static inline series_kind stack_series_kind(const stack_series *of_stack) {
    return of_stack->part && of_stack->part->has_regrown ? REGROWING_SOURCE : ONE_SOURCE;
}

static inline drift stack_series_drift(const stack_series *of_stack) {
    return of_stack->part && !of_stack->twin_of
               ? drift_of(&of_stack->part->live, stack_series_kind(of_stack))
               : (drift){0};
}

/* How much from before the first step had been freed at a full collection. */
typedef struct collection_mark {
    uint64_t samples;
    int64_t released;
} collection_mark;

/* For same_holder.h. */
typedef struct same_holder {
    bool was_sought, is_found, is_whole_meter;
    amount level, gained;
    double squares; /* of the gains in size */
    uint64_t samples, samples_at_last_gain;
    uint64_t taken_back_at; /* in the loop's samples, or 0 */
} same_holder;

typedef struct meter_history {
    evidence evidence;
    structure structure;
    series acquired; /* in the loop and still held, whether suppressed or not */
    bool has_suppressed;
    same_holder same_holder;
    amount level;           /* at the last sample */
    uint64_t steps_gaining; /* the latest, each of which has added blocks */
    stack_series *stacks;
    bool counts_bytes, knows_age;
    bool never_doubles;   /* so it has no reason for ever longer pauses */
    bool is_high_water;   /* as the reserve of a caching pool is */
    bool can_blame;       /* stacks can be taken for it */
    suspicion suspicion;  /* how eagerly they are */
    double trickle;       /* held growth an iteration that is no cause beside a much larger one */
    double trickle_share; /* of the whole, below which it is one */
    amount cap;
    int64_t default_cap; /* of the size, on the host; 0 if the user has set one */
    int64_t room;        /* that is left on a device or of a capacity, or 0 if unknown */
    bool has_capacity;
    bool overflows;  /* so it is capped */
    bool fills_soon; /* a reserve will be full before the run has tripled */
    climb climbs[FIELDS];
    bool capped;
    uint64_t capped_at; /* for watch_policy.c */
    int64_t released;   /* at the latest sample */
    collection_mark earlier_collection, later_collection, last_collection; /* of a watch */
} meter_history;

/* What people are shown. It has the growth at a flagged holder too. */
static inline const series *meter_history_shown(const meter_history *history) {
    return history->same_holder.is_found ? &history->acquired : &history->evidence.net;
}

/* `history` starts zeroed, but for what it says of the meter. */
void meter_history_open(meter_history *history, const plan *plan);

/* Takes the reading after so many iterations. Call once the parts have had their samples. Returns
 * the suspicion that the way to the cap calls for. */
suspicion meter_history_add(meter_history *history, const plan *plan, uint64_t iterations,
                            const reading *reading, amount suppressed);

/* Whether it is a pool's reserve, and rises no more often than demand finds a new high. */
bool meter_history_only_tracks_demand(const meter_history *history);

/* How many eighths of the way to its cap the meter has come. Garbage must not carry it there, so
 * that is collected at each. */
int64_t meter_history_steps_to_cap(const meter_history *history, int64_t level);

#endif
