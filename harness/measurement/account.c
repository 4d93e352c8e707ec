#include "measurement/account.h"

#include "measurement/sparing.h"
#include "meters/faults.h"
#include "meters/skipped.h"
#include "model/verdict_names.h"
#include "stacks/queries.h"
#include "stacks/symbols.h"

typedef struct followed_site {
    part *part; /* NULL until the site holds something at a sample */
    amount last;
    bool has_risen, traced;
} followed_site;

static void set_state(account *account, books *books, meter_state state, text *explanation) {
    account->state = state;
    if (state != METER_MEASURING) {
        const char *kept = arena_copy(&books->arena, text_string(explanation), explanation->length);
        account->explanation = kept ? kept : NO_MEMORY_FOR_RECORDS;
    }
    text_release(explanation);
}

void account_open(account *account, books *books, const meter *meter, meter_setup setup) {
    text explanation = {0};
    setup.explanation = &explanation;
    account->meter = meter;
    account->is_only_shown = meter->shown_only || (meter->is_of_reserves && books->plan.is_watch);
    if (meter_is_skipped(meter)) {
        text_add(&explanation, "left out by " SKIP_METERS_VARIABLE);
        set_state(account, books, METER_NOT_MEASURED, &explanation);
    } else {
        set_state(account, books, meter->start(meter, &setup), &explanation);
    }
    account->started = account->state == METER_MEASURING;
    account->has_peak =
        meter->unit == LEAKLOOP_BYTES && !account->is_only_shown && meter_has_peak(meter->name);
    dossier *dossier = &account->dossier;
    dossier->counts_bytes = meter->unit == LEAKLOOP_BYTES;
    dossier->knows_age = meter->knows_age;
    dossier->never_doubles = meter->is_of_reserves;
    dossier->can_blame = meter->trace || meter->is_pool;
    dossier->evidence.rounding = setup.rounding;
    dossier->cap = setup.cap;
    dossier->default_cap = setup.cap_is_default ? setup.cap.size : 0;
    dossier_open(dossier, &books->plan);
}

void overlook_everywhere(const books *books, bool beginning) {
    for (size_t i = 0; i < books->account_count; i++) {
        const account *each = &books->accounts[i];
        if (each->started && each->meter->overlook) {
            each->meter->overlook(beginning);
        }
    }
}

static void trace_if_due(account *account, size_t index) {
    followed_site *site = (followed_site *)account->sites.data + index;
    if (!(site->has_risen || account->traces_all_sites) || site->traced ||
        account->dossier.suspicion == SUSPICION_NONE) {
        return;
    }
    if (account->dossier.suspicion == SUSPICION_GROWTH || !account->meter->calls_at ||
        account->meter->calls_at(index) < BUSY_CALLS) {
        account->meter->trace(account->meter, index);
        site->traced = true;
    }
}

static void trace_sites(account *account, suspicion suspicion) {
    account->dossier.suspicion = stacks_start() ? suspicion : SUSPICION_NONE;
    for (size_t i = 0; i < account->site_count; i++) {
        trace_if_due(account, i);
    }
}

void account_suspect(account *account, books *books, suspicion suspicion) {
    if (suspicion <= account->dossier.suspicion || !account->dossier.can_blame) {
        return;
    }
    if (account->meter->trace) {
        trace_sites(account, suspicion);
        return;
    }
    /* An array on a device can grow while its few blocks on the heap do not. */
    account->dossier.suspicion = suspicion;
    for (struct account *each = books->accounts; each < books->accounts + books->account_count;
         each++) {
        if (each->meter == &heap_meter && each->started && suspicion == SUSPICION_GROWTH) {
            each->traces_all_sites = true;
            trace_sites(each, suspicion);
        }
    }
}

void account_trace_everything(account *account) {
    if (account->started && account->meter->trace && stacks_start()) {
        account->meter->trace(account->meter, EVERY_SITE);
        account->dossier.suspicion = SUSPICION_GROWTH;
    }
}

static bool is_empty(amount held) { return held.size == 0 && held.count == 0; }

