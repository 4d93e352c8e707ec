#include "measurement/outcome.h"

#include "explain/reserves.h"
#include "measurement/unsettled.h"
#include "model/verdict_names.h"
#include "verdict/vigil.h"

#include <inttypes.h>

text *outcome_decide(outcome *outcome, decision decision) {
    outcome->decision = decision;
    text_release(&outcome->explanation);
    return &outcome->explanation;
}

bool outcome_is_excused(const outcome *outcome) {
    const excuses *excuses = &outcome->excuses;
    switch (outcome->decision.verdict) {
    case LEAKLOOP_LEAK:
        return !outcome->expects_leak && (excuses->is_left_out || excuses->known_marks);
    case LEAKLOOP_INCONCLUSIVE:
        return excuses->is_left_out || excuses->allows_inconclusive;
    default:
        return false;
    }
}

text *outcome_fail(outcome *outcome, const char *reason) {
    outcome->findings = NULL;
    outcome->causes = NULL;
    return outcome_decide(outcome, (decision){LEAKLOOP_ERROR, reason});
}

suppressed_growth suppressed_by(const suppression *pattern, const account *account,
                                const books *books) {
    suppressed_growth growth = {{0, 0}, 0};
    for (const trail *each = account->dossier.trails; each; each = each->next) {
        if (((const followed_stack *)each)->suppressed_by == pattern &&
            books->iterations > each->held_since) {
            amount held = tally_read(&((const stack *)each->stack)->suppressed);
            growth.total = amount_plus(growth.total, held);
            growth.per_iteration +=
                (double)held.size / (double)(books->iterations - each->held_since);
        }
    }
    return growth;
}

static void add_finding(outcome *outcome, const account *account) {
    if (!findings_add(&outcome->findings, account->meter, &account->dossier, &account->hearing,
                      &outcome->arena)) {
        text_add(&outcome->explanation, "the finding is missing: " NO_MEMORY_FOR_RECORDS);
    }
}

/* Does what the meter's hearing calls for. */
static void heed(outcome *outcome, account *account) {
    const hearing *hearing = &account->hearing;
    account_suspect(account, &outcome->books, hearing->suspicion);
    if (hearing->standing == CONVICTED && !outcome->decision.reason) {
        outcome_decide(outcome, (decision){LEAKLOOP_LEAK, hearing->reason});
    }
    if (hearing->standing == CONVICTED) {
        add_finding(outcome, account);
    }
}

static bool is_table_of_others(const account *account, const books *books) {
    double items = 0;
    for (size_t i = 0; account->meter->is_of_reserves && i < books->account_count; i++) {
        const struct account *other = &books->accounts[i];
        standing standing = is_suspect(&other->dossier) ? UNDECIDED : other->hearing.standing;
        items += other != account ? items_gained(&other->dossier, standing) : 0;
    }
    return is_only_their_table(&account->dossier, items);
}

/* A watched program may grow a little, once it is known that none of that is lost. */
static bool is_under_suspicion(const account *account, const books *books) {
    bool is_young = !books->plan.is_watch || judged_iterations(books) < FIRST_INSPECTION;
    return account_is_judged(account) &&
           ((books->plan.is_watch && account->hearing.standing >= UNDECIDED) ||
            (is_young && is_suspect(&account->dossier) && !is_table_of_others(account, books)));
}

/* The first after `previous`, which is NULL to begin with. */
static account *next_suspect(const books *books, const account *previous) {
    for (size_t i = previous ? (size_t)(previous - books->accounts) + 1 : 0;
         i < books->account_count; i++) {
        if (is_under_suspicion(&books->accounts[i], books)) {
            return &books->accounts[i];
        }
    }
    return NULL;
}

bool outcome_has_suspects(const outcome *outcome) { return next_suspect(&outcome->books, NULL); }

