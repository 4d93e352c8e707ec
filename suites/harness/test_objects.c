/* The meters that count objects: descriptors, threads and gauges. */
#include "loops.h"
#include "suite.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <threads.h>
#include <unistd.h>

static long opens_per_iteration, failed_opens;

static void leaks_descriptors(long i) {
    for (long k = 0; k < opens_per_iteration; k++) {
        failed_opens += open("/dev/null", O_RDONLY) < 0;
    }
    if (i % 2) {
        failed_opens += socket(AF_UNIX, SOCK_STREAM, 0) < 0;
    }
}

START_TEST(leaked_descriptors_are_named) {
    opens_per_iteration = 1;
    ck_assert_int_ge(open("/dev/zero", O_RDONLY), 0);
    json_t *finding = about(run_loop(leaks_descriptors, WITH(.iterations = 64)), "findings", "fds");
    ck_assert_str_eq(string_at(finding, "unit"), "objects");
    assert_rate(finding, 1.5);
    ck_assert_uint_eq(json_array_size(at(finding, "targets")), 2);
    ck_assert_str_eq(string_at(finding, "targets.0.target"), "/dev/null");
    ck_assert_double_eq(number_at(finding, "targets.0.count"), 64);
    ck_assert_str_eq(string_at(finding, "targets.1.target"), "socket");
}
END_TEST

START_TEST(descriptors_are_flagged_before_they_run_out) {
    static const long rates[] = {1, 20, 1000};
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = 200;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    opens_per_iteration = rates[_i];
    leakloop_run *run = leakloop_begin("fds", NULL);
    for (long i = 0; leakloop_next(run); i++) {
        leaks_descriptors(i);
    }
    leakloop_verdict verdict = leakloop_end(run);
    for (int fd = 100; fd < 200; fd++) {
        close(fd);
    }
    ck_assert_int_eq(verdict, LEAKLOOP_LEAK);
    assert_verdict(at(take_results(), "0"), "leak", "cap");
    /* Nothing can stop an iteration that wants more than the limit by itself. */
    ck_assert(failed_opens == 0 || rates[_i] > 200);
}
END_TEST

static void leaks_heap(long i) {
    (void)i;
    hoard(malloc(8));
}

START_TEST(the_descriptors_of_blame_are_not_the_programs) {
    const char *path = write_scratch_file("s", "leak:nothing_here");
    json_t *result = run_loop(leaks_heap, WITH(.suppressions = path));
    ck_assert_double_eq(number_at(about(result, "meters", "fds"), "peak"), 0);
}
END_TEST

START_TEST(a_skipped_meter_is_listed_as_not_measured) {
    opens_per_iteration = 1;
    setenv("LEAKLOOP_SKIP_METERS", "threads,fds,gauge:elsewhere", 1);
    json_t *result = run_loop(leaks_descriptors, WITH(.iterations = 64));
    assert_verdict(result, "clean", "flat");
    assert_contains(string_at(about(result, "not_measured", "fds"), "why"), "LEAKLOOP_SKIP_METERS");
    ck_assert_ptr_nonnull(about(result, "meters", "heap"));
    setenv("LEAKLOOP_SKIP_METERS", "threads,fd", 1);
    result = run_loop(leaks_descriptors, NULL);
    unsetenv("LEAKLOOP_SKIP_METERS");
    assert_verdict(result, "error", "bad_option");
    assert_contains(string_at(result, "message"), "'fd'");
}
END_TEST

enum { THREADS = 40 };
static pthread_t threads[THREADS];
static sem_t go_home, went_home;

static void *ends_at_once(void *unused) { return unused; }

static void *waits(void *unused) {
    sem_wait(&go_home);
    sem_post(&went_home);
    return unused;
}

static NOINLINE void never_joins(long i) {
    pthread_create(&threads[i], NULL, ends_at_once, NULL);
    keep(NULL);
}

static NOINLINE void detaches_a_waiter(long i) {
    pthread_create(&threads[i], NULL, waits, NULL);
    pthread_detach(threads[i]);
}

START_TEST(threads_left_running_or_unjoined_are_named) {
    sem_init(&go_home, 0, 0);
    sem_init(&went_home, 0, 0);
    json_t *result = run_loop(_i ? detaches_a_waiter : never_joins, WITH(.iterations = THREADS));
    for (int i = 0; i < THREADS; i++) {
        ck_assert_int_eq(
            _i ? sem_post(&go_home) || sem_wait(&went_home) : pthread_join(threads[i], NULL), 0);
    }
    json_t *finding = about(result, "findings", "threads");
    ck_assert_str_eq(string_at(finding, "unit"), "objects");
    assert_rate(finding, 1);
    ck_assert_ptr_nonnull(
        frame_in(at(finding, "sites.0"), _i ? "detaches_a_waiter" : "never_joins"));
}
END_TEST

static void *exits(void *unused) { pthread_exit(unused); }

static void ends_every_way(long i) {
    (void)i;
    pthread_create(&threads[0], NULL, ends_at_once, NULL);
    pthread_create(&threads[1], NULL, exits, NULL);
    pthread_join(threads[0], NULL);
    while (pthread_tryjoin_np(threads[1], NULL) != 0) {
        sched_yield();
    }
}

static void *idles(void *unused) {
    pause();
    return unused;
}

