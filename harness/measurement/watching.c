#include "measurement/watching.h"

#include "base/own_work.h"
#include "explain/finding_holders.h"
#include "explain/holders/snapshot.h"
#include "verdict/vigil.h"

void watching_open(watching *watching, measurement *measurement, const char *name,
                   const leakloop_options *options) {
    series_init(&watching->timeline.microseconds, 1);
    measurement->outcome.timeline = &watching->timeline;
    measurement_open(measurement, name, options);
    measurement->next_look = vigil_next_look(0);
    measurement_sample(measurement);
}

static account *accounts_end(const books *books) { return books->accounts + books->account_count; }

static standing worst_standing(const outcome *outcome) {
    return worst_account_of(&outcome->books)->hearing.standing;
}

static void hear_all(outcome *outcome) {
    books *books = &outcome->books;
    for (account *each = books->accounts; each < accounts_end(books); each++) {
        if (account_is_judged(each)) {
            hear_watched(&each->hearing, &each->dossier, &books->plan, outcome->findings);
        }
    }
}

/* Returns the test that has called for a search, to be made again without the garbage; or NULL. */
static news_test *search_due(watching *watching, const measurement *measurement, uint64_t samples) {
    const account *heap = heap_account_of(&measurement->outcome.books);
    uint64_t spacing = measurement->driver.clear_garbage ? 4 : 2; /* Python's take longer. */
    news_test *test =
        samples >= spacing * watching->searched_at ? vigil_has_news : vigil_has_newcomer;
    if (!heap || heap->dossier.capped || samples < FIRST_INSPECTION || !test(&heap->dossier)) {
        return NULL;
    }
    watching->searched_at = test == vigil_has_news ? samples : watching->searched_at;
    return test;
}

/* A collection is the program's own affair, so there is one only before a search, before the
 * standing gets worse, and while it is bad whenever the run has doubled. A full one takes long, and
 * is kept for growth that has outlasted a young one. */
static collection collection_due(const watching *watching, outcome *outcome, uint64_t samples) {
    bool is_last = outcome->books.iterations + 1 == outcome->books.plan.last_step;
    if (is_last || watching->owed) {
        return is_last ? COLLECT_ALL : watching->owed;
    }
    hear_all(outcome);
    standing now = worst_standing(outcome);
    bool is_due = watching->search ||
                  (now >= UNDECIDED &&
                   (now > watching->standing || samples >= 2 * watching->timeline.collected_at));
    return !is_due                           ? COLLECT_NOTHING
           : watching->standing >= UNDECIDED ? COLLECT_ALL
                                             : COLLECT_YOUNG;
}

static void clear_garbage(watching *watching, measurement *measurement, uint64_t samples) {
    watching->made = collection_due(watching, &measurement->outcome, samples);
    watching->timeline.collected_at = watching->made ? samples : watching->timeline.collected_at;
    unsigned depth = own_work_suspend(); /* What it frees is the program's. */
    measurement->driver.clear_garbage(watching->made);
    own_work_resume(depth);
}

static void forget_findings(outcome *outcome) {
    outcome->findings = NULL;
    outcome->causes = NULL;
    arena_release(&outcome->arena);
}

static int64_t leading_size(const outcome *outcome) {
    const finding *first = outcome->findings;
    return first->site_count
               ? tally_read(&first->sites->stack->counted).size
               : first->dossier->climbs[FIELD_SIZE].top - first->dossier->climbs[FIELD_SIZE].base;
}

static bool has_finding(const outcome *outcome, const account *account) {
    const finding *each = outcome->findings;
    while (each && each->meter != account->meter) {
        each = each->next;
    }
    return each;
}

/* The search is slow, so it is made again only as the run grows, or for another meter. */
static bool is_explanation_due(const watching *watching, const outcome *outcome, uint64_t samples) {
    enum { STALE_AFTER = 4 };
    static const double FASTER = 1.5;
    const books *books = &outcome->books;
    const finding *first = outcome->findings;
    if (!first || samples >= STALE_AFTER * watching->explained_at) {
        return true;
    }
    for (const account *each = books->accounts; each < accounts_end(books); each++) {
        const attribution *blamed = &each->hearing.attribution;
        /* A site may have had its stacks taken only since then. */
        bool has_news = *blamed->growth > FASTER * watching->explained_growth ||
                        (first->site_count == 0 && blamed->count > 0);
        if (account_is_judged(each) && each->hearing.standing == CONVICTED &&
            (each->meter == first->meter ? has_news : !has_finding(outcome, each))) {
            return true;
        }
    }
    return false;
}