void outcome_list_suspects(outcome *outcome, bool with_sites, arena *arena) {
    outcome->suspects = NULL;
    for (const account *each = NULL; (each = next_suspect(&outcome->books, each));) {
        hearing hearing;
        if (outcome->books.plan.is_watch && with_sites && each->hearing.standing >= UNDECIDED) {
            hear_watched(&hearing, &each->dossier, &outcome->books.plan, false);
            hearing.reason = "growing";
        } else {
            hear_suspect(&hearing, &each->dossier, with_sites);
        }
        findings_add(&outcome->suspects, each->meter, &each->dossier, &hearing, arena);
    }
}

void outcome_list_targets(outcome *outcome) {
    for (finding *each = outcome_accused(outcome); each; each = each->next) {
        finding_list_targets(each, &outcome->arena);
    }
}

void outcome_find_causes(outcome *outcome) {
    const finding *with_sites = outcome_accused(outcome);
    while (with_sites && with_sites->site_count == 0) {
        with_sites = with_sites->next;
    }
    if (with_sites) {
        overlook_everywhere(&outcome->books, true);
    }
    for (finding *each = outcome_accused(outcome); each; each = each->next) {
        reserves_explain(each, &outcome->arena);
        finding_name_sites(each, &outcome->arena);
    }
    outcome->causes = causes_find(outcome_accused(outcome), &outcome->arena);
    if (with_sites) {
        overlook_everywhere(&outcome->books, false);
    }
}

void outcome_convict_of_graph(outcome *outcome, const char *words) {
    const books *books = &outcome->books;
    account *heap = heap_account_of(books);
    double growth = 0;
    if (heap) {
        hear_suspect(&heap->hearing, &heap->dossier, true);
        heap->hearing.reason = "graph";
        growth = heap->hearing.attribution.growth[FIELD_SIZE];
    }
    bool is_suppressed = books->suppressions && heap && heap->hearing.attribution.count == 0;
    if (is_suppressed || (books->plan.allowed_growth > 0 && growth <= books->plan.allowed_growth)) {
        if (heap) {
            heap->hearing.is_excused = !is_suppressed;
        }
        outcome_decide(outcome, (decision){LEAKLOOP_CLEAN, "allowed"});
        return;
    }
    text_add_printable(outcome_decide(outcome, (decision){LEAKLOOP_LEAK, "graph"}), words);
    if (heap) {
        add_finding(outcome, heap);
    }
}

/* Returns whether it has added any words. */
static bool explain_doubt(text *words, const account *worst) {
    if (worst->dossier.structure.doubt) {
        text_format(words,
                    "the heap gains blocks, and there is no telling whether they are lost: %s",
                    worst->dossier.structure.doubt);
    }
    return worst->dossier.structure.doubt != NULL;
}

void outcome_decide_so_far(outcome *outcome) {
    const books *books = &outcome->books;
    if (outcome->findings) {
        outcome_decide(outcome, (decision){LEAKLOOP_LEAK, outcome->findings->reason});
        return;
    }
    const account *worst = worst_account_of(books);
    decision decision = decide_on_watch(worst->hearing.standing, judged_iterations(books));
    text *words = outcome_decide(outcome, decision);
    outcome->growing = worst->hearing.standing >= ALLOWED ? worst : NULL;
    if (worst->hearing.standing >= UNDECIDED && explain_doubt(words, worst)) {
        return;
    }
    if (worst->hearing.standing >= UNDECIDED) {
        text_add_printable(words, worst->meter->name);
        text_add(words, " is growing, but has not done so for long enough, or steadily enough, to "
                        "call it a leak. Run more steps or epochs");
    } else if (decision.verdict == LEAKLOOP_INCONCLUSIVE) {
        text_format(words, "the run is too short to tell. Run at least %d steps",
                    4 * FIRST_INSPECTION);
    }
}

