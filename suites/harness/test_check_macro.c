/* LEAKLOOP for Check, tried on an inner suite whose failures are the expected outcome. */
#include "loops.h"
#include "suite.h"

#include <leakloop-check.h>

static int leak_line;

START_TEST(is_healthy) {
    LEAKLOOP("first") {
        continue;
    }
    leakloop_options options = LEAKLOOP_OPTIONS(.iterations = 20);
    int count = 0;
    LEAKLOOP_WITH("second", &options) {
        count++;
    }
    ck_assert_int_eq(count, 20);
}
END_TEST

START_TEST(leaks) {
    leak_line = __LINE__ + 1;
    LEAKLOOP("100% %s") {
        hoard(malloc(24));
    }
}
END_TEST

START_TEST(breaks) {
    LEAKLOOP("breaks") {
        break;
    }
}
END_TEST

START_TEST(returns) {
    LEAKLOOP("returns") {
        return;
    }
}
END_TEST

START_TEST(fails_an_assertion) {
    LEAKLOOP("asserts") {
        ck_abort_msg("its own failure");
    }
}
END_TEST

START_TEST(exits) {
    LEAKLOOP("exits") {
        exit(EXIT_SUCCESS);
    }
}
END_TEST

static void require(bool holds, const char *what, TestResult *result) {
    if (!holds) {
        fprintf(stderr, "%s: %s\n", what, tr_msg(result));
        exit(EXIT_FAILURE);
    }
}

static void expect_failure(TestResult *result, const char *message) {
    require(tr_rtype(result) == CK_FAILURE && strstr(tr_msg(result), message), message, result);
}

/* Check cannot run a suite from inside a test, so this program makes its own checks. */
static void try_suite(enum fork_status forking) {
    Suite *suite = suite_create("inner");
    TCase *tests = suite_add_patient_case(suite, "inner");
    tcase_add_test(tests, leaks);
    tcase_add_test(tests, breaks);
    tcase_add_test(tests, returns);
    tcase_add_loop_test(tests, fails_an_assertion, 0, 2);
    tcase_add_test(tests, is_healthy);
    if (forking == CK_FORK) {
        tcase_add_test(tests, exits);
    }
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, forking);
    srunner_run(runner, "inner", "inner", CK_SILENT);
    TestResult **results = srunner_results(runner);
    expect_failure(results[0], "100% %s: leak after 1024 iterations");
    expect_failure(results[0], "heap grows by 24 B in 1 block per iteration");
    expect_failure(results[0], "test_check_macro.c:");
    require(forking == CK_FORK || tr_lno(results[0]) == leak_line, "the line", results[0]);
    expect_failure(results[1], "left before it had a verdict");
    expect_failure(results[2], "left before it had a verdict");
    expect_failure(results[3], "its own failure");
    expect_failure(results[4], "its own failure");
    require(tr_rtype(results[5]) == CK_PASS, "the healthy test", results[5]);
    if (forking == CK_FORK) {
        require(tr_rtype(results[6]) == CK_ERROR, "the test that exits", results[6]);
    }
    free(results);
    srunner_free(runner);
}

int main(void) {
    try_suite(CK_FORK);
    try_suite(CK_NOFORK);
    free_hoard();
    return EXIT_SUCCESS;
}