/* Now, since the program's variables may be gone when it ends. */
static void explain(measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    const books *books = &outcome->books;
    forget_findings(outcome);
    for (const account *each = books->accounts; each < accounts_end(books); each++) {
        if (account_is_judged(each) && each->hearing.standing == CONVICTED) {
            findings_add(&outcome->findings, each->meter, &each->dossier, &each->hearing,
                         &outcome->arena);
        }
    }
    overlook_everywhere(books, true);
    if (measurement->driver.find_holders) {
        measurement->driver.find_holders();
    }
    outcome_list_targets(outcome);
    holders_find(outcome->findings, false, &outcome->arena);
    overlook_everywhere(books, false);
    outcome_find_causes(outcome);
}

static size_t cause_count(const outcome *outcome) {
    size_t count = 0;
    for (const cause *each = outcome->causes; each; each = each->next) {
        count++;
    }
    return count;
}

static void convict(watching *watching, measurement *measurement, uint64_t samples) {
    outcome *outcome = &measurement->outcome;
    if (is_explanation_due(watching, outcome, samples)) {
        size_t causes_before = cause_count(outcome);
        explain(measurement);
        if (!outcome->findings) {
            return; /* There was no memory, and the next look tries again. */
        }
        watching->explained_at = samples;
        watching->explained_growth = outcome->findings->growth[FIELD_SIZE];
        if (!watching->timeline.convicted_at) {
            watching->timeline.convicted_at = outcome->books.iterations;
        }
        measurement_store(measurement);
        if (cause_count(outcome) > causes_before) {
            terminal_report_conviction(outcome);
        }
    }
    watching->leading_size = leading_size(outcome);
}

static bool is_released(const watching *watching, const outcome *outcome) {
    return 2 * leading_size(outcome) < watching->leading_size;
}

static void acquit(watching *watching, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    terminal_report_acquittal(outcome,
                              remarks_note_acquittal(outcome, is_released(watching, outcome)));
    forget_findings(outcome);
    watching->timeline.convicted_at = watching->explained_at = 0;
    measurement_store(measurement);
}

static void note_what_survived(const books *books, uint64_t samples) {
    const account *heap = heap_account_of(books);
    for (trail *each = heap ? heap->dossier.trails : NULL; each; each = each->next) {
        each->surest_growth = (double)each->held.size / (double)samples;
        each->surest_top = each->held.size > each->surest_top ? each->held.size : each->surest_top;
    }
}

/* Things get worse only after a full collection. */
static bool must_put_off(watching *watching, measurement *measurement) {
    books *books = &measurement->outcome.books;
    standing now = worst_standing(&measurement->outcome);
    bool is_unsure = watching->made < COLLECT_ALL && now >= UNDECIDED && now > watching->standing;
    watching->owed = !is_unsure                                          ? COLLECT_NOTHING
                     : watching->made || watching->standing >= UNDECIDED ? COLLECT_ALL
                                                                         : COLLECT_YOUNG;
    for (account *each = books->accounts; is_unsure && each < accounts_end(books); each++) {
        each->hearing.standing = each->hearing.standing > watching->standing
                                     ? watching->standing
                                     : each->hearing.standing;
    }
    return is_unsure;
}

/* Bounds are looked for before growth is believed, and before it is explained. */
static void inspect_if_due(const watching *watching, measurement *measurement, uint64_t samples) {
    outcome *outcome = &measurement->outcome;
    account *heap = heap_account_of(&outcome->books);
    if (!heap || heap->dossier.capped) {
        return;
    }
    standing now = worst_standing(outcome);
    bool is_worse = (now >= UNDECIDED && now > watching->standing) ||
                    (now == CONVICTED && is_explanation_due(watching, outcome, samples));
    /* Blocks that are known to be lost spare the search for their holder most of its work. */
    bool is_news = (watching->search && watching->search(&heap->dossier)) ||
                   (is_worse && heap->dossier.structure.keeps_losing);
    inspection_need need = is_news    ? INSPECTION_OF_GRAPHS
                           : is_worse ? INSPECTION_FOR_CLAIMS
                                      : INSPECTION_NOT_DUE;
    if (need != INSPECTION_NOT_DUE &&
        inspect(heap, &outcome->books, measurement->driver.list_claims, need)) {
        hear_all(outcome);
    }
}

