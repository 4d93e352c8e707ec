/* The verdict on a watched run of any length, over seeded random runs. RUNS says how many. */
#include "suite.h"
#include "verdict/watch_policy.h"

enum { RUNS = 150, STACKS = 4 };

typedef struct run {
    uint64_t seed;
    int64_t steps, epoch, size;
} run;

typedef amount pattern(const run *run, int64_t step);

static int64_t draw(const run *run, int64_t salt, int64_t below) {
    uint64_t hash = (run->seed * 1000003 + (uint64_t)salt) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9U;
    return (int64_t)((hash ^ hash >> 32) % (uint64_t)below);
}

static amount blocks(int64_t count, int64_t size) { return (amount){count * size, count}; }

static amount batch(const run *run, int64_t step) {
    return blocks(1 + draw(run, 2 * step, 4), draw(run, 2 * step + 1, 1 << 22));
}
static amount losses(const run *run, int64_t step) { return blocks(step, 24 + run->size % 40); }
static amount kept_for_an_epoch(const run *run, int64_t step) {
    return blocks((step - 1) % run->epoch, run->size);
}
static amount first_validation(const run *run, int64_t step) {
    return blocks(step > run->epoch, 1 << 24);
}
static amount ring(const run *run, int64_t step) {
    return blocks(step < run->steps / 2 ? step : run->steps / 2, run->size);
}
static amount epoch_summaries(const run *run, int64_t step) {
    return blocks(step / run->epoch, 500 + 8 * run->epoch);
}

static amount steady(const run *run, int64_t step) { return blocks(step, run->size); }
static amount late(const run *run, int64_t step) {
    return blocks(step > run->steps / 2 ? step - run->steps / 2 : 0, run->size);
}
static amount once_an_epoch(const run *run, int64_t step) {
    return blocks((step - 1) / run->epoch, 8192 + 64 * run->epoch);
}
static amount doubling(const run *run, int64_t step) {
    int64_t capacity = 1;
    while (capacity < step) {
        capacity *= 2;
    }
    return (amount){capacity * run->size, 1};
}

static pattern *const healthy[] = {batch, losses,         kept_for_an_epoch, first_validation,
                                   ring,  epoch_summaries};
static pattern *const leaks[] = {steady, late, once_an_epoch, doubling};

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static status assess_run(run run, pattern *const patterns[STACKS], meter_history seen,
                         double flagged_pace) {
    static part parts[STACKS];
    static stack_series stacks[STACKS];
    plan plan = plan_for_watch(&(leakloop_options){0});
    seen.stacks = stacks;
    meter_history_open(&seen, &plan);
    for (int k = 0; k < STACKS; k++) {
        parts[k] = (part){.kind = PART_STACK, .has_regrown = patterns[k] == doubling};
        series_init(&parts[k].live, 1);
        stacks[k] = (stack_series){k + 1 < STACKS ? &stacks[k + 1] : NULL, .part = &parts[k]};
    }
    for (int64_t step = 1; step <= run.steps; step++) {
        reading reading = {0};
        for (int k = 0; k < STACKS; k++) {
            stacks[k].held =
                patterns[k](&(struct run){run.seed + k, run.steps, run.epoch, run.size}, step);
            series_add(&parts[k].live, stacks[k].held);
            reading.held = amount_plus(reading.held, stacks[k].held);
        }
        meter_history_add(&seen, &plan, (uint64_t)step, &reading, (amount){0, 0});
    }
    assessment heard;
    assess(&heard, &seen, &plan, (uint64_t)run.steps, flagged_pace);
    return heard.status;
}

static status judge(uint64_t seed, pattern *leak) {
    run run = {.seed = seed};
    run.epoch = 30 + draw(&run, -1, 300);
    run.steps = run.epoch * (4 + draw(&run, -2, 20)) + draw(&run, -3, run.epoch);
    run.size = 1500 + draw(&run, -4, 100000);
    pattern *patterns[STACKS];
    for (int k = 0; k < STACKS; k++) {
        patterns[k] = k == 0 && leak ? leak : healthy[draw(&run, -5 - k, COUNT(healthy))];
    }
    return assess_run(run, patterns, (meter_history){.counts_bytes = true}, 0);
}

static uint64_t runs(void) {
    const char *asked = getenv("RUNS");
    return asked ? strtoull(asked, NULL, 10) : RUNS;
}

START_TEST(healthy_runs_are_clean_wherever_they_end) {
    for (uint64_t seed = 0; seed < runs(); seed++) {
        ck_assert_msg(judge(seed, NULL) <= ALLOWED, "seed %d", (int)seed);
    }
}
END_TEST

START_TEST(a_leak_among_them_is_flagged) {
    for (uint64_t seed = 0; seed < runs(); seed++) {
        ck_assert_msg(judge(seed, leaks[_i]) == FLAGGED, "seed %d", (int)seed);
    }
}
END_TEST

