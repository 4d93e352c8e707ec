#include "session/meter_state.h"

#include "explain/holders/library_caches.h"
#include "meters/faults.h"
#include "meters/skipped.h"
#include "model/verdict_names.h"
#include "session/stack_sampling.h"
#include "stacks/queries.h"
#include "stacks/symbols.h"

typedef struct followed_site {
    part *part; /* NULL until the site holds something at a sample */
    amount last;
    bool has_risen, traced;
} followed_site;

static void set_availability(meter_state *state, session *session, meter_availability availability,
                             text *explanation) {
    state->availability = availability;
    if (availability != METER_MEASURING) {
        const char *kept =
            arena_copy(&session->arena, text_string(explanation), explanation->length);
        state->explanation = kept ? kept : NO_MEMORY_FOR_RECORDS;
    }
    text_release(explanation);
}

void meter_state_open(meter_state *state, session *session, const meter *meter, meter_setup setup) {
    text explanation = {0};
    setup.explanation = &explanation;
    state->meter = meter;
    state->is_only_shown = meter->shown_only;
    if (meter_is_skipped(meter)) {
        text_add(&explanation, "left out by " SKIP_METERS_VARIABLE);
        set_availability(state, session, METER_NOT_MEASURED, &explanation);
    } else {
        set_availability(state, session, meter->start(meter, &setup), &explanation);
    }
    state->started = state->availability == METER_MEASURING;
    state->has_peak =
        meter->unit == LEAKLOOP_BYTES && !state->is_only_shown && meter_has_peak(meter->name);
    meter_history *history = &state->history;
    history->counts_bytes = meter->unit == LEAKLOOP_BYTES;
    history->knows_age = meter->knows_age;
    history->never_doubles = meter->is_of_reserves;
    history->is_high_water = meter->is_high_water;
    history->can_blame = meter->trace || meter->is_pool;
    history->evidence.rounding = setup.rounding;
    history->evidence.page_size = setup.page_size;
    history->cap = setup.cap;
    history->default_cap = setup.cap_is_default ? setup.cap.size : 0;
    meter_history_open(history, &session->plan);
}

void overlook_everywhere(const session *session, bool beginning) {
    for (size_t i = 0; i < session->meter_count; i++) {
        const meter_state *each = &session->meters[i];
        if (each->started && each->meter->overlook) {
            each->meter->overlook(beginning);
        }
    }
}

static void trace_if_due(meter_state *state, size_t index) {
    followed_site *site = (followed_site *)state->sites.data + index;
    if (!(site->has_risen || state->traces_all_sites) || site->traced ||
        state->history.suspicion == SUSPICION_NONE) {
        return;
    }
    if (state->history.suspicion == SUSPICION_GROWTH || !state->meter->calls_at ||
        state->meter->calls_at(index) < BUSY_CALLS) {
        state->meter->trace(state->meter, index);
        site->traced = true;
    }
}

static void trace_sites(meter_state *state, suspicion suspicion) {
    state->history.suspicion = stacks_start() ? suspicion : SUSPICION_NONE;
    for (size_t i = 0; i < state->site_count; i++) {
        trace_if_due(state, i);
    }
}

void meter_state_suspect(meter_state *state, session *session, suspicion suspicion) {
    if (suspicion <= state->history.suspicion || !state->history.can_blame) {
        return;
    }
    if (state->meter->trace) {
        trace_sites(state, suspicion);
        return;
    }
    /* An array on a device can grow while its few blocks on the heap do not. */
    state->history.suspicion = suspicion;
    for (struct meter_state *each = session->meters; each < session->meters + session->meter_count;
         each++) {
        if (each->meter == &heap_meter && each->started && suspicion == SUSPICION_GROWTH) {
            each->traces_all_sites = true;
            trace_sites(each, suspicion);
        }
    }
}

void meter_state_trace_everything(meter_state *state) {
    if (state->started && state->meter->trace && stacks_start()) {
        state->meter->trace(state->meter, EVERY_SITE);
        state->history.suspicion = SUSPICION_GROWTH;
    }
}

static bool is_empty(amount held) { return held.size == 0 && held.count == 0; }

/* Call before the totals get their sample. Returns false when out of memory. */
static bool sample_part(meter_state *state, session *session, part **kept, amount held) {
    if (session->iterations <= session->plan.warmup || (!*kept && is_empty(held))) {
        return true;
    }
    if (!*kept) {
        *kept = arena_take(&session->arena, sizeof **kept);
        if (!*kept) {
            return false;
        }
        series_init_beside(&(*kept)->live, &state->history.evidence.net);
        (*kept)->next = state->history.evidence.parts;
        state->history.evidence.parts = *kept;
    }
    series_add(&(*kept)->live, held);
    return true;
}

