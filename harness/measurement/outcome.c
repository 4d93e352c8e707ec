#include "measurement/outcome.h"

#include "meters/faults.h"

/* A fitted rate is not exact to the last digit. */
static const double ALLOWANCE_MARGIN = 1.001;

text *outcome_decide(outcome *outcome, leakloop_verdict verdict, const char *reason) {
    outcome->verdict = verdict;
    outcome->reason = reason;
    text_release(&outcome->cause);
    return &outcome->cause;
}

void outcome_reopen(outcome *outcome) {
    outcome->findings = NULL;
    outcome->reason = NULL;
}

text *outcome_fail(outcome *outcome, const char *reason) {
    outcome->findings = NULL;
    return outcome_decide(outcome, LEAKLOOP_ERROR, reason);
}

suppressed_growth suppressed_by(const suppression *pattern, const account *account,
                                const books *books) {
    suppressed_growth growth = {{0, 0}, 0};
    for (const followed_stack *each = account->stacks; each; each = each->next) {
        if (each->suppressed_by == pattern && books->iterations > each->held_since) {
            amount held = tally_read(&each->stack->suppressed);
            growth.total = amount_plus(growth.total, held);
            growth.per_iteration +=
                (double)held.size / (double)(books->iterations - each->held_since);
        }
    }
    return growth;
}

static void convict(outcome *outcome, const finding *measured, const char *reason) {
    finding *kept = arena_take(&outcome->books.arena, sizeof *kept), **last = &outcome->findings;
    if (!outcome->findings) {
        outcome_decide(outcome, LEAKLOOP_LEAK, reason);
    }
    if (!kept) {
        text_add(&outcome->cause, "the finding is missing: " NO_MEMORY_FOR_RECORDS);
        return;
    }
    *kept = *measured;
    kept->reason = reason;
    /* A pool's finding leads, since what its arrays keep on the heap is the smaller part. */
    while (*last && ((*last)->account->meter->is_pool || !kept->account->meter->is_pool)) {
        last = &(*last)->next;
    }
    kept->next = *last;
    *last = kept;
}

void outcome_check_caps(outcome *outcome) {
    for (size_t i = 0; i < outcome->books.account_count; i++) {
        const account *account = &outcome->books.accounts[i];
        if (account->capped) {
            finding finding = {0};
            finding_measure(&finding, account, &outcome->books);
            convict(outcome, &finding, "cap");
        }
    }
}

/* What the meters of a loop amount to, from the best to the worst. */
typedef enum standing { FLAT, BOUNDED, ALLOWED, UNDECIDED, CONVICTED } standing;

static standing judge(outcome *outcome, const account *account, double allowed_growth,
                      bool is_last) {
    ruling ruling = rule_on(&account->evidence, &outcome->books.plan);
    if (ruling == RULING_FLAT || ruling == RULING_BOUNDED) {
        return ruling == RULING_FLAT ? FLAT : BOUNDED;
    }
    double allowed = account->meter->unit == LEAKLOOP_BYTES ? allowed_growth * ALLOWANCE_MARGIN : 0;
    /* An allowed leak must not cover for faster growth that is not proven yet. */
    bool total_allowed = allowed > 0 && floor_growth(&account->evidence.net, FIELD_SIZE) <= allowed;
    if (ruling == RULING_UNDECIDED) {
        return is_last && total_allowed ? ALLOWED : UNDECIDED;
    }
    finding finding = {0};
    finding_measure(&finding, account, &outcome->books);
    if (allowed > 0 && finding.growth[FIELD_SIZE] <= allowed) {
        return total_allowed ? ALLOWED : UNDECIDED;
    }
    /* Rather than convict with nothing to blame, give stacks until the next look. */
    if (!is_last && finding.site_count == 0 && account_can_blame(account) &&
        account->suspicion < SUSPICION_GROWTH) {
        return UNDECIDED;
    }
    convict(outcome, &finding, ruling == RULING_STAIR ? "stair" : "steady");
    return CONVICTED;
}

void outcome_look(outcome *outcome, double allowed_growth) {
    static const char *const clean_reasons[] = {"flat", "bounded", "allowed"};
    books *books = &outcome->books;
    bool is_last = judged_iterations(books) >= plan_length(&books->plan);
    bool may_decide = is_last || !books->plan.fixed_length;
    standing worst = FLAT;
    const account *worst_account = NULL;
    for (account *each = books->accounts; each < books->accounts + books->account_count; each++) {
        if (!account_is_judged(each)) {
            continue;
        }
        standing standing = may_decide ? judge(outcome, each, allowed_growth, is_last) : UNDECIDED;
        if (standing == UNDECIDED && !is_last && each->suspicion < SUSPICION_GROWTH) {
            account_suspect(each, books, rule_suspects(&each->evidence, &books->plan));
        }
        worst_account = standing > worst ? each : worst_account;
        worst = standing > worst ? standing : worst;
    }
    outcome->growing = worst >= ALLOWED ? worst_account : NULL;
    if (worst < UNDECIDED) {
        outcome_decide(outcome, LEAKLOOP_CLEAN, clean_reasons[worst]);
    } else if (worst == UNDECIDED && is_last) {
        text *cause = outcome_decide(outcome, LEAKLOOP_INCONCLUSIVE, "unsettled");
        text_add_printable(cause, worst_account->meter->name);
        text_format(cause,
                    " is still growing, but not steadily enough to call it a leak. Look further "
                    "with %s",
                    books->plan.fixed_length ? "more iterations" : "a wider horizon");
    }
}
