/* The options `quick` and `patience`, and healthy loops that leave before the patience is over. */
#include "loops.h"
#include "suite.h"

#include <fcntl.h>

enum { RING = 200, SIZE = 48, LONG_PERIOD = 200, PAGE_PERIOD = 400 };

static void *ring[RING], *batch;
static unsigned seed;

static void empty_ring(void) {
    for (int k = 0; k < RING; k++) {
        free(ring[k]);
        ring[k] = NULL;
    }
    free(batch);
    batch = NULL;
    seed = 1;
}

static void renew(void **slot, size_t size) {
    free(*slot);
    *slot = malloc(size);
    keep(*slot);
}

static void is_flat(long i) { renew(&batch, i >= 0 ? SIZE : 1); }

static void starts_up_for_four(long i) { renew(&ring[i < 4 ? i : 0], SIZE); }

static void fills_a_ring(long i) { renew(&ring[i % RING], SIZE); }

static NOINLINE void jitters(long i) { renew(&batch, 1 + (size_t)(rand_r(&seed) + i) % 100000); }

static void accumulate(long i, long period) {
    renew(&ring[i % period], 4096);
    for (long k = 0; i % period == period - 1 && k < period; k++) {
        free(ring[k]);
        ring[k] = NULL;
    }
}

static void accumulates(long i) { accumulate(i, 24); }

static void caches(long i) {
    void **slot = &ring[(rand_r(&seed) + i) % 40];
    *slot = *slot ? *slot : malloc(SIZE);
}

static const struct {
    void (*body)(long iteration);
    double most_if_quick, most;
} healthy[] = {{is_flat, 4, 128},  {starts_up_for_four, 8, 128}, {fills_a_ring, 320, 320},
               {jitters, 16, 384}, {accumulates, 32, 384},       {caches, 320, 512}};

START_TEST(a_healthy_loop_goes_on_for_as_long_as_it_needs) {
    json_t *result = run_loop(healthy[_i].body, WITH(.quick = true));
    ck_assert_str_eq(string_at(result, "verdict"), "clean");
    ck_assert_double_le(number_at(result, "iterations"), healthy[_i].most_if_quick);
    empty_ring();
    result = run_loop(healthy[_i].body, NULL);
    ck_assert_str_eq(string_at(result, "verdict"), "clean");
    ck_assert_double_ge(number_at(result, "iterations"), 128);
    ck_assert_double_le(number_at(result, "iterations"), healthy[_i].most);
}
END_TEST

START_TEST(the_result_says_what_was_promised) {
    json_t *result = run_loop(is_flat, WITH(.quick = true, .horizon = 300));
    ck_assert(json_is_true(at(result, "quick")));
    ck_assert_double_eq(number_at(result, "horizon"), 1);
    ck_assert_double_eq(number_at(result, "patience"), 1500);
    assert_contains(leakloop_message(), "4 iterations (quick: it catches only growth in every");
    result = run_loop(is_flat, WITH(.quick = true, .iterations = 20));
    ck_assert(json_is_false(at(result, "quick")));
    ck_assert_double_eq(number_at(result, "iterations"), 20);
}
END_TEST

START_TEST(the_variable_overrules_the_code_both_ways) {
    static const char *const spellings[] = {"0", "1", "False", "TRUE", "no", "yes", "off", "on"};
    setenv("LEAKLOOP_QUICK", spellings[_i], 1);
    json_t *result = run_loop(is_flat, WITH(.quick = _i % 2 == 0));
    unsetenv("LEAKLOOP_QUICK");
    ck_assert_double_eq(number_at(result, "iterations"), _i % 2 ? 4 : 128);
}
END_TEST

static NOINLINE void leaks(long i) {
    hoard(malloc(i >= 0 ? SIZE : 1));
    keep(NULL);
}

static NOINLINE void creeps(long i) {
    ring[RING - 1] = realloc(ring[RING - 1], (size_t)(i + 1) * SIZE);
    keep(NULL);
}