static void look(watching *watching, measurement *measurement, uint64_t samples) {
    outcome *outcome = &measurement->outcome;
    hear_all(outcome);
    if (must_put_off(watching, measurement)) {
        return;
    }
    if (watching->timeline.collected_at == samples) {
        note_what_survived(&outcome->books, samples);
    }
    inspect_if_due(watching, measurement, samples);
    watching->search = NULL;
    if (worst_standing(outcome) == CONVICTED) {
        convict(watching, measurement, samples);
    }
    watching->standing = worst_standing(outcome);
    watching->last_convicted_at =
        watching->standing == CONVICTED ? samples : watching->last_convicted_at;
    /* Growth that only wavers would have itself explained again and again. */
    bool is_over = watching->standing < UNDECIDED && samples >= watching->last_convicted_at / 4 * 5;
    if (outcome->findings && watching->standing < CONVICTED &&
        (is_over || is_released(watching, outcome))) {
        acquit(watching, measurement);
    }
}

/* Returns whether a meter has reached one just now. */
static bool reconsider_caps(books *books) {
    bool is_reached = false;
    for (account *each = books->accounts; each < accounts_end(books); each++) {
        is_reached |= each->dossier.capped && !each->dossier.capped_at;
        vigil_reconsider_cap(&each->dossier);
    }
    return is_reached;
}

static int64_t heap_top(const books *books) {
    const account *heap = heap_account_of(books);
    return heap ? heap->peak_at_samples : 0;
}

void watching_step(watching *watching, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    books *books = &outcome->books;
    if (measurement_is_decided(measurement)) {
        return;
    }
    uint64_t step = books->iterations + 1, samples = plan_samples(&books->plan, step);
    /* Whatever a worker keeps goes with it, if it has once. */
    bool may_look = !watching->timeline.is_restart;
    bool looks =
        may_look &&
        (samples >= measurement->next_look || step == books->plan.last_step ||
         (samples > FIRST_INSPECTION && vigil_is_surge(watching->top_at_look, heap_top(books))));
    watching->made = measurement->driver.clear_garbage ? COLLECT_NOTHING : COLLECT_ALL;
    if (looks && !watching->search) {
        watching->search = search_due(watching, measurement, samples);
    }
    if (looks && measurement->driver.clear_garbage) {
        clear_garbage(watching, measurement, samples);
    }
    measurement_sample(measurement);
    if (measurement_is_decided(measurement)) {
        return;
    }
    series_add(&watching->timeline.microseconds, (amount){(int64_t)(outcome->seconds * 1e6), 0});
    if (may_look && (reconsider_caps(books) || looks)) {
        watching->top_at_look = heap_top(books);
        look(watching, measurement, samples);
        snapshot_drop();
        measurement->next_look = watching->owed ? 0 : vigil_next_look(samples);
    }
    measurement_keep_current(measurement);
}

void watching_end(watching *watching, measurement *measurement) {
    outcome *outcome = &measurement->outcome;
    books *books = &outcome->books;
    if (measurement_is_decided(measurement)) {
        return;
    }
    watching->timeline.ended_after = measurement_seconds(measurement);
    /* Growth since the last look may be garbage, so those steps can only speak for the program. */
    for (account *each = books->accounts; each < accounts_end(books); each++) {
        standing before = each->hearing.standing;
        if (account_is_judged(each)) {
            hear_watched(&each->hearing, &each->dossier, &books->plan, outcome->findings);
            each->hearing.standing =
                each->hearing.standing > before ? before : each->hearing.standing;
        }
    }
    if (outcome->findings && worst_standing(outcome) < CONVICTED) {
        acquit(watching, measurement);
    }
    outcome_decide_so_far(outcome);
    measurement_accept(measurement);
    if (outcome->suspects && measurement->driver.find_holders && !watching->timeline.worker_of) {
        measurement->driver.find_holders();
    }
}
