/* The rule and the cap, on series of known shape. */
#include "suite.h"
#include "verdict/cap.h"
#include "verdict/rule.h"

typedef int64_t level(int64_t i);

static int64_t period, start;

static int64_t flat(int64_t i) { return i < 0; }
static int64_t periodic(int64_t i) { return i < start ? 0 : (i - start) / period + 1; }
static int64_t sawtooth(int64_t i) { return (i + start) % period * 4096; }
static int64_t leak_under_sawtooth(int64_t i) { return sawtooth(i) + i; }
static int64_t filling(int64_t i) { return (i < period ? i : period) * 100; }
static int64_t one_off(int64_t i) { return i >= start ? 1 << 20 : 0; }
static int64_t falling(int64_t i) { return -i; }

static int64_t doubling(int64_t i) {
    int64_t capacity = 0;
    while (capacity < periodic(i)) {
        capacity = capacity ? 2 * capacity : 1;
    }
    return capacity * 8;
}

static int64_t slowing_down(int64_t i) {
    int64_t root = 0;
    while (root * root < i * 100) {
        root++;
    }
    return root;
}

static evidence samples;

static growth_kind judge(level *level, plan plan) {
    series_init(&samples.net, plan.fixed_length ? 1 : plan.stretch);
    series_init(&samples.released, samples.net.width);
    series_init(&samples.old, samples.net.width);
    for (uint64_t look = plan_next_look(&plan, 0);; look = plan_next_look(&plan, look)) {
        while (samples.net.samples < look) {
            series_add(&samples.net, (amount){level((int64_t)samples.net.samples), 0});
            series_add(&samples.released, (amount){0, 0});
        }
        growth_kind growth_kind = growth_kind_of(&samples, &plan);
        if (look == plan_length(&plan) || (!plan.fixed_length && growth_kind != GROWTH_UNDECIDED)) {
            return growth_kind;
        }
    }
}

static const plan adaptive = {.stretch = 1};

static bool is_clean(growth_kind growth_kind) {
    return growth_kind == GROWTH_FLAT || growth_kind == GROWTH_BOUNDED;
}

START_TEST(nothing_retained_leaves_at_the_first_look) {
    ck_assert_int_eq(judge(flat, adaptive), GROWTH_FLAT);
    ck_assert_uint_eq(samples.net.samples, 128);
}
END_TEST

START_TEST(every_one_byte_leak_inside_the_horizon_is_caught) {
    for (period = 1; period <= 100; period++) {
        for (start = 0; start <= 100; start += 4) {
            ck_assert_msg(judge(periodic, adaptive) == GROWTH_STEADY, "period %ld from %ld",
                          (long)period, (long)start);
        }
    }
}
END_TEST

START_TEST(every_doubling_container_inside_the_horizon_is_caught) {
    for (period = 1; period <= 100; period += 3) {
        for (start = 0; start <= 100; start += 10) {
            ck_assert_msg(judge(doubling, adaptive) == GROWTH_STAIR, "period %ld from %ld",
                          (long)period, (long)start);
        }
    }
}
END_TEST

START_TEST(every_sawtooth_passes_and_hides_no_leak) {
    for (period = 2; period <= 100; period++) {
        for (start = 0; start < period; start += 13) {
            ck_assert_msg(is_clean(judge(sawtooth, adaptive)), "period %ld", (long)period);
            ck_assert_msg(judge(leak_under_sawtooth, adaptive) == GROWTH_STEADY, "period %ld",
                          (long)period);
        }
    }
}
END_TEST

START_TEST(bounded_growth_passes) {
    for (period = 1; period <= 500; period++) {
        ck_assert_msg(is_clean(judge(filling, adaptive)), "fills by %ld", (long)period);
    }
    for (start = 0; start < 300; start++) {
        ck_assert_msg(is_clean(judge(one_off, adaptive)), "at %ld", (long)start);
    }
    ck_assert(is_clean(judge(falling, adaptive)));
}
END_TEST

START_TEST(growth_that_slows_but_never_stops_is_not_called_clean) {
    ck_assert(!is_clean(judge(slowing_down, adaptive)));
}
END_TEST

START_TEST(a_wider_horizon_sees_further_both_ways) {
    plan wide = {.stretch = 10};
    period = 1000;
    start = 900;
    ck_assert(is_clean(judge(periodic, adaptive)));
    ck_assert_int_eq(judge(periodic, wide), GROWTH_STEADY);
    period = 5000;
    ck_assert_int_eq(judge(filling, adaptive), GROWTH_STEADY);
    ck_assert(is_clean(judge(filling, wide)));
    ck_assert_uint_eq(plan_horizon(&wide, samples.net.samples), 1000);
}
END_TEST