static bool sample_sites(meter_state *state, session *session, amount total) {
    const amount *held = &total;
    size_t count = state->meter->sites ? state->meter->sites(&held) : 1;
    if (!buffer_reserve(&state->sites, count * sizeof(followed_site))) {
        return false;
    }
    state->site_count = count;
    for (size_t i = 0; i < count; i++) {
        followed_site *site = (followed_site *)state->sites.data + i;
        /* What the first iteration keeps is start-up, unless more follows. */
        bool begins_to_rise = session->iterations > 1 && !site->has_risen &&
                              (held[i].size > site->last.size || held[i].count > site->last.count);
        site->has_risen |= begins_to_rise;
        /* Not at every sample: while a site is being watched anew, it does not seem busy. */
        if (begins_to_rise || state->traces_all_sites) {
            trace_if_due(state, i);
        }
        site->last = held[i];
        if (!sample_part(state, session, &site->part, held[i])) {
            return false;
        }
        if (site->part) {
            site->part->kind = site->traced ? PART_TRACED_SITE : PART_SITE;
        }
    }
    return true;
}

const suppression *suppression_for(const stack *stack, session *session) {
    arena scratch = {0};
    trace trace = session->suppressions ? symbols_of(stack, &scratch) : (struct trace){0};
    const suppression *found = NULL;
    for (const suppression *each = session->suppressions; each && !found; each = each->next) {
        for (const frame *frame = trace.frames; frame < trace.frames + trace.depth; frame++) {
            if (suppression_matches(each, frame->function) ||
                suppression_matches(each, frame->file) ||
                suppression_matches(each, frame->module)) {
                found = each;
            }
        }
    }
    session->lacks_names |= !found && trace.lacks_names;
    arena_release(&scratch);
    return found;
}

static bool follow_new_stacks(meter_state *state, session *session) {
    for (size_t count = stacks_count(); state->stacks_seen < count;) {
        const stack *stack = stack_at(++state->stacks_seen);
        if (stack->owner != state->meter->records) {
            continue;
        }
        followed_stack *followed = arena_take(&session->arena, sizeof *followed);
        if (!followed) {
            return false;
        }
        followed->id = plain_stack_id((stack_id)state->stacks_seen);
        followed->of_stack = (stack_series){
            .next = state->history.stacks, .stack = stack, .twin_of = stack->twin_of};
        state->history.stacks = &followed->of_stack;
    }
    return true;
}

/* Marks a stack that the table of known holders excuses, with no search for its holder. */
static bool mark_if_known(stack_series *of_stack, bool is_watch) {
    stack *stack = (struct stack *)of_stack->stack;
    if (stack->owner == heap_meter.records) {
        /* Not as bounded, since what hangs from it still counts. */
        bool is_known = is_watch && is_thread_local_storage(stack);
        of_stack->is_final |= is_known;
        stack->is_suppressed |= is_known;
        return is_known;
    }
    if (is_watch) {
        bool may_be_threads =
            stack->owner == threads_meter.records || stack->owner == mmap_meter.records;
        stack->is_bounded |= is_known_reserve(stack, stack->owner == touched_meter.records) ||
                             (may_be_threads && is_of_thread_pool(stack));
    } else if (!stack->is_suppressed) {
        /* Each time that a test framework's list of records doubles, it is a new reserve. */
        stack->is_suppressed = stack->is_bounded = framework_records_of(stack) != NULL;
    }
    return stack->is_bounded;
}

/* What a stack acquired before it was matched stays counted: one-off growth, which passes. */
static void begin_holding(followed_stack *followed, session *session) {
    stack *stack = (struct stack *)followed->of_stack.stack;
    followed->of_stack.held_since = session->iterations;
    stack->has_held = true;
    bool is_watch = policy_of(&session->plan)->program_is_in_charge;
    bool may_be_known = is_watch || session->bounded_by;
    if (session->suppressions || may_be_known) {
        overlook_everywhere(session, true);
        followed->suppressed_by = suppression_for(stack, session);
        stack->is_suppressed |= followed->suppressed_by != NULL;
        bool is_known = may_be_known && mark_if_known(&followed->of_stack, is_watch);
        followed->of_stack.is_left_out |= followed->suppressed_by || is_known;
        overlook_everywhere(session, false);
    }
}

static bool sample_stacks(meter_state *state, session *session, amount *suppressed) {
    if (state->history.suspicion && !follow_new_stacks(state, session)) {
        return false;
    }
    for (stack_series *each = state->history.stacks; each; each = each->next) {
        followed_stack *followed = (followed_stack *)each;
        const stack *stack = each->stack;
        amount counted = tally_read(&stack->counted), hidden = tally_read(&stack->suppressed);
        each->held = amount_plus(counted, hidden);
        if (!each->held_since && !is_empty(counted)) {
            begin_holding(followed, session);
        }
        *suppressed = amount_plus(*suppressed, hidden);
        if (!followed->suppressed_by && !sample_part(state, session, &each->part, counted)) {
            return false;
        }
        if (each->part) {
            each->part->kind = each->twin_of ? PART_TWIN : PART_STACK;
            each->part->has_regrown = stack->has_regrown;
        }
    }
    return true;
}

