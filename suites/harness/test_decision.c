/* The verdict on whole histories: with parts, old blocks and blocks from before the loop. */
#include "suite.h"
#include "verdict/decision.h"

typedef amount level(int64_t i);

static amount blocks(int64_t count, int64_t size) { return (amount){count * size, count}; }
static int64_t at_most(int64_t i, int64_t most) { return i < most ? i : most; }

static amount nothing(int64_t i) { return blocks(0, i); }
static amount leak(int64_t i) { return blocks(i, 16); }
static amount fast_leak(int64_t i) { return blocks(i, 400); }
static amount twice_as_fast(int64_t i) { return blocks(2 * i, 400); }
static amount ring(int64_t i) { return blocks(at_most(i, 500), 64); }
static amount sawtooth(int64_t i) { return blocks(i % 70, 4096); }
static amount shrinking_store(int64_t i) { return blocks(LAST_LOOK - i, 16); }
static amount creeping_block(int64_t i) { return (amount){100 + i, 1}; }

static amount batch(int64_t i) {
    uint64_t hash = (uint64_t)i * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15U;
    return (amount){1000 + (int64_t)(hash >> 36), 1 + (int64_t)(hash >> 20 & 0xfffff)};
}

static amount doubling_block(int64_t i) {
    int64_t capacity = 1;
    while (capacity < i) {
        capacity *= 2;
    }
    return (amount){8 * capacity, 1};
}

static amount old_part_of_leak(int64_t i) { return leak(i > OLD_AGE ? i - OLD_AGE : 0); }

enum { MOST_PARTS = 3 };

/* The total is the sum of the parts. */
typedef struct scene {
    level *parts[MOST_PARTS], *released, *old;
    bool hides_parts;
    status status;
    int blamed; /* the one part that is, plus one */
    double growth;
} scene;

static meter_history seen;
static part parts[MOST_PARTS];
static stack_series stacks[MOST_PARTS];
static assessment heard;
static uint64_t iterations;

static void sample(const scene *scene, const plan *plan) {
    int64_t i = (int64_t)++iterations;
    reading reading = {.released = (scene->released ? scene->released : nothing)(i),
                       .old = (scene->old ? scene->old : nothing)(i)};
    for (size_t k = 0; k < MOST_PARTS && scene->parts[k]; k++) {
        stacks[k].held = scene->parts[k](i);
        series_add(&parts[k].live, stacks[k].held);
        reading.held = amount_plus(reading.held, stacks[k].held);
    }
    meter_history_add(&seen, plan, iterations, &reading, (amount){0, 0});
}

static status play(const scene *scene, plan plan) {
    seen = (meter_history){.counts_bytes = true, .knows_age = scene->old};
    meter_history_open(&seen, &plan);
    for (size_t k = 0; k < MOST_PARTS && scene->parts[k]; k++) {
        parts[k] = (part){.next = seen.evidence.parts};
        series_init(&parts[k].live, plan_bucket_width(&plan));
        stacks[k] = (stack_series){
            .next = seen.stacks, .stack = &parts[k], .part = &parts[k], .held_since = 1};
        seen.evidence.parts = scene->hides_parts ? NULL : &parts[k];
        seen.stacks = scene->hides_parts ? NULL : &stacks[k];
    }
    iterations = 0;
    do {
        for (uint64_t look = plan_next_look(&plan, iterations); iterations < look;) {
            sample(scene, &plan);
        }
        assess(&heard, &seen, &plan, iterations, 0);
    } while (heard.status == UNDECIDED && !plan_is_over(&plan, iterations));
    return heard.status;
}

static const plan adaptive = {.stretch = 1};

