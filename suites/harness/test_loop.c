/* The loop API: options, result files, and every way of misusing it. */
#include "loops.h"
#include "suite.h"

#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long calls;

static void healthy(long i) {
    void *block = malloc(100);
    keep(block);
    free(block);
    calls = i + 1;
}

static void leaking(long i) {
    hoard(malloc(64));
    calls = i + 1;
}

static void fills_a_thousand(long i) {
    if (i < 1000) {
        hoard(malloc(64));
    }
    calls = i + 1;
}

static void churns(long i) {
    enum { SIZE = 100000 };
    void *block = malloc(SIZE);
    keep(memset(block, (int)i, SIZE));
    free(block);
}

START_TEST(blocks_that_a_checker_keeps_back_get_no_remark) {
    json_t *result = run_loop(churns, WITH(.iterations = 512));
    assert_verdict(result, "clean", "flat");
    ck_assert_uint_eq(json_array_size(at(result, "remarks")), 0);
}
END_TEST

START_TEST(a_clean_result_has_the_fields_of_the_contract) {
    json_t *result = run_loop(healthy, WITH(.labels = "rank=0"));
    assert_verdict(result, "clean", "flat");
    ck_assert_double_eq(number_at(result, "format"), 1);
    ck_assert_str_eq(string_at(result, "name"), tcase_name());
    ck_assert_str_eq(string_at(result, "labels.rank"), "0");
    ck_assert_uint_gt(strlen(string_at(result, "run")), 0);
    ck_assert_double_eq(number_at(result, "iterations"), 128);
    ck_assert_int_eq(calls, 128);
    ck_assert_double_eq(number_at(result, "horizon"), 100);
    ck_assert(json_is_array(at(result, "findings")) && !at(result, "findings.0"));
    ck_assert_double_eq(number_at(about(result, "meters", "heap"), "peak"), 100);
    ck_assert_double_gt(number_at(about(result, "meters", "rss"), "final"), 0);
    ck_assert(json_is_false(at(about(result, "meters", "rss"), "judged")));
}
END_TEST

START_TEST(a_fixed_length_is_run_exactly_and_still_names_the_line) {
    static const uint64_t lengths[] = {16, 17, 100, 1000};
    json_t *result = run_loop(leaking, WITH(.iterations = lengths[_i]));
    assert_verdict(result, "leak", "steady");
    ck_assert_int_eq(calls, (long)lengths[_i]);
    ck_assert_double_eq(number_at(result, "iterations"), (double)lengths[_i]);
    assert_rate(at(result, "findings.0"), 64);
    ck_assert_ptr_nonnull(frame_in(at(result, "findings.0.sites.0"), "leaking"));
    assert_verdict(run_loop(healthy, WITH(.iterations = lengths[_i])), "clean", "flat");
}
END_TEST

START_TEST(a_variable_beats_code) {
    setenv("LEAKLOOP_ITERATIONS", "20", 1);
    setenv("LEAKLOOP_LABELS", "lane=env", 1);
    json_t *result = run_loop(healthy, WITH(.iterations = 30, .labels = "lane=code,device=cpu"));
    unsetenv("LEAKLOOP_ITERATIONS");
    unsetenv("LEAKLOOP_LABELS");
    ck_assert_int_eq(calls, 20);
    ck_assert_str_eq(string_at(result, "labels.lane"), "env");
    ck_assert_str_eq(string_at(result, "labels.device"), "cpu");
}
END_TEST

START_TEST(warm_up_is_run_but_not_judged) {
    json_t *result = run_loop(fills_a_thousand, WITH(.warmup = 1000));
    assert_verdict(result, "clean", "flat");
    ck_assert_int_eq(calls, 1128);
    ck_assert_double_eq(number_at(result, "iterations"), 128);
    ck_assert_double_eq(number_at(result, "warmup"), 1000);
    assert_verdict(run_loop(leaking, WITH(.warmup = 1000)), "leak", "steady");
}
END_TEST

static void leaks_rarely(long i) {
    if (i % 300 == 299) {
        hoard(malloc(900));
    }
}

START_TEST(a_wider_horizon_catches_a_rarer_leak) {
    assert_verdict(run_loop(leaks_rarely, NULL), "clean", "flat");
    json_t *result = run_loop(leaks_rarely, WITH(.horizon = 300));
    assert_verdict(result, "leak", "steady");
    ck_assert_double_eq(number_at(result, "horizon"), 300);
    assert_rate(at(result, "findings.0"), 3);
}
END_TEST

START_TEST(growth_passes_up_to_the_allowance) {
    assert_verdict(run_loop(leaking, WITH(.allowed_growth = 64)), "clean", "allowed");
    assert_verdict(run_loop(leaking, WITH(.allowed_growth = 63)), "leak", "steady");
}
END_TEST