static void (*location)(long iteration), (*cover)(long iteration);

static void leaks_under_cover(long i) {
    cover(i);
    location(i);
}

START_TEST(with_a_patience_of_eight_steady_growth_is_flagged_by_32) {
    static void (*const covers[])(long) = {is_flat, jitters, accumulates};
    cover = covers[_i % 3];
    location = _i / 3 % 2 ? creeps : leaks;
    json_t *result = run_loop(leaks_under_cover, WITH(.quick = _i >= 6, .patience = 8));
    assert_verdict(result, "leak", "steady");
    ck_assert_double_le(number_at(result, "iterations"), 32);
    assert_rate(at(result, "findings.0"), SIZE);
    ck_assert(frame_in(at(result, "findings.0.sites.0"), _i / 3 % 2 ? "creeps" : "leaks"));
}
END_TEST

static void opens(long i) { keep((void *)(i + open("/dev/null", O_RDONLY))); }

START_TEST(patience_holds_for_every_meter) {
    json_t *result = run_loop(opens, WITH(.patience = 8));
    ck_assert_double_eq(number_at(result, "iterations"), 32);
    assert_rate(about(result, "findings", "fds"), 1);
}
END_TEST

static long fills_for;

static void fills(long i) {
    if (i < fills_for) {
        leaks(i);
    }
}

START_TEST(what_fills_within_the_patience_passes) {
    static const long patiences[] = {8, 50, 3000};
    fills_for = patiences[_i / 2];
    leakloop_options options = LEAKLOOP_OPTIONS(.quick = _i % 2, .patience = (uint64_t)fills_for);
    ck_assert_str_eq(string_at(run_loop(fills, &options), "verdict"), "clean");
    fills_for *= 5;
    assert_verdict(run_loop(fills, &options), "leak", "steady");
}
END_TEST

static void gains_a_rare_page(long i) {
    accumulate(i, LONG_PERIOD);
    if (i % PAGE_PERIOD == PAGE_PERIOD - 1) {
        hoard(malloc(4096));
    }
}

START_TEST(a_page_every_few_hundred_iterations_is_no_fading_growth) {
    ck_assert_str_ne(string_at(run_loop(gains_a_rare_page, NULL), "verdict"), "clean");
}
END_TEST

static size_t capacities[64];

static void reuses_rows(long i) {
    for (size_t k = 0; k < sizeof capacities / sizeof *capacities; k++) {
        size_t length = 1;
        while (rand_r(&seed) % 16 != 0) {
            length += 4;
        }
        if (i == 0 || length > capacities[k]) {
            renew(&ring[k], capacities[k] = length);
        }
    }
}

START_TEST(buffers_whose_new_highs_get_ever_rarer_pass) {
    seed = (unsigned)_i;
    ck_assert_str_eq(string_at(run_loop(reuses_rows, NULL), "verdict"), "clean");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("quick");
    TCase *tests = add_loop_case(suite, "quick");
    tcase_add_checked_fixture(tests, empty_ring, empty_ring);
    add_table_test(tests, a_healthy_loop_goes_on_for_as_long_as_it_needs, healthy);
    tcase_add_test(tests, the_result_says_what_was_promised);
    tcase_add_loop_test(tests, the_variable_overrules_the_code_both_ways, 0, 8);
    tcase_add_loop_test(tests, with_a_patience_of_eight_steady_growth_is_flagged_by_32, 0, 12);
    tcase_add_test(tests, patience_holds_for_every_meter);
    tcase_add_loop_test(tests, what_fills_within_the_patience_passes, 0, 6);
    tcase_add_test(tests, a_page_every_few_hundred_iterations_is_no_fading_growth);
    tcase_add_loop_test(tests, buffers_whose_new_highs_get_ever_rarer_pass, 0, 4);
    return suite_run(suite);
}