/* Call before the totals get their sample. Returns false when out of memory. */
static bool sample_part(account *account, books *books, part **kept, amount held) {
    if (books->iterations <= books->plan.warmup || (!*kept && is_empty(held))) {
        return true;
    }
    if (!*kept) {
        *kept = arena_take(&books->arena, sizeof **kept);
        if (!*kept) {
            return false;
        }
        series_init_beside(&(*kept)->live, &account->dossier.evidence.net);
        (*kept)->next = account->dossier.evidence.parts;
        account->dossier.evidence.parts = *kept;
    }
    series_add(&(*kept)->live, held);
    return true;
}

static bool sample_sites(account *account, books *books, amount total) {
    const amount *held = &total;
    size_t count = account->meter->sites ? account->meter->sites(&held) : 1;
    if (!buffer_reserve(&account->sites, count * sizeof(followed_site))) {
        return false;
    }
    account->site_count = count;
    for (size_t i = 0; i < count; i++) {
        followed_site *site = (followed_site *)account->sites.data + i;
        /* What the first iteration keeps is start-up, unless more follows. */
        bool begins_to_rise = books->iterations > 1 && !site->has_risen &&
                              (held[i].size > site->last.size || held[i].count > site->last.count);
        site->has_risen |= begins_to_rise;
        /* Not at every sample: while a site is being watched anew, it does not seem busy. */
        if (begins_to_rise || account->traces_all_sites) {
            trace_if_due(account, i);
        }
        site->last = held[i];
        if (!sample_part(account, books, &site->part, held[i])) {
            return false;
        }
        if (site->part) {
            site->part->kind = site->traced ? PART_TRACED_SITE : PART_SITE;
        }
    }
    return true;
}

static const suppression *find_suppression(const stack *stack, books *books) {
    arena scratch = {0};
    trace trace = symbols_of(stack, &scratch);
    const suppression *found = NULL;
    for (const suppression *each = books->suppressions; each && !found; each = each->next) {
        for (const frame *frame = trace.frames; frame < trace.frames + trace.depth; frame++) {
            if (suppression_matches(each, frame->function) ||
                suppression_matches(each, frame->file) ||
                suppression_matches(each, frame->module)) {
                found = each;
            }
        }
    }
    books->lacks_names |= !found && trace.lacks_names;
    arena_release(&scratch);
    return found;
}

static bool follow_new_stacks(account *account, books *books) {
    for (size_t count = stacks_count(); account->stacks_seen < count;) {
        const stack *stack = stack_at(++account->stacks_seen);
        if (stack->owner != account->meter->records) {
            continue;
        }
        followed_stack *followed = arena_take(&books->arena, sizeof *followed);
        if (!followed) {
            return false;
        }
        followed->id = plain_stack_id((stack_id)account->stacks_seen);
        followed->trail =
            (trail){.next = account->dossier.trails, .stack = stack, .twin_of = stack->twin_of};
        account->dossier.trails = &followed->trail;
    }
    return true;
}

/* What a stack acquired before it was matched stays counted: one-off growth, which passes. */
static void begin_holding(followed_stack *followed, books *books) {
    stack *stack = (struct stack *)followed->trail.stack;
    followed->trail.held_since = books->iterations;
    stack->has_held = true;
    if (books->suppressions) {
        overlook_everywhere(books, true);
        followed->suppressed_by = find_suppression(stack, books);
        overlook_everywhere(books, false);
        stack->is_suppressed |= followed->suppressed_by != NULL;
        followed->trail.is_left_out |= followed->suppressed_by != NULL;
    }
}