START_TEST(the_cap_ends_a_loop_early_with_its_line) {
    json_t *result = run_loop(leaking, WITH(.cap = 64L * 20));
    assert_verdict(result, "leak", "cap");
    ck_assert_int_eq(calls, 21);
    assert_rate(at(result, "findings.0"), 64);
    ck_assert_ptr_nonnull(frame_in(at(result, "findings.0.sites.0"), "leaking"));
    assert_verdict(run_loop(leaking, WITH(.cap = 64L * 20, .warmup = 100000)), "leak", "cap");
}
END_TEST

static void sleeps(long i) {
    (void)i;
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
}

START_TEST(an_expected_leak_passes_until_it_is_fixed) {
    leakloop_run *run = leakloop_begin("known", WITH(.expect_leak = true));
    while (leakloop_next(run)) {
        leaking(0);
    }
    ck_assert_int_eq(leakloop_end(run), LEAKLOOP_CLEAN);
    json_t *result = at(take_results(), "0");
    assert_verdict(result, "leak", "steady");
    ck_assert(json_is_true(at(result, "expect_leak")));
    assert_verdict(run_loop(healthy, WITH(.expect_leak = true)), "error", "no_longer_leaks");
}
END_TEST

START_TEST(a_time_limit_is_inconclusive) {
    assert_verdict(run_loop(sleeps, WITH(.time_limit = 0.01)), "inconclusive", "time_limit");
    assert_verdict(run_loop(healthy, WITH(.time_limit = 1e6)), "clean", "flat");
}
END_TEST

static void collect(void *count) {
    free_hoard();
    ++*(long *)count;
}

__attribute__((visibility("default"))) void exported_settle(void *context);
void exported_settle(void *context) {
    (void)context;
    free_hoard();
}

START_TEST(settle_runs_before_each_sample) {
    long settled = 0;
    assert_verdict(run_loop(leaking, WITH(.settle = collect, .settle_context = &settled)), "clean",
                   "flat");
    ck_assert_int_eq(settled, calls + 1);
    setenv("LEAKLOOP_SETTLE", "exported_settle", 1);
    json_t *result = run_loop(leaking, NULL);
    unsetenv("LEAKLOOP_SETTLE");
    assert_verdict(result, "clean", "flat");
}
END_TEST

START_TEST(callers_from_older_and_newer_headers_work) {
    struct {
        size_t size;
        uint64_t iterations, beyond_its_size;
    } older = {2 * sizeof(size_t), 20, UINT64_MAX};
    assert_verdict(run_loop(healthy, (const leakloop_options *)&older), "clean", "flat");
    ck_assert_int_eq(calls, 20);
    struct {
        leakloop_options known;
        uint64_t added;
    } newer = {{.size = sizeof newer}, 0};
    assert_verdict(run_loop(healthy, &newer.known), "clean", "flat");
    newer.added = 1;
    assert_verdict(run_loop(healthy, &newer.known), "error", "bad_option");
}
END_TEST

static const struct {
    const char *variable, *value;
    leakloop_options options;
    const char *cause;
} bad_options[] = {
    {"LEAKLOOP_ITERATIONS", "15", LEAKLOOP_OPTIONS(), "LEAKLOOP_ITERATIONS is '15'"},
    {"LEAKLOOP_QUICK", "maybe", LEAKLOOP_OPTIONS(), "LEAKLOOP_QUICK is 'maybe'"},
    {"LEAKLOOP_PATIENCE", "0", LEAKLOOP_OPTIONS(), "LEAKLOOP_PATIENCE is '0'"},
    {"LEAKLOOP_CAP", "lots", LEAKLOOP_OPTIONS(), "LEAKLOOP_CAP is 'lots'"},
    {"LEAKLOOP_SETTLE", "nowhere", LEAKLOOP_OPTIONS(), "'nowhere', but the program exports no"},
    {"LEAKLOOP_RUN", "../up", LEAKLOOP_OPTIONS(), "LEAKLOOP_RUN must be"},
    {"LEAKLOOP_SUPPRESSIONS", "/no/such", LEAKLOOP_OPTIONS(), "'/no/such': No such file"},
    {"UNUSED", "", LEAKLOOP_OPTIONS(.iterations = 3), "options.iterations is 3"},
    {"UNUSED", "", LEAKLOOP_OPTIONS(.allowed_growth = NAN), "options.allowed_growth"},
    {"UNUSED", "", LEAKLOOP_OPTIONS(.time_limit = -1), "options.time_limit"},
    {"UNUSED", "", {.iterations = 100}, "`size` field"},
};

