/* A loop that ends without a verdict keeps its evidence. */
#include "loops.h"
#include "suite.h"

#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 300 };

static NOINLINE void leaks(void) {
    hoard(malloc(SIZE));
    keep(NULL);
}

static NOINLINE void renews_a_batch(void) {
    static void *batch;
    free(batch);
    batch = malloc(100000);
}

static bool is_leaking;

static void step(long i) {
    if (i == 0) {
        hoard(malloc(1 << 20));
    }
    renews_a_batch();
    if (is_leaking) {
        leaks();
    }
}

/* It uses up a third of the time limit, and later the rest. */
static void dawdles(long i) {
    step(i);
    sleep(i == 8 ? 2 : i == 30 ? 4 : 0);
}

static void assert_only_suspect(json_t *result) {
    ck_assert_uint_eq(json_array_size(at(result, "findings")), 0);
    ck_assert_uint_eq(json_array_size(at(result, "suspects")), 1);
    assert_rate(about(result, "suspects", "heap"), SIZE);
    assert_contains(string_at(result, "message"), "suspect: ");
    assert_contains(string_at(result, "message"), "heap grows by 300 B");
}

START_TEST(a_time_limit_names_what_grew_and_what_would_settle_it) {
    is_leaking = true;
    json_t *result = run_loop(dawdles, WITH(.time_limit = 6));
    assert_verdict(result, "inconclusive", "time_limit");
    assert_only_suspect(result);
    ck_assert_uint_eq(json_array_size(at(result, "suspects.0.sites")), 1);
    ck_assert_str_eq(string_at(result, "suspects.0.sites.0.stack.0.function"), "leaks");
    assert_contains(leakloop_message(), "at least 1024 iterations");
    assert_contains(leakloop_message(), "Raise time_limit, or set patience");
}
END_TEST

static json_t *leave_after(long iterations, bool dies) {
    pid_t child = fork();
    if (child == 0) {
        leakloop_run *run = leakloop_begin("left", NULL);
        for (long i = 0; leakloop_next(run) && i < iterations; i++) {
            step(i);
        }
        _exit(dies ? 0 : (int)leakloop_end(run));
    }
    waitpid(child, NULL, 0);
    return at(take_results(), "0");
}

START_TEST(a_process_that_dies_has_said_how_far_it_got) {
    is_leaking = true;
    json_t *result = leave_after(100, true);
    assert_verdict(result, "error", "unfinished");
    assert_only_suspect(result);
    ck_assert_double_ge(number_at(result, "iterations"), 64);
    ck_assert_uint_ge(json_array_size(at(about(result, "meters", "heap"), "samples")), 64);
}
END_TEST

START_TEST(a_loop_that_is_left_names_the_line_once_it_has_stacks) {
    is_leaking = true;
    json_t *result = leave_after(200, false);
    assert_verdict(result, "error", "left_early");
    assert_only_suspect(result);
    ck_assert_ptr_nonnull(frame_in(at(result, "suspects.0.sites.0"), "leaks"));
}
END_TEST

START_TEST(start_up_and_a_live_batch_are_no_suspects) {
    static const long lengths[] = {1, 3, 5, 20, 100};
    is_leaking = false;
    ck_assert_uint_eq(json_array_size(at(leave_after(lengths[_i], false), "suspects")), 0);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("suspects");
    TCase *tests = add_loop_case(suite, "suspects");
    tcase_add_test(tests, a_time_limit_names_what_grew_and_what_would_settle_it);
    tcase_add_test(tests, a_process_that_dies_has_said_how_far_it_got);
    tcase_add_test(tests, a_loop_that_is_left_names_the_line_once_it_has_stacks);
    tcase_add_loop_test(tests, start_up_and_a_live_batch_are_no_suspects, 0, 5);
    return suite_run(suite);
}