static bool starts_idler(size_t stack_size) {
    pthread_attr_t attributes;
    pthread_t idler;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    int error = pthread_create(&idler, &attributes, idles, NULL);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

static const size_t USUAL_STACK = 1 << 20, IMPOSSIBLE_STACK = 1UL << 47;

static void is_refused_once(long i) {
    if (i == 0) {
        starts_idler(USUAL_STACK);
        starts_idler(IMPOSSIBLE_STACK);
    }
}

static void keeps_being_refused(long i) { starts_idler(i < 2 ? USUAL_STACK : IMPOSSIBLE_STACK); }

START_TEST(only_refusals_that_go_on_mean_that_threads_have_run_out) {
    assert_verdict(run_loop(is_refused_once, NULL), "clean", "flat");
    assert_verdict(run_loop(keeps_being_refused, NULL), "leak", "cap");
}
END_TEST

START_TEST(joined_threads_balance) {
    json_t *result = run_loop(ends_every_way, NULL);
    ck_assert_str_eq(string_at(result, "verdict"), "clean");
    ck_assert_double_eq(number_at(about(result, "meters", "threads"), "peak"), 0);
}
END_TEST

static int returns_seven(void *unused) { return unused ? 0 : 7; }

static void joins_one_c11_thread_of_two(long i) {
    thrd_t joined;
    int outcome = 0;
    thrd_create(&threads[i], returns_seven, NULL);
    thrd_create(&joined, returns_seven, NULL);
    if (thrd_join(joined, &outcome) != thrd_success || outcome != 7) {
        abort();
    }
}

START_TEST(c11_threads_count) {
    json_t *result = run_loop(joins_one_c11_thread_of_two, WITH(.iterations = THREADS));
    for (int i = 0; i < THREADS; i++) {
        thrd_join(threads[i], NULL);
    }
    assert_rate(about(result, "findings", "threads"), 1);
}
END_TEST

static int64_t in_use = 1000000;
static long available_until = 1000000, iteration;

static bool read_pool(void *context, int64_t *value) {
    *value = *(int64_t *)context;
    return iteration < available_until;
}

static void takes_from_pool(long i) {
    iteration = i;
    in_use += 48;
}

#define POOL(...)                                                                                  \
    (&(leakloop_gauge)LEAKLOOP_GAUGE(.read = read_pool, .context = &in_use, __VA_ARGS__))

START_TEST(a_gauge_is_judged_like_any_meter) {
    ck_assert_ptr_null(leakloop_gauge_add(POOL(.name = "reserved", .shown_only = true)));
    ck_assert_ptr_null(leakloop_gauge_add(POOL(.name = "pool \"a\"")));
    json_t *result = run_loop(takes_from_pool, NULL);
    ck_assert_uint_eq(json_array_size(at(result, "findings")), 1);
    assert_rate(about(result, "findings", "gauge:pool \"a\""), 48);
    ck_assert_double_eq(number_at(about(result, "meters", "gauge:reserved"), "final"),
                        (double)in_use);
    assert_verdict(run_loop(takes_from_pool, WITH(.cap = 1000)), "leak", "cap");
    ck_assert_ptr_null(leakloop_gauge_remove("pool \"a\""));
    assert_verdict(run_loop(takes_from_pool, NULL), "clean", "flat");
}
END_TEST

START_TEST(a_gauge_without_a_value_is_never_zero) {
    ck_assert_ptr_null(leakloop_gauge_add(POOL(.name = "pool", .unit = LEAKLOOP_OBJECTS)));
    available_until = 50;
    assert_verdict(run_loop(takes_from_pool, NULL), "error", "lost_count");
    json_t *result = run_loop(takes_from_pool, NULL);
    ck_assert_ptr_null(about(result, "meters", "gauge:pool"));
    ck_assert_str_eq(string_at(about(result, "not_measured", "gauge:pool"), "unit"), "objects");
}
END_TEST

START_TEST(a_bad_gauge_is_refused_with_its_reason) {
    assert_contains(leakloop_gauge_add(NULL), "NULL");
    assert_contains(leakloop_gauge_add(POOL(.name = "")), "name");
    assert_contains(leakloop_gauge_add(&(leakloop_gauge)LEAKLOOP_GAUGE(.name = "x")), "callback");
    assert_contains(leakloop_gauge_remove("x"), "no gauge");
    ck_assert_ptr_null(leakloop_gauge_add(POOL(.name = "x")));
    assert_contains(leakloop_gauge_add(POOL(.name = "x")), "already");
    leakloop_run *run = leakloop_begin("gauges", NULL);
    const char *refusal = leakloop_gauge_remove("x");
    leakloop_end(run);
    assert_contains(refusal, "while a loop runs");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("objects");
    TCase *tests = add_loop_case(suite, "descriptors");
    tcase_add_test(tests, leaked_descriptors_are_named);
    tcase_add_loop_test(tests, descriptors_are_flagged_before_they_run_out, 0, 3);
    tcase_add_test(tests, the_descriptors_of_blame_are_not_the_programs);
    tcase_add_test(tests, a_skipped_meter_is_listed_as_not_measured);
    tests = add_loop_case(suite, "threads");
    tcase_add_loop_test(tests, threads_left_running_or_unjoined_are_named, 0, 2);
    tcase_add_test(tests, joined_threads_balance);
    tests = add_loop_case(suite, "c11");
    /* The sanitizers do not know of thrd_create, and die of an impossible stack. */
    tcase_set_tags(tests, "unsanitized");
    tcase_add_test(tests, only_refusals_that_go_on_mean_that_threads_have_run_out);
    tcase_add_test(tests, c11_threads_count);
    tests = add_loop_case(suite, "gauges");
    tcase_add_test(tests, a_gauge_is_judged_like_any_meter);
    tcase_add_test(tests, a_gauge_without_a_value_is_never_zero);
    tcase_add_test(tests, a_bad_gauge_is_refused_with_its_reason);
    return suite_run(suite);
}