void outcome_trace_suspects(outcome *outcome) {
    for (account *each = NULL; (each = next_suspect(&outcome->books, each));) {
        account_suspect(each, &outcome->books, SUSPICION_GROWTH);
    }
}

static void convict_of_peak(outcome *outcome, const account *account) {
    outcome_decide(outcome, (decision){LEAKLOOP_LEAK, PEAK_REASON});
    hearing hearing = {CONVICTED, .reason = PEAK_REASON,
                       .attribution.growth = {(double)account->judged_peak}};
    findings_add(&outcome->findings, account->meter, &account->dossier, &hearing, &outcome->arena);
    finding *added = outcome->findings;
    while (added && added->meter != account->meter) {
        added = added->next;
    }
    for (size_t i = 0; added && i < PEAK_SHARES && account->at_peak[i].stack; i++) {
        finding_add_site(
            added,
            (blamed_site){{(double)account->at_peak[i].size}, .stack = account->at_peak[i].stack},
            &outcome->arena);
    }
}

void outcome_check_peaks(outcome *outcome) {
    const books *books = &outcome->books;
    bool grows = outcome->decision.verdict == LEAKLOOP_LEAK;
    for (size_t i = 0; outcome->decision.verdict != LEAKLOOP_ERROR && i < books->account_count;
         i++) {
        const account *each = &books->accounts[i];
        int64_t needed = each->judged_peak - (grows && each->level > 0 ? each->level : 0);
        bool is_over = books->plan.peak_limit && needed > (int64_t)books->plan.peak_limit;
        if (is_over && grows) {
            text_add_printable(&outcome->unsettled, each->meter->name);
            text_add(&outcome->unsettled, OVER_PEAK_LIMIT "\n");
        } else if (is_over) {
            convict_of_peak(outcome, each);
        }
    }
}

void outcome_check_caps(outcome *outcome) {
    books *books = &outcome->books;
    for (account *each = books->accounts; each < books->accounts + books->account_count; each++) {
        if (each->dossier.capped) {
            account_hear(each, books);
            heed(outcome, each);
        }
    }
    if (outcome->findings) {
        unsettled_list(books, &outcome->unsettled);
    }
}

account *account_of(const books *books, const meter *meter) {
    for (size_t i = 0; i < books->account_count; i++) {
        if (books->accounts[i].meter == meter && books->accounts[i].state == METER_MEASURING) {
            return &books->accounts[i];
        }
    }
    return NULL;
}

account *worst_account_of(const books *books) {
    account *worst = NULL;
    for (account *each = books->accounts; each < books->accounts + books->account_count; each++) {
        if (account_is_judged(each) &&
            (!worst || each->hearing.standing > worst->hearing.standing)) {
            worst = each;
        }
    }
    return worst;
}

/* Asking may take a walk through all objects, so a loop that goes on anyway seldom does. */
static int64_t longest_filling_container(const books *books, const driver_knowledge *driver) {
    bool matters = worst_account_of(books)->hearing.standing < UNDECIDED ||
                   plan_is_milestone(&books->plan, judged_iterations(books));
    return driver->filling_container && matters ? driver->filling_container(books) : 0;
}

static void inspect_if_due(account *heap, books *books, const driver_knowledge *driver) {
    standing worst = longest_filling_container(books, driver)
                         ? UNDECIDED
                         : worst_account_of(books)->hearing.standing;
    inspection_need need = inspection_need_at(worst, heap->hearing.standing, &heap->dossier,
                                              &books->plan, books->iterations);
    if (need != INSPECTION_NOT_DUE && inspect(heap, books, driver->list_claims, need)) {
        account_hear(heap, books);
    }
}

/* A lost block may be all that the host has of a buffer on a device, or of a mapping. Their own
 * meters have had no time for a verdict. */
static void add_findings_beside_doom(outcome *outcome) {
    for (account *each = NULL; (each = next_suspect(&outcome->books, each));) {
        if (each->hearing.standing == UNDECIDED) {
            hear_suspect(&each->hearing, &each->dossier, true);
            add_finding(outcome, each);
        }
    }
}

