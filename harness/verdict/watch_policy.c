#include "verdict/watch_policy.h"

/* Real runs keep some tens of bytes a step on purpose, and one small graph is a few thousand. */
enum { PACE = 1024 };

/* What is kept at rare times is a leak if it is this much more than a list of numbers with one for
 * each step would take. */
enum { PERIODIC_BYTES = 4096, LISTED_NUMBER = 32 };

/* Sums over the stacks, or what the total alone shows. */
typedef struct growth {
    double per_step;
    double periodic; /* each time, beyond the list of numbers */
    double gained;   /* over the spans that show it */
    uint64_t span;   /* the longest of those */
} growth;

typedef struct tally_of_drifts {
    growth all, lasting;
    double unfreeable, left_out, evicted; /* per step */
} tally_of_drifts;

static void add_growth(growth *sum, drift drift, bool may_be_periodic) {
    double beyond_list = (*drift.growth - LISTED_NUMBER) * drift.wait;
    sum->per_step += *drift.growth;
    sum->periodic += may_be_periodic && drift.wait >= 2 && beyond_list > 0 ? beyond_list : 0;
    sum->gained += *drift.growth * (double)drift.span;
    sum->span = drift.span > sum->span ? drift.span : sum->span;
}

static void add_drift(tally_of_drifts *tally, drift drift, series_kind series_kind,
                      const plan *plan) {
    if (drift.kind > DRIFT_INTERMITTENT) {
        add_growth(&tally->all, drift, series_kind == ONE_SOURCE);
    }
    if (drift.kind > DRIFT_SLOWING && drift.span >= plan_patience(plan)) {
        add_growth(&tally->lasting, drift, series_kind == ONE_SOURCE);
    }
}

void watch_note_collection(meter_history *history) {
    collection_mark now = {history->evidence.net.samples, history->released};
    history->last_collection = now;
    /* The first frees what was dead before, and two in a row are too close to give a pace. */
    if (4 * now.samples >= 5 * history->later_collection.samples) {
        history->earlier_collection =
            history->later_collection.samples ? history->later_collection : now;
        history->later_collection = now;
    }
}

double watch_replaced_growth(const meter_history *history) {
    collection_mark from = history->earlier_collection, to = history->last_collection;
    return to.samples > from.samples
               ? (double)(to.released - from.released) / (double)(to.samples - from.samples)
               : 0;
}

/* Old cycles are freed only by full collections, and so in leaps. Each accounts for no more than
 * the growth up to then. */
static double replaced_cycles(const meter_history *history, double growth) {
    double pace = watch_replaced_growth(history);
    return (pace < growth ? pace : growth) * (double)history->last_collection.samples /
           (double)history->evidence.net.samples;
}

/* Stacks may only be taking over from others, or refilling a store from before the first step. */
static growth confirmed(growth of_stacks, const meter_history *history) {
    const evidence *evidence = &history->evidence;
    if (of_stacks.span == 0 ||
        4 * range_over(&evidence->net, of_stacks.span + evidence->net.width) < of_stacks.gained) {
        return (growth){0};
    }
    double steady = *drift_of(&evidence->released, SUM_OF_STACKS).growth;
    double in_leaps = replaced_cycles(history, of_stacks.per_step);
    of_stacks.per_step -= steady > in_leaps ? steady : in_leaps;
    return of_stacks;
}

/* Of the stacks that were left out as bounded until lately, so that their series show little yet.
 */
static double uncounted_growth(const meter_history *history, const plan *plan) {
    double sum = 0, iterations = (double)(history->evidence.net.samples + plan->warmup);
    for (const stack_series *each = history->stacks; each; each = each->next) {
        bool is_recent = 4 * (iterations - (double)each->unbounded_at) < iterations;
        sum += is_recent && !each->is_left_out ? (double)each->held.size / iterations : 0;
    }
    return sum;
}

static tally_of_drifts tally_stacks(const meter_history *history, const plan *plan) {
    tally_of_drifts tally = {0};
    for (const stack_series *each = history->stacks; each; each = each->next) {
        drift drift = stack_series_drift(each);
        if (each->is_left_out) {
            tally.left_out += *drift.growth;
        } else if (each->is_evicted && !each->is_unfreeable) {
            add_growth(&tally.all, drift.kind > DRIFT_INTERMITTENT ? drift : (struct drift){0},
                       true);
            /* One that has just become full still shows in the total. */
            tally.evicted += drift.kind
                                 ? *drift.growth
                                 : (double)each->held.size / (double)history->evidence.net.samples;
        } else {
            add_drift(&tally, drift, stack_series_kind(each), plan);
            tally.unfreeable += each->is_unfreeable ? *drift.growth : 0;
        }
    }
    tally.all = confirmed(tally.all, history);
    tally.lasting = confirmed(tally.lasting, history);
    tally.all.per_step += uncounted_growth(history, plan);
    return tally;
}

static bool is_too_much(growth growth, const meter_history *history, double leniency) {
    /* Reserves are read only now and then, so any growth there comes in leaps. */
    double leap = history->never_doubles ? SURGE : PERIODIC_BYTES;
    return !history->counts_bytes
               ? growth.per_step > 0
               : growth.per_step >= leniency * PACE || growth.periodic >= leniency * leap;
}