static bool sample_stacks(account *account, books *books, amount *suppressed) {
    if (account->dossier.suspicion && !follow_new_stacks(account, books)) {
        return false;
    }
    for (trail *each = account->dossier.trails; each; each = each->next) {
        followed_stack *followed = (followed_stack *)each;
        const stack *stack = each->stack;
        amount counted = tally_read(&stack->counted), hidden = tally_read(&stack->suppressed);
        each->held = amount_plus(counted, hidden);
        if (!each->held_since && !is_empty(counted)) {
            begin_holding(followed, books);
        }
        *suppressed = amount_plus(*suppressed, hidden);
        if (!followed->suppressed_by && !sample_part(account, books, &each->part, counted)) {
            return false;
        }
        if (each->part) {
            each->part->kind = each->twin_of ? PART_TWIN : PART_STACK;
            each->part->has_regrown = stack->has_regrown;
        }
    }
    return true;
}

static const char *record(account *account, books *books, const reading *reading) {
    amount suppressed = {0, 0};
    const meter *meter = account->meter;
    bool has_sites = books->plan.is_watch
                         ? !meter->spare || spare_level_sites(account, books->iterations)
                         : !meter->trace || sample_sites(account, books, reading->held);
    if (!has_sites || !sample_stacks(account, books, &suppressed)) {
        return NO_MEMORY_FOR_RECORDS;
    }
    if (books->lacks_names) {
        return queries_fault() ? queries_fault() : NO_MEMORY_FOR_RECORDS;
    }
    account_suspect(
        account, books,
        dossier_add(&account->dossier, &books->plan, books->iterations, reading, suppressed));
    return NULL;
}

static bool is_point_due(const account *account, uint64_t iterations, bool is_last) {
    if (account->point_count && account->points[account->point_count - 1].iteration == iterations) {
        return false;
    }
    return is_last || (iterations & (iterations - 1)) == 0;
}

static void note_peak(account *account, const books *books, const reading *reading) {
    bool is_within = account->has_peak && books->iterations > 0 && reading->peak > account->level;
    int64_t peak = is_within ? reading->peak : account->level;
    account->peak = peak > account->peak ? peak : account->peak;
    if (account->has_peak && books->iterations > books->plan.warmup &&
        peak > account->judged_peak) {
        account->judged_peak = peak;
        if (reading->summit && plan_watches_peak(&books->plan, books->iterations - 1)) {
            summit_list(reading->summit, account->at_peak);
        }
    }
    if (account->has_peak && account->meter->watch_peak) {
        account->meter->watch_peak(account->meter,
                                   plan_watches_peak(&books->plan, books->iterations));
    }
}

const char *account_sample(account *account, books *books, moment moment, bool is_last) {
    const meter *meter = account->meter;
    bool is_due =
        account->is_only_shown ? is_point_due(account, books->iterations, is_last) : !is_last;
    if (!account->started || !is_due) {
        return account->started && meter->late_fault ? meter->late_fault() : NULL;
    }
    moment.starts_window |= account->is_only_shown;
    reading reading = meter->read(meter, moment);
    if (reading.fault) {
        return account->is_only_shown ? NULL : reading.fault;
    }
    if (books->iterations == 0 && !account->is_only_shown) {
        account->baseline = amount_minus(reading.held, reading.released);
    }
    reading.held = amount_minus(reading.held, account->baseline);
    reading.peak -= account->baseline.size;
    account->level = reading.held.size - reading.released.size;
    account->peak_at_samples =
        account->level > account->peak_at_samples ? account->level : account->peak_at_samples;
    note_peak(account, books, &reading);
    if (account->is_only_shown) {
        account->points[account->point_count++] = (point){books->iterations, account->level};
        return NULL;
    }
    return books->iterations > 0 ? record(account, books, &reading) : NULL;
}

void account_hear(account *account, const books *books) {
    dossier *dossier = &account->dossier;
    if (account->meter->count_survivors) {
        account->meter->count_survivors(dossier->evidence.survivors, OLD_AGE);
    }
    hear(&account->hearing, dossier, &books->plan, books->iterations);
}

void account_stop(account *account, books *books) {
    if (account->started && account->meter->confirm) {
        text explanation = {0};
        set_state(account, books, account->meter->confirm(account->meter, &explanation),
                  &explanation);
    }
    if (account->started && account->meter->stop) {
        account->meter->stop(account->meter);
    }
    account->started = false;
}

void account_release(account *account) { buffer_release(&account->sites); }