static void note_unproven_growth(outcome *outcome, const account *heap) {
    double total = recent_growth(&heap->dossier.evidence.net, FIELD_SIZE);
    if (total > (1 + RATE_NOISE) * heap->hearing.attribution.growth[FIELD_SIZE]) {
        text_add(&outcome->explanation, "the whole heap grows by ");
        text_add_quantity(&outcome->explanation, total, true);
        text_add(&outcome->explanation,
                 " per iteration. It is too early to say whether the rest is a "
                 "leak or a buffer that is filling");
    }
}

static bool has_news(const outcome *outcome) {
    bool is_new = false;
    text mark = {0};
    for (const char *line = text_string(&outcome->unsettled); *line; line += mark.length + 1) {
        mark.length = 0;
        text_add_bytes(&mark, line, strcspn(line, "\n"));
        is_new |= !excuses_know_mark(&outcome->excuses, text_string(&mark));
    }
    text_release(&mark);
    return is_new;
}

/* A known leak ends the loop only once all that is new beside it has been judged. */
static void look_behind_conviction(outcome *outcome) {
    books *books = &outcome->books;
    text_release(&outcome->unsettled);
    if (worst_account_of(books)->hearing.standing < CONVICTED) {
        return;
    }
    unsettled_list(books, &outcome->unsettled);
    if (!outcome->excuses.known_marks || plan_is_over(&books->plan, books->iterations) ||
        !has_news(outcome)) {
        return;
    }
    for (size_t i = 0; i < books->account_count; i++) {
        hearing *hearing = &books->accounts[i].hearing;
        if (hearing->standing == CONVICTED) {
            *hearing = (struct hearing){.standing = UNDECIDED, .suspicion = SUSPICION_GROWTH};
        }
    }
}

void outcome_look(outcome *outcome, const driver_knowledge *driver) {
    books *books = &outcome->books;
    account *heap = heap_account_of(books), *end = books->accounts + books->account_count;
    for (account *each = books->accounts; each < end; each++) {
        if (account_is_judged(each)) {
            account_hear(each, books);
        }
    }
    if (heap) {
        inspect_if_due(heap, books, driver);
    }
    for (account *each = books->accounts; each < end; each++) {
        if (each->hearing.standing > BOUNDED && is_table_of_others(each, books)) {
            each->hearing = (hearing){.standing = FLAT};
        }
    }
    look_behind_conviction(outcome);
    for (account *each = books->accounts; each < end; each++) {
        if (account_is_judged(each)) {
            heed(outcome, each);
        }
    }
    const account *worst_account = worst_account_of(books);
    standing worst = worst_account->hearing.standing;
    int64_t filling_container = longest_filling_container(books, driver);
    if (heap && heap->hearing.is_doomed) {
        add_findings_beside_doom(outcome);
        note_unproven_growth(outcome, heap);
    }
    outcome->growing = worst >= ALLOWED ? worst_account : NULL;
    if (worst == CONVICTED) {
        return;
    }
    decision decision =
        decide_on_look(worst, filling_container > 0, &books->plan, books->iterations);
    text *words = outcome_decide(outcome, decision);
    if (decision.reason && worst == UNDECIDED && explain_doubt(words, worst_account)) {
        return;
    }
    if (decision.reason && worst == UNDECIDED) {
        text_add_printable(words, worst_account->meter->name);
        text_format(words,
                    " is still growing, but not steadily enough to call it a leak. Look further "
                    "with %s",
                    books->plan.fixed_length ? "more iterations" : "a wider horizon");
    } else if (decision.reason && filling_container > 0) {
        text_format(words,
                    "a list, dict, set or deque has grown all along, to %" PRId64
                    " items, mostly in room "
                    "that it had already. Look further with a wider horizon",
                    filling_container);
    }
}
