/* Tells the Python package when a full collection, which takes a tenth of a second, is due. */
#include "drivers/loop.h"
#include "drivers/python/binding.h"

/* Garbage must not carry a meter to its cap, so it is collected at each such part of the way. */
enum { STEPS_TO_CAP = 8 };

static bool has_come_nearer_to_a_cap(const books *books) {
    static int64_t steps_before;
    int64_t steps = 0;
    for (const account *each = books->accounts; each < books->accounts + books->account_count;
         each++) {
        const int64_t caps[FIELDS] = {each->cap.size, each->cap.count};
        const int64_t levels[FIELDS] = {each->level, each->climbs[FIELD_COUNT].top};
        for (field f = 0; f < FIELDS && account_is_judged(each); f++) {
            int64_t taken = caps[f] >= STEPS_TO_CAP ? levels[f] / (caps[f] / STEPS_TO_CAP) : 0;
            steps = taken > steps ? taken : steps;
        }
    }
    bool is_nearer = steps > steps_before;
    steps_before = steps;
    return is_nearer;
}

static bool suspects(const books *books, suspicion suspicion) {
    for (size_t i = 0; i < books->account_count; i++) {
        if (books->accounts[i].suspicion >= suspicion) {
            return true;
        }
    }
    return false;
}

int leakloop_python_advice(const leakloop_run *run) {
    const books *books = &run->outcome.books;
    const plan *plan = &books->plan;
    uint64_t done = books->iterations + run->in_body;
    uint64_t judged = done > books->warmup ? done - books->warmup : 0;
    uint64_t first_verdict = CONVICTING_LOOK * plan->stretch;
    first_verdict = plan_length(plan) < first_verdict ? plan_length(plan) : first_verdict;
    bool is_growing = suspects(books, SUSPICION_GROWTH);
    /* An early collection finds what has died of the objects that were frozen in the loop. */
    bool is_telling_look = judged == run->next_look &&
                           (judged >= first_verdict ||
                            (judged >= first_verdict / 4 && judged < first_verdict / 4 * 5 / 4));
    bool is_near =
        is_telling_look &&
        (is_growing || (judged == plan_length(plan) && suspects(books, SUSPICION_NOISE)));
    is_near |= has_come_nearer_to_a_cap(books);
    bool window_ends = judged > 0 && judged % (first_verdict / SHAPE_WINDOWS) == 0;
    return (is_growing ? ADVICE_GROWING : 0) | (is_near ? ADVICE_VERDICT_NEAR : 0) |
           (window_ends ? ADVICE_WINDOW_ENDS : 0) |
           (plan_length(plan) < CONVICTING_LOOK ? ADVICE_SHORT_LOOP : 0);
}