START_TEST(a_flag_outlasts_a_wavering_pace_but_not_one_that_has_collapsed) {
    pattern *patterns[STACKS] = {steady, steady, steady, steady};
    run run = {.steps = 400, .size = 600 / STACKS};
    meter_history heap = {.counts_bytes = true};
    ck_assert_int_eq(assess_run(run, patterns, heap, 0), ALLOWED);
    ck_assert_int_eq(assess_run(run, patterns, heap, 1100), FLAGGED);
    ck_assert_int_eq(assess_run(run, patterns, heap, 30000), ALLOWED);
    run.size = 1100 / STACKS;
    ck_assert_int_eq(assess_run(run, patterns, heap, 30000), FLAGGED);
}
END_TEST

/* Each stack has one epoch in which it fills, and the last of them ends a little before the run. */
static amount filling_in_turn(const run *run, int64_t step) {
    int64_t filled = step - (int64_t)run->seed * run->epoch;
    return (amount){run->size * (filled < 0 ? 0 : filled < run->epoch ? filled : run->epoch), 1};
}

START_TEST(reserves_that_fill_in_turn_are_not_one_that_keeps_filling) {
    pattern *patterns[STACKS] = {filling_in_turn, filling_in_turn, filling_in_turn, losses};
    run run = {.steps = 80, .epoch = 26, .size = 10000};
    meter_history reserves = {.counts_bytes = true, .never_doubles = true};
    ck_assert_int_lt(assess_run(run, patterns, reserves, 0), FLAGGED);
    patterns[3] = steady;
    ck_assert_int_eq(assess_run(run, patterns, reserves, 0), FLAGGED);
}
END_TEST

START_TEST(noise_is_never_taken_for_growth_that_lasts) {
    plan plan = plan_for_watch(&(leakloop_options){0});
    for (run run = {0}; run.seed < runs(); run.seed++) {
        series noise;
        series_init(&noise, 1);
        for (uint64_t step = 1, look = plan_next_look(&plan, 0); step <= 2000; step++) {
            series_add(&noise, batch(&run, (int64_t)step));
            drift found = step == look ? drift_of(&noise, REGROWING_SOURCE) : (drift){0};
            look = step == look ? plan_next_look(&plan, step) : look;
            if (found.kind > DRIFT_SLOWING && found.span >= plan_patience(&plan)) {
                ck_abort_msg("seed %d, step %d", (int)run.seed, (int)step);
            }
        }
    }
}
END_TEST

/* Up to eight, which stay as they are for some steps. */
static int64_t sockets(const run *run, int64_t step) {
    while (step > 0 && draw(run, 2 * step, 8) > 0) {
        step--;
    }
    return draw(run, 2 * step + 1, 9);
}

static bool flags_descriptors(run run, int64_t leaked_each_epoch) {
    static meter_history seen;
    plan plan = plan_for_watch(&(leakloop_options){0});
    seen = (meter_history){0};
    meter_history_open(&seen, &plan);
    assessment heard = {0};
    for (int64_t step = 1; step <= run.steps && heard.status != FLAGGED; step++) {
        int64_t open = sockets(&run, step) + leaked_each_epoch * (step / run.epoch);
        meter_history_add(&seen, &plan, (uint64_t)step, &(reading){.held = {open, open}},
                          (amount){0, 0});
        if (plan_next_look(&plan, (uint64_t)step - 1) == (uint64_t)step) {
            assess(&heard, &seen, &plan, (uint64_t)step, 0);
        }
    }
    return heard.status == FLAGGED;
}

START_TEST(descriptors_that_come_and_go_are_seldom_flagged_and_hide_no_leak) {
    enum { TRIES = 1000 };
    int alarms = 0, caught = 0;
    for (run run = {.steps = 600, .epoch = 40}; run.seed < TRIES; run.seed++) {
        alarms += flags_descriptors(run, 0);
        caught += flags_descriptors(run, 4);
    }
    ck_assert_int_le(alarms, TRIES / 50);
    ck_assert_int_eq(caught, TRIES);
}
END_TEST

START_TEST(the_clock_of_births_never_wraps_or_runs_back) {
    plan plan = plan_for_watch(&(leakloop_options){0});
    uint64_t before = 0;
    for (uint64_t step = 1; step < UINT64_MAX / 4; step += 1 + step / 100) {
        uint64_t time = plan_clock(&plan, step), until = plan_iteration_at(&plan, time);
        ck_assert(time >= before && time < 1 << 15);
        ck_assert(until >= step && until - step <= step / 512);
        before = time;
    }
}
END_TEST

int main(void) {
    Suite *suite = suite_create("watch_policy");
    TCase *tests = suite_add_patient_case(suite, "watch_policy");
    tcase_add_test(tests, healthy_runs_are_clean_wherever_they_end);
    add_table_test(tests, a_leak_among_them_is_flagged, leaks);
    tcase_add_test(tests, a_flag_outlasts_a_wavering_pace_but_not_one_that_has_collapsed);
    tcase_add_test(tests, reserves_that_fill_in_turn_are_not_one_that_keeps_filling);
    tcase_add_test(tests, noise_is_never_taken_for_growth_that_lasts);
    tcase_add_test(tests, descriptors_that_come_and_go_are_seldom_flagged_and_hide_no_leak);
    tcase_add_test(tests, the_clock_of_births_never_wraps_or_runs_back);
    return suite_run(suite);
}