/* A pace that wavers about the limit must not change the verdict at every look. One that has fallen
 * to less than half is other growth, which has to reach the limit by itself. */
static double leniency_after(double flagged_pace) {
    double half = flagged_pace / 2 / PACE;
    return flagged_pace <= 0 || half > 1 ? 1 : half > 0.5 ? half : 0.5;
}

static void flag(assessment *assessment, reason reason) {
    assessment->status = FLAGGED;
    assessment->reason = reason;
}

void assess_drift(assessment *assessment, const meter_history *history, const plan *plan,
                  double flagged_pace) {
    *assessment = (struct assessment){BOUNDED, SUSPICION_GROWTH, .reason = REASON_GROWING};
    tally_of_drifts stacks = tally_stacks(history, plan), total = {0};
    series_kind series_kind = history->stacks ? SUM_OF_STACKS : ONE_SOURCE;
    drift whole = drift_of(&history->evidence.net, series_kind);
    *whole.growth -= stacks.left_out;
    /* Two paces of a few objects never cancel exactly, and there the least growth would count.
     * Every reserve has its stack, and their total only adds up fillings that each have an end. */
    bool is_by_stacks_alone =
        history->counts_bytes ? history->never_doubles && history->stacks : stacks.left_out > 0;
    if (!is_by_stacks_alone) {
        add_drift(&total, whole, series_kind, plan);
    }
    total.lasting.per_step -= stacks.evicted;
    /* A few objects that come and go, such as sockets, can raise their floor three times by chance.
     */
    if (!history->counts_bytes && whole.kind == DRIFT_RECURRING &&
        total.lasting.gained <= 2 * largest_dip(whole_slice(&history->evidence.net, FIELD_SIZE))) {
        total.lasting = (growth){0};
    }

    double leniency = leniency_after(flagged_pace);
    double pace =
        stacks.all.per_step > total.all.per_step ? stacks.all.per_step : total.all.per_step;
    bool is_by_stacks = is_too_much(stacks.lasting, history, leniency);
    if (is_by_stacks || is_too_much(total.lasting, history, leniency)) {
        bool is_rare = is_by_stacks && stacks.lasting.per_step < leniency * PACE;
        flag(assessment, is_rare && history->counts_bytes ? REASON_RECURRING : REASON_STEADY);
    } else if (stacks.unfreeable > 0 && structure_flags(&history->structure, plan)) {
        flag(assessment, structure_flags(&history->structure, plan));
        assessment->is_unfreeable = true;
    } else if (is_too_much(stacks.all, history, 1) || is_too_much(total.all, history, 1) ||
               (history->structure.doubt && pace > 0)) {
        assessment->status = UNDECIDED;
    } else {
        assessment->status = pace > 0 ? ALLOWED : BOUNDED;
    }
    if (assessment->status > BOUNDED) {
        bool is_flagged_now = assessment->status == FLAGGED;
        *whole.growth -= is_flagged_now ? stacks.evicted : 0;
        attribute_drift(&assessment->attribution, history,
                        assessment->is_unfreeable ? DRIFTING_UNFREEABLE
                        : is_flagged_now          ? DRIFTING_UNBOUNDED
                                                  : DRIFTING,
                        whole.growth);
    }
    if (history->counts_bytes && plan->allowed_growth > 0 && assessment->status > ALLOWED &&
        *assessment->attribution.growth <= plan->allowed_growth) {
        assessment->status = ALLOWED;
        assessment->is_excused = true;
    }
}

bool watch_has_news(const meter_history *history) {
    /* What is bounded may since have left its container, and what was held may now be lost. */
    enum { BOUNDED_FACTOR = 2, HELD_FACTOR = 16 };
    for (const stack_series *each = history->stacks; each; each = each->next) {
        bool was_bounded = each->is_left_out && each->inspected_blocks > 0;
        if (was_bounded ? each->held.count >= BOUNDED_FACTOR * each->inspected_blocks
                        : each->held.count > HELD_FACTOR * each->inspected_blocks &&
                              stack_series_gains_blocks(each)) {
            return true;
        }
    }
    return watch_has_new_growth(history);
}

bool watch_has_new_growth(const meter_history *history) {
    for (const stack_series *each = history->stacks; each; each = each->next) {
        bool is_new = !each->was_seen_gaining && !each->is_left_out && each->held.count >= START_UP;
        drift drift = is_new ? stack_series_drift(each) : (struct drift){0};
        if (drift.kind == DRIFT_STEADY && drift.growth[FIELD_COUNT] > 0) {
            return true;
        }
    }
    return false;
}

void watch_reconsider_cap(meter_history *history) {
    uint64_t samples = history->evidence.net.samples;
    if (!history->capped || !history->capped_at) {
        history->capped_at = history->capped ? samples + 1 : 0;
        return;
    }
    uint64_t since = samples + 1 - history->capped_at;
    bool has_fallen_back = history->climbs[FIELD_SIZE].samples < since;
    if (has_fallen_back || (since >= history->capped_at / 4 + 4UL * START_UP &&
                            history->climbs[FIELD_SIZE].refusals == 0)) {
        history->capped = false;
        history->capped_at = 0;
        for (field f = 0; f < FIELDS; f++) {
            climb_restart(&history->climbs[f], history->climbs[f].top);
        }
    }
}