START_TEST(any_fixed_length_flags_growth_that_is_still_steady) {
    for (uint64_t length = 16; length < 100000; length += 1 + length / 16) {
        plan fixed = {.stretch = 1, .fixed_length = length};
        period = 1;
        start = 0;
        ck_assert_msg(judge(periodic, fixed) == GROWTH_STEADY, "length %lu", (unsigned long)length);
        ck_assert_uint_eq(samples.net.samples, length);
        ck_assert_double_eq_tol(fitted_growth(&samples.net, FIELD_SIZE), 1, 1e-6);
        start = (int64_t)length / 2;
        ck_assert_msg(length < 32 || judge(periodic, fixed) == GROWTH_STEADY, "late, length %lu",
                      (unsigned long)length);
        ck_assert_msg(is_clean(judge(one_off, fixed)), "one-off, length %lu",
                      (unsigned long)length);
        period = (int64_t)length / 4;
        ck_assert_msg(is_clean(judge(filling, fixed)), "filling, length %lu",
                      (unsigned long)length);
    }
}
END_TEST

static bool is_on_device;

static uint64_t iterations_to_cap(level *level, int64_t cap) {
    climb climb = {0};
    for (uint64_t i = 0; i < 1000; i++) {
        climb_add(&climb, level((int64_t)i));
        if (climb_reaches(&climb, cap, is_on_device)) {
            return i + 1;
        }
    }
    return 0;
}

START_TEST(the_cap_takes_only_sustained_growth) {
    period = 1;
    start = 0;
    ck_assert_uint_eq(iterations_to_cap(periodic, 50), 51);
    ck_assert_uint_eq(iterations_to_cap(periodic, 0), 0);
    start = 7;
    ck_assert_uint_eq(iterations_to_cap(one_off, 50), 0);
    period = 10;
    ck_assert_uint_eq(iterations_to_cap(sawtooth, 10L * 4096), 0);
}
END_TEST

static unsigned seed;

static int64_t batch(int64_t i) { return 1000 + rand_r(&seed) % 9000 + (i < 0); }
static int64_t padded_batch(int64_t i) { return batch(i) / 1000 * 1000; }
static int64_t leak_under_batches(int64_t i) { return batch(i) + 100 * i; }

START_TEST(batches_that_are_larger_than_the_cap_of_a_device_do_not_reach_it) {
    is_on_device = true;
    int reached = 0;
    for (unsigned run = 0; run < 2000; run++) {
        seed = run;
        reached += iterations_to_cap(_i ? padded_batch : batch, 1000) > 0;
    }
    ck_assert_int_le(reached, 1);
}
END_TEST

START_TEST(a_floor_that_rises_beneath_them_does) {
    is_on_device = true;
    for (unsigned run = 0; run < 200; run++) {
        seed = run;
        ck_assert_msg(iterations_to_cap(leak_under_batches, 1000) > 0, "run %u", run);
    }
}
END_TEST

static int64_t leak_after_a_spike(int64_t i) { return i == 1 ? 1000 : i; }

START_TEST(on_the_host_a_dip_puts_the_cap_off_by_no_more_than_itself) {
    ck_assert_uint_le(iterations_to_cap(leak_after_a_spike, 50), 105);
    ck_assert_uint_gt(iterations_to_cap(leak_after_a_spike, 50), 0);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("verdict");
    TCase *tests = suite_add_patient_case(suite, "rule");
    tcase_add_test(tests, nothing_retained_leaves_at_the_first_look);
    tcase_add_test(tests, every_one_byte_leak_inside_the_horizon_is_caught);
    tcase_add_test(tests, every_doubling_container_inside_the_horizon_is_caught);
    tcase_add_test(tests, every_sawtooth_passes_and_hides_no_leak);
    tcase_add_test(tests, bounded_growth_passes);
    tcase_add_test(tests, growth_that_slows_but_never_stops_is_not_called_clean);
    tcase_add_test(tests, a_wider_horizon_sees_further_both_ways);
    tcase_add_test(tests, any_fixed_length_flags_growth_that_is_still_steady);
    tcase_add_test(tests, the_cap_takes_only_sustained_growth);
    tcase_add_loop_test(tests, batches_that_are_larger_than_the_cap_of_a_device_do_not_reach_it, 0,
                        2);
    tcase_add_test(tests, a_floor_that_rises_beneath_them_does);
    tcase_add_test(tests, on_the_host_a_dip_puts_the_cap_off_by_no_more_than_itself);
    return suite_run(suite);
}