START_TEST(a_bad_option_runs_nothing_and_is_named) {
    calls = 0;
    setenv(bad_options[_i].variable, bad_options[_i].value, 1);
    json_t *result = run_loop(healthy, &bad_options[_i].options);
    unsetenv(bad_options[_i].variable);
    assert_verdict(result, "error", "bad_option");
    assert_contains(leakloop_message(), bad_options[_i].cause);
    ck_assert_int_eq(calls, 0);
}
END_TEST

static leakloop_verdict run_named(const char *name) {
    leakloop_run *run = leakloop_begin(name, NULL);
    while (leakloop_next(run)) {
    }
    return leakloop_end(run);
}

START_TEST(leaving_out_every_meter_is_an_error) {
    setenv("LEAKLOOP_SKIP_METERS", "heap,mmap,fds,threads", 1);
    ck_assert_int_eq(run_named("unmetered"), LEAKLOOP_ERROR);
    unsetenv("LEAKLOOP_SKIP_METERS");
}
END_TEST

START_TEST(an_unwritable_folder_is_an_error) {
    char folder[256];
    snprintf(folder, sizeof folder, "%s/below", write_scratch_file("file", ""));
    setenv("LEAKLOOP_RESULTS", folder, 1);
    ck_assert_int_eq(run_named("nowhere"), LEAKLOOP_ERROR);
    assert_contains(leakloop_message(), folder);
    assert_contains(leakloop_message(), "Not a directory");
}
END_TEST

START_TEST(a_folder_that_vanishes_is_an_error) {
    leakloop_run *run = leakloop_begin("vanishes", NULL);
    while (leakloop_next(run)) {
    }
    assert_verdict(at(take_results(), "0"), "error", "unfinished");
    ck_assert_int_eq(rmdir(results_folder()), 0);
    ck_assert_int_eq(leakloop_end(run), LEAKLOOP_ERROR);
    assert_contains(leakloop_message(), "cannot be written");
}
END_TEST

START_TEST(any_name_keeps_its_own_result) {
    static char long_name[5000];
    memset(long_name, 'n', sizeof long_name - 1);
    const char *const names[] = {"../a/b",           "a_b", "a/b", "a/b",
                                 "\"'\\%s\n\033[2J", "é☃",  ".",   long_name};
    enum { NAMES = sizeof names / sizeof *names };
    for (size_t i = 0; i < NAMES; i++) {
        ck_assert_int_eq(run_named(names[i]), LEAKLOOP_CLEAN);
        ck_assert(!strstr(leakloop_message(), "%s\n") && !strchr(leakloop_message(), '\033'));
    }
    ck_assert_int_eq(run_named("bad\xff"), LEAKLOOP_CLEAN);
    json_t *results = take_results();
    ck_assert_uint_eq(json_array_size(results), NAMES + 1);
    for (size_t i = 0; i < NAMES; i++) {
        ck_assert(strcmp(string_at(json_array_get(results, i), "name"), names[i]) == 0);
    }
    ck_assert_str_eq(string_at(json_array_get(results, NAMES), "name"), "bad\\xff");
    ck_assert_int_eq(run_named(NULL), LEAKLOOP_ERROR);
    ck_assert_int_eq(run_named(""), LEAKLOOP_ERROR);
}
END_TEST

START_TEST(a_nested_loop_is_an_error_and_spares_the_outer) {
    leakloop_verdict inner = LEAKLOOP_CLEAN;
    leakloop_run *outer = leakloop_begin("outer", NULL);
    for (long i = 0; leakloop_next(outer); i++) {
        leaking(i);
        inner = i == 200 ? run_named("inner") : inner;
    }
    ck_assert_int_eq(leakloop_end(outer), LEAKLOOP_LEAK);
    ck_assert_int_eq(inner, LEAKLOOP_ERROR);
    json_t *results = take_results();
    assert_rate(at(results, "0.findings.0.sites.0"), 64);
    assert_verdict(at(results, "1"), "error", "nested");
    assert_contains(string_at(results, "1.message"), "'outer'");
}
END_TEST

START_TEST(a_loop_that_a_jump_has_left_is_an_error_and_spares_the_next) {
    static jmp_buf runner;
    static leakloop_run *left;
    if (!setjmp(runner)) {
        left = leakloop_begin("left", NULL);
        ck_assert(leakloop_next(left));
        longjmp(runner, 1);
    }
    ck_assert_int_eq(run_named("next"), LEAKLOOP_CLEAN);
    ck_assert(!leakloop_next(left));
    ck_assert_int_eq(leakloop_end(left), LEAKLOOP_ERROR);
    assert_contains(leakloop_message(), "left before it had a verdict");
    assert_verdict(at(take_results(), "0"), "error", "left_early");
}
END_TEST