static const scene scenes[] = {
    /* Parts show what the total hides, and only the one that keeps growing is blamed. */
    {{leak, ring, sawtooth}, .status = FLAGGED, 1, 16},
    {{batch, creeping_block}, .status = FLAGGED, 2, 1},
    {{batch, creeping_block}, .hides_parts = true, .status = BOUNDED},
    {{ring, doubling_block}, .status = FLAGGED, 2, 8},
    {{ring, sawtooth}, .status = BOUNDED},
    /* A part that only takes over from another is no leak. */
    {{leak, shrinking_store}, .status = FLAT},
    /* Old blocks are free of batches. */
    {{batch, leak}, .old = old_part_of_leak, .hides_parts = true, .status = FLAGGED, 0, 16},
    {{batch, leak}, .hides_parts = true, .status = BOUNDED},
    {{batch}, .old = nothing, .status = BOUNDED},
    /* Refilling a ring from before the loop is no leak, and hides none. */
    {{fast_leak}, .released = fast_leak, .status = BOUNDED},
    {{fast_leak, leak}, .released = fast_leak, .status = FLAGGED, 2, 16},
    /* Nor does using up a store, which by itself is clean. */
    {{fast_leak}, .released = twice_as_fast, .status = UNDECIDED},
    {{nothing}, .released = twice_as_fast, .status = BOUNDED},
};

START_TEST(each_scene_has_its_status_its_rate_and_its_fix_location) {
    const scene *scene = &scenes[_i];
    ck_assert_int_eq(play(scene, adaptive), scene->status);
    if (scene->status == FLAGGED) {
        ck_assert_double_eq_tol(heard.attribution.growth[FIELD_SIZE], scene->growth,
                                0.05 * scene->growth);
        ck_assert_uint_eq(heard.attribution.count, scene->blamed > 0);
        ck_assert(!scene->blamed ||
                  heard.attribution.shares[0].of_stack == &stacks[scene->blamed - 1]);
    }
}
END_TEST

START_TEST(an_allowance_covers_its_own_rate_and_no_more) {
    plan allowing = {.stretch = 1, .allowed_growth = 16};
    ck_assert_int_eq(play(&(scene){.parts = {leak}}, allowing), ALLOWED);
    ck_assert_int_eq(play(&(scene){.parts = {leak, creeping_block}}, allowing), FLAGGED);
}
END_TEST

START_TEST(a_filling_container_puts_a_clean_verdict_off) {
    ck_assert_int_eq(decide_on_look(FLAT, false, &adaptive, FIRST_LOOK, false), REASON_FLAT);
    ck_assert_int_eq(decide_on_look(FLAT, true, &adaptive, FIRST_LOOK, false), NO_REASON);
    ck_assert_int_eq(decide_on_look(FLAT, true, &adaptive, LAST_LOOK, true), REASON_UNSETTLED);
}
END_TEST

START_TEST(ranks_stop_together) {
    reason clean = REASON_FLAT, capped = REASON_CAP, open = NO_REASON;
    ranks healthy = {0}, leaking = {0};
    int may_stop = ranks_vote(&healthy, clean, true, true),
        go_on = ranks_vote(&leaking, open, true, true);
    ck_assert_int_gt(go_on, may_stop);
    ck_assert_int_eq(ranks_decide(&healthy, clean, go_on), NO_REASON);
    int must_stop = ranks_vote(&leaking, capped, false, false);
    ck_assert_int_gt(must_stop, ranks_vote(&healthy, open, false, false));
    ck_assert_int_eq(ranks_decide(&healthy, open, must_stop), clean);
    ck_assert_int_eq(ranks_decide(&leaking, capped, must_stop), capped);
    ck_assert_int_eq(verdict_for(ranks_decide(&healthy, open, -1)), LEAKLOOP_ERROR);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("decision");
    TCase *tests = suite_add_patient_case(suite, "decision");
    add_table_test(tests, each_scene_has_its_status_its_rate_and_its_fix_location, scenes);
    tcase_add_test(tests, an_allowance_covers_its_own_rate_and_no_more);
    tcase_add_test(tests, a_filling_container_puts_a_clean_verdict_off);
    tcase_add_test(tests, ranks_stop_together);
    return suite_run(suite);
}
