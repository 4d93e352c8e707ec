#include "measurement/metering.h"

#include "base/limits.h"
#include "explain/finding_holders.h"
#include "explain/holders/snapshot.h"
#include "meters/faults.h"

static void fail_meter(outcome *outcome, const char *reason, const meter *meter, const char *verb,
                       const char *explanation) {
    text *error = outcome_fail(outcome, reason);
    text_add(error, "the meter ");
    text_add_quoted(error, meter->name);
    text_format(error, " %s: %s", verb, explanation);
}

/* A meter that has yet to confirm its device may turn out to measure nothing, and those of pages
 * see only what the others leave. */
static bool judges_anything(const books *books) {
    for (size_t i = 0; i < books->account_count; i++) {
        const meter *meter = books->accounts[i].meter;
        if (account_is_judged(&books->accounts[i]) && !meter->confirm && !meter->is_of_reserves &&
            !meter->is_last_resort) {
            return true;
        }
    }
    return false;
}

void metering_start(outcome *outcome, uint64_t cap) {
    books *books = &outcome->books;
    books->accounts = arena_take(&books->arena, meter_count() * sizeof(account));
    if (!books->accounts) {
        text_add(outcome_fail(outcome, "blind"), NO_MEMORY_FOR_RECORDS);
        return;
    }
    meter_setup setup = {.plan = &books->plan, .cap_is_default = !cap};
    setup.byte_cap = cap ? (int64_t)cap : default_byte_cap();
    while (books->account_count < meter_count() && !outcome->decision.reason) {
        account *account = &books->accounts[books->account_count];
        account_open(account, books, meter_at(books->account_count++), setup);
        if (account->state == METER_BLIND) {
            fail_meter(outcome, "blind", account->meter, "is blind", account->explanation);
        }
    }
    if (!outcome->decision.reason && !judges_anything(books)) {
        text_add(outcome_fail(outcome, "blind"),
                 "every meter of the host is left out, so nothing might be checked");
    }
    for (size_t i = 0; !outcome->decision.reason && i < books->account_count; i++) {
        if (books->plan.is_watch) {
            account_trace_everything(&books->accounts[i]);
        } else if (books->suppressions) {
            /* Growth must be matched before it is judged, so any rise is suspect. */
            account_suspect(&books->accounts[i], books, SUSPICION_GROWTH);
        }
        /* Their stacks have been taken already. */
        if (books->accounts[i].meter->is_of_reserves) {
            account_trace_everything(&books->accounts[i]);
        }
    }
}

static void let_work_finish(const books *books, other_threads *threads, moment moment) {
    bool may_wait = !books->plan.is_watch; /* A watched program stays in charge. */
    if (may_wait && moment.starts_window) {
        other_threads_let_finish(threads);
    }
    for (size_t i = 0; i < books->account_count; i++) {
        if (books->accounts[i].started && books->accounts[i].meter->settle) {
            books->accounts[i].meter->settle(may_wait);
        }
    }
}

/* A watched leak may well run on until it takes the memory of our records. It stays a leak. */
static bool has_found_leak(const outcome *outcome) {
    return !outcome->decision.reason && outcome->books.plan.is_watch && outcome->findings;
}

/* A meter that has lost count also fails any proof that it can see. */
static bool yields_to_fault(decision decision) {
    return !decision.reason || decision.verdict == LEAKLOOP_CLEAN ||
           decision.verdict == LEAKLOOP_INCONCLUSIVE || same_string(decision.reason, "blind");
}

static void sample(outcome *outcome, moment moment, bool is_last) {
    books *books = &outcome->books;
    for (size_t i = 0; i < books->account_count; i++) {
        const char *fault = account_sample(&books->accounts[i], books, moment, is_last);
        if (fault && has_found_leak(outcome)) {
            outcome_decide_so_far(outcome);
        } else if (fault && yields_to_fault(outcome->decision)) {
            fail_meter(outcome, "lost_count", books->accounts[i].meter, "has lost count", fault);
        }
    }
}

void metering_sample(outcome *outcome, other_threads *threads) {
    moment moment = {outcome->books.iterations,
                     plan_starts_window(&outcome->books.plan, outcome->books.iterations)};
    let_work_finish(&outcome->books, threads, moment);
    sample(outcome, moment, false);
}

void metering_stop(outcome *outcome) {
    books *books = &outcome->books;
    if (books->has_stopped) {
        return;
    }
    books->has_stopped = true;
    sample(outcome, (moment){books->iterations, true}, true);
    if (!outcome->causes) {
        outcome_list_targets(outcome);
    }
    /* A loop that was left early may be half way through unwinding, and its variables gone. So are
     * those of a watched program that ends. */
    if (outcome->decision.verdict != LEAKLOOP_ERROR && !books->plan.is_watch) {
        holders_find(outcome_accused(outcome), true, &outcome->arena);
    }
    if (books->account_count > 0) { /* A loop that was refused has none of its own. */
        snapshot_drop();
    }
    for (size_t i = 0; i < books->account_count; i++) {
        account *account = &books->accounts[i];
        account_stop(account, books);
        if (account->state == METER_BLIND && outcome->decision.verdict != LEAKLOOP_ERROR) {
            fail_meter(outcome, "blind", account->meter, "is blind", account->explanation);
        }
    }
}