static const char *record(meter_state *state, session *session, const reading *reading) {
    amount suppressed = {0, 0};
    const meter *meter = state->meter;
    bool has_sites = policy_of(&session->plan)->traces_from_start
                         ? !meter->spare || spare_level_sites(state, session->iterations)
                         : !meter->trace || sample_sites(state, session, reading->held);
    if (!has_sites || !sample_stacks(state, session, &suppressed)) {
        return NO_MEMORY_FOR_RECORDS;
    }
    if (session->lacks_names) {
        return queries_fault() ? queries_fault() : NO_MEMORY_FOR_RECORDS;
    }
    meter_state_suspect(state, session,
                        meter_history_add(&state->history, &session->plan, session->iterations,
                                          reading, suppressed));
    return NULL;
}

static bool is_point_due(const meter_state *state, uint64_t iterations, bool is_last) {
    if (state->point_count && state->points[state->point_count - 1].iteration == iterations) {
        return false;
    }
    return is_last || (iterations & (iterations - 1)) == 0;
}

/* Peaks that differ by less than an eighth are taken for the same one. */
static bool is_like_highest(const meter_state *state, int64_t peak) {
    return peak >= state->judged_peak - state->judged_peak / 8;
}

/* A large peak that came without stacks, as a validation's may, is awaited until it comes again. */
static bool watches_peak(const meter_state *state, const session *session) {
    bool is_awaited = state->judged_peak - state->level >= SMALLEST_NAMED_PEAK &&
                      !is_like_highest(state, state->peak_with_stacks) &&
                      !policy_of(&session->plan)->program_is_in_charge;
    return is_awaited || plan_watches_peak(&session->plan, session->iterations);
}

static void note_peak(meter_state *state, const session *session, const reading *reading,
                      bool watches_next) {
    bool is_within = state->has_peak && session->iterations > 0 && reading->peak > state->level;
    int64_t peak = is_within ? reading->peak : state->level;
    state->peak = peak > state->peak ? peak : state->peak;
    if (state->has_peak && session->iterations > session->plan.warmup) {
        state->judged_peak = peak > state->judged_peak ? peak : state->judged_peak;
        if (reading->peak_by_stack && state->is_peak_watched && peak > state->peak_with_stacks) {
            state->peak_with_stacks = peak;
            peak_by_stack_list(reading->peak_by_stack, state->at_peak);
        }
    }
    state->is_peak_watched = watches_next;
    if (state->has_peak && state->meter->watch_peak) {
        state->meter->watch_peak(state->meter, watches_next);
    }
}

bool meter_state_has_peak_stacks(const meter_state *state) {
    return is_like_highest(state, state->peak_with_stacks);
}

const char *meter_state_sample(meter_state *state, session *session, moment moment, bool is_last) {
    const meter *meter = state->meter;
    bool is_due =
        state->is_only_shown ? is_point_due(state, session->iterations, is_last) : !is_last;
    if (!state->started || !is_due) {
        return state->started && meter->late_fault ? meter->late_fault() : NULL;
    }
    moment.starts_window |= state->is_only_shown;
    moment.watches_peak = watches_peak(state, session);
    reading reading = meter->read(meter, moment);
    if (reading.fault) {
        return state->is_only_shown ? NULL : reading.fault;
    }
    if (session->iterations == 0 && !state->is_only_shown) {
        state->baseline = amount_minus(reading.held, reading.released);
    }
    reading.held = amount_minus(reading.held, state->baseline);
    reading.peak -= state->baseline.size;
    state->level = reading.held.size - reading.released.size;
    state->peak_at_samples =
        state->level > state->peak_at_samples ? state->level : state->peak_at_samples;
    note_peak(state, session, &reading, moment.watches_peak);
    if (state->is_only_shown) {
        state->points[state->point_count++] = (point){session->iterations, state->level};
        return NULL;
    }
    return session->iterations > 0 ? record(state, session, &reading) : NULL;
}

void meter_state_assess(meter_state *state, const session *session, double flagged_pace) {
    meter_history *history = &state->history;
    if (state->meter->count_survivors && !policy_of(&session->plan)->goes_by_drift) {
        state->meter->count_survivors(history->evidence.survivors, OLD_AGE);
    }
    assess(&state->assessment, history, &session->plan, session->iterations, flagged_pace);
}

void meter_state_stop(meter_state *state, session *session) {
    if (state->started && state->meter->confirm) {
        text explanation = {0};
        set_availability(state, session, state->meter->confirm(state->meter, &explanation),
                         &explanation);
    }
    if (state->started && state->meter->stop) {
        state->meter->stop(state->meter);
    }
    state->started = false;
}

void meter_state_release(meter_state *state) { buffer_release(&state->sites); }