START_TEST(jumps_in_earlier_iterations_do_not_excuse_a_nested_loop) {
    static jmp_buf within;
    static leakloop_verdict inner;
    static int i;
    leakloop_run *outer = leakloop_begin("outer", NULL);
    for (i = 0; leakloop_next(outer); i++) {
        inner = i == 5 ? run_named("inner") : inner;
        if (!setjmp(within)) {
            longjmp(within, 1);
        }
    }
    ck_assert_int_eq(leakloop_end(outer), LEAKLOOP_CLEAN);
    ck_assert_int_eq(inner, LEAKLOOP_ERROR);
}
END_TEST

START_TEST(leaving_early_is_an_error_and_spares_the_next_loop) {
    leakloop_run *run = leakloop_begin("left", NULL);
    for (int i = 0; i < _i * 128 && leakloop_next(run); i++) {
    }
    ck_assert_int_eq(leakloop_end(run), LEAKLOOP_ERROR);
    assert_verdict(at(take_results(), "0"), "error", "left_early");
    assert_verdict(run_loop(healthy, NULL), "clean", "flat");
    ck_assert(!leakloop_next(NULL));
    ck_assert_int_eq(leakloop_end(NULL), LEAKLOOP_ERROR);
}
END_TEST

START_TEST(a_forked_child_leaves_the_loop_to_its_parent) {
    int status = -1;
    leakloop_run *run = leakloop_begin("parent", NULL);
    for (long i = 0; leakloop_next(run); i++) {
        leaking(i);
        pid_t child = i == 200 ? fork() : -1;
        if (child == 0) {
            bool is_over = !leakloop_next(run) && leakloop_end(run) == LEAKLOOP_ERROR;
            _exit(!(is_over && strstr(leakloop_message(), "forked") &&
                    run_named("child") == LEAKLOOP_CLEAN));
        } else if (child > 0) {
            waitpid(child, &status, 0);
        }
    }
    ck_assert_int_eq(leakloop_end(run), LEAKLOOP_LEAK);
    ck_assert_int_eq(status, 0);
    json_t *results = take_results();
    ck_assert_uint_eq(json_array_size(results), 2);
    assert_verdict(at(results, "0"), "leak", "steady");
    ck_assert_str_eq(string_at(results, "1.run"), string_at(results, "0.run"));
}
END_TEST

START_TEST(errno_is_the_programs_own) {
    long changed = 0;
    errno = EDOM;
    leakloop_run *run = leakloop_begin("errno", NULL);
    while (leakloop_next(run)) {
        changed += errno != EDOM;
        leaking(0);
        errno = EDOM;
    }
    leakloop_end(run);
    ck_assert_int_eq(changed + (errno != EDOM), 0);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("loop");
    TCase *tests = add_loop_case(suite, "options");
    tcase_add_test(tests, a_clean_result_has_the_fields_of_the_contract);
    tcase_add_test(tests, blocks_that_a_checker_keeps_back_get_no_remark);
    tcase_add_loop_test(tests, a_fixed_length_is_run_exactly_and_still_names_the_line, 0, 4);
    tcase_add_test(tests, a_variable_beats_code);
    tcase_add_test(tests, warm_up_is_run_but_not_judged);
    tcase_add_test(tests, a_wider_horizon_catches_a_rarer_leak);
    tcase_add_test(tests, growth_passes_up_to_the_allowance);
    tcase_add_test(tests, the_cap_ends_a_loop_early_with_its_line);
    tcase_add_test(tests, an_expected_leak_passes_until_it_is_fixed);
    tcase_add_test(tests, a_time_limit_is_inconclusive);
    tcase_add_test(tests, settle_runs_before_each_sample);
    tcase_add_test(tests, callers_from_older_and_newer_headers_work);
    tests = add_loop_case(suite, "misuse");
    add_table_test(tests, a_bad_option_runs_nothing_and_is_named, bad_options);
    tcase_add_test(tests, leaving_out_every_meter_is_an_error);
    tcase_add_test(tests, an_unwritable_folder_is_an_error);
    tcase_add_test(tests, a_folder_that_vanishes_is_an_error);
    tcase_add_test(tests, any_name_keeps_its_own_result);
    tcase_add_test(tests, a_nested_loop_is_an_error_and_spares_the_outer);
    tcase_add_test(tests, a_loop_that_a_jump_has_left_is_an_error_and_spares_the_next);
    tcase_add_test(tests, jumps_in_earlier_iterations_do_not_excuse_a_nested_loop);
    tcase_add_loop_test(tests, leaving_early_is_an_error_and_spares_the_next_loop, 0, 2);
    tcase_add_test(tests, a_forked_child_leaves_the_loop_to_its_parent);
    tcase_add_test(tests, errno_is_the_programs_own);
    return suite_run(suite);
}
