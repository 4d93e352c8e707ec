#include "measurement/outcome.h"

#include <inttypes.h>

text *outcome_decide(outcome *outcome, decision decision) {
    outcome->decision = decision;
    text_release(&outcome->cause);
    return &outcome->cause;
}

text *outcome_fail(outcome *outcome, const char *reason) {
    outcome->findings = NULL;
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

/* Has the meter judged, and does what that calls for. */
static standing have_heard(outcome *outcome, account *account) {
    books *books = &outcome->books;
    hearing hearing;
    hear(&hearing, &account->dossier, &books->plan, books->iterations);
    account_suspect(account, books, hearing.suspicion);
    if (hearing.standing == CONVICTED && !outcome->decision.reason) {
        outcome_decide(outcome, (decision){LEAKLOOP_LEAK, hearing.reason});
    }
    if (hearing.standing == CONVICTED &&
        !findings_add(&outcome->findings, account->meter, &account->dossier, &hearing,
                      &books->arena)) {
        text_add(&outcome->cause, "the finding is missing: " NO_MEMORY_FOR_RECORDS);
    }
    return hearing.standing;
}

void outcome_list_suspects(outcome *outcome, arena *arena) {
    const books *books = &outcome->books;
    outcome->suspects = NULL;
    for (size_t i = 0; i < books->account_count; i++) {
        const account *each = &books->accounts[i];
        hearing hearing;
        if (account_is_judged(each) && suspect(&hearing, &each->dossier)) {
            findings_add(&outcome->suspects, each->meter, &each->dossier, &hearing, arena);
        }
    }
}

void outcome_trace_suspects(outcome *outcome) {
    books *books = &outcome->books;
    for (account *each = books->accounts; each < books->accounts + books->account_count; each++) {
        hearing hearing;
        if (account_is_judged(each) && suspect(&hearing, &each->dossier)) {
            account_suspect(each, books, hearing.suspicion);
        }
    }
}

void outcome_check_caps(outcome *outcome) {
    for (size_t i = 0; i < outcome->books.account_count; i++) {
        if (outcome->books.accounts[i].dossier.capped) {
            have_heard(outcome, &outcome->books.accounts[i]);
        }
    }
}

void outcome_look(outcome *outcome, int64_t filling_container) {
    books *books = &outcome->books;
    standing worst = FLAT;
    const account *worst_account = NULL;
    for (account *each = books->accounts; each < books->accounts + books->account_count; each++) {
        standing standing = account_is_judged(each) ? have_heard(outcome, each) : FLAT;
        worst_account = standing > worst ? each : worst_account;
        worst = standing > worst ? standing : worst;
    }
    outcome->growing = worst >= ALLOWED ? worst_account : NULL;
    if (worst == CONVICTED) {
        return;
    }
    decision decision =
        decide_on_look(worst, filling_container > 0, &books->plan, books->iterations);
    text *cause = outcome_decide(outcome, decision);
    if (decision.reason && worst == UNDECIDED) {
        text_add_printable(cause, worst_account->meter->name);
        text_format(cause,
                    " is still growing, but not steadily enough to call it a leak. Look further "
                    "with %s",
                    books->plan.fixed_length ? "more iterations" : "a wider horizon");
    } else if (decision.reason && filling_container > 0) {
        text_format(cause,
                    "a list, dict, set or deque has grown all along, to %" PRId64
                    " items, mostly in room "
                    "that it had already. Look further with a wider horizon",
                    filling_container);
    }
}
