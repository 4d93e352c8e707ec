/* A Check program as a user has it. Each case is run by itself, through CK_RUN_CASE. */
#include "specimen.h"

#include <leakloop-check.h>
#include <string.h>

/* In another file, as in most suites. */
Suite *endings_suite(void);

static TCase *add_case(Suite *suite, const char *name) {
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, 600);
    suite_add_tcase(suite, tests);
    return tests;
}

START_TEST(is_healthy) {
    char *copy = strdup("text");
    ck_assert_str_eq(copy, "text");
    free(copy);
}
END_TEST

START_TEST(leaks) { remember(24); }
END_TEST

START_TEST(leaks_in_one_row) {
    if (_i == 4) {
        remember(40);
    }
}
END_TEST

START_TEST(opts_out) {
    leakloop_once();
    remember(24);
}
END_TEST

START_TEST(is_seeded) { ck_assert(relies_on_its_seed()); }
END_TEST

static void choose_other_generators(void) {
    static int table[16];
    initstate(7, (char *)table, sizeof table);
    lcong48((unsigned short[]){1, 2, 3, 5, 7, 11, 13});
}

static char order[8];
static int shared_set_ups;

static void note(char step) { order[strlen(order)] = step; }
static void set_up_shared(void) { shared_set_ups++; }
static void set_up_outer(void) { note('a'); }
static void set_up_inner(void) { note('b'); }
static void tear_down_inner(void) { note('c'); }

static void tear_down_outer(void) {
    bool is_in_order = !strcmp(order, "abtc");
    memset(order, 0, sizeof order);
    puts(is_in_order ? "torn down" : "out of order");
}

START_TEST(has_fresh_fixtures) {
    ck_assert_str_eq(order, "ab");
    ck_assert_int_eq(shared_set_ups, 1);
    note('t');
}
END_TEST

static void set_up_leakily(void) { remember(56); }
static void set_up_for_one_run(void) { leakloop_once(); }
static void fail_fixture(void) { ck_abort_msg("the fixture's own failure"); }
static void say_torn_down(void) { puts("torn down"); }

START_TEST(fails) { ck_abort_msg("its own failure"); }
END_TEST

START_TEST(fails_when_repeated) {
    static int runs;
    ck_assert_msg(++runs < 3, "ran too often");
}
END_TEST

START_TEST(has_a_macro_loop) {
    LEAKLOOP("own") {
        continue;
    }
}
END_TEST

START_TEST(has_a_loop_that_leaks) {
    LEAKLOOP("own") {
        remember(24);
    }
}
END_TEST

START_TEST(has_a_plain_loop) {
    leakloop_run *run = leakloop_begin("own", NULL);
    while (leakloop_next(run)) {
    }
    ck_assert_int_eq(leakloop_end(run), LEAKLOOP_CLEAN);
}
END_TEST

START_TEST(fails_in_its_loop) {
    LEAKLOOP("own") {
        ck_abort_msg("its own failure");
    }
}
END_TEST

static void add_fixture_cases(Suite *suite) {
    TCase *tests = add_case(suite, "fixtures");
    tcase_add_unchecked_fixture(tests, set_up_shared, NULL);
    tcase_add_checked_fixture(tests, set_up_outer, tear_down_outer);
    tcase_add_checked_fixture(tests, set_up_inner, tear_down_inner);
    tcase_add_test(tests, has_fresh_fixtures);

    tests = add_case(suite, "leaky fixture");
    tcase_add_checked_fixture(tests, set_up_leakily, NULL);
    tcase_add_test(tests, is_healthy);

    tests = add_case(suite, "failing set-up");
    tcase_add_checked_fixture(tests, fail_fixture, say_torn_down);
    tcase_add_test(tests, is_healthy);

    tests = add_case(suite, "failing teardown");
    tcase_add_checked_fixture(tests, NULL, fail_fixture);
    tcase_add_test(tests, is_healthy);
}

static Suite *main_suite(void) {
    Suite *suite = suite_create("100% %s");
    TCase *tests = add_case(suite, "plain");
    tcase_add_test(tests, leaks);
    tcase_add_test(tests, opts_out);
    tcase_add_test(tests, is_healthy);
    tcase_add_loop_test(tests, leaks_in_one_row, 3, 6);

    add_fixture_cases(suite);

    tests = add_case(suite, "failures");
    tcase_add_checked_fixture(tests, NULL, say_torn_down);
    tcase_add_test(tests, fails);
    tcase_add_test(tests, fails_when_repeated);
    tcase_add_test(tests, fails_in_its_loop);
    tcase_add_test(tests, is_healthy);

    tests = add_case(suite, "seeded");
    tcase_add_unchecked_fixture(tests, choose_other_generators, NULL);
    tcase_add_test(tests, is_seeded);

    tcase_add_test(add_case(suite, "own leak"), has_a_loop_that_leaks);

    tests = add_case(suite, "own loops");
    tcase_add_test(tests, has_a_macro_loop);
    tcase_add_loop_test(tests, has_a_plain_loop, 0, 2);
    return suite;
}

static Suite *opted_out_suite(void) {
    Suite *suite = suite_create("opted out");
    TCase *tests = add_case(suite, "opted out");
    tcase_add_checked_fixture(tests, set_up_for_one_run, NULL);
    tcase_add_test(tests, leaks);
    return suite;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    setvbuf(stdout, NULL, _IONBF, 0);
    SRunner *runner = srunner_create(opted_out_suite());
    if (strcmp(mode, "only-opted-out") != 0) {
        srunner_add_suite(runner, main_suite());
        srunner_add_suite(runner, endings_suite());
    }
    leakloop_options twenty = LEAKLOOP_OPTIONS(.iterations = 20);
    leakloop_check_run_all(runner, CK_NORMAL, strcmp(mode, "twenty") ? NULL : &twenty);
    if (!strcmp(mode, "then-plainly")) {
        srunner_run_all(runner, CK_NORMAL);
    }
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
