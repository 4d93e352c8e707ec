/* Living with the driver: its host memory, work in flight, captures, threads and forks. */
#include "device_loops.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void gives_work(long i) {
    (void)i;
    must(cuMemsetD8Async(0, 0, 0, NULL));
}

START_TEST(the_drivers_host_memory_is_not_the_programs) {
    assert_nothing_held(run_loop(gives_work, NULL));
    setenv("LEAKLOOP_SKIP_METERS", "cuda", 1);
    assert_rate(about(run_loop(gives_work, NULL), "findings", "heap"), 100);
}
END_TEST

static void leaks_an_event(long i) {
    (void)i;
    CUevent event;
    must(cuEventCreate(&event, 0));
    hoard(event);
}

START_TEST(a_leaked_event_shows_on_the_heap) {
    assert_rate(about(run_loop(leaks_an_event, NULL), "findings", "heap"), 80);
}
END_TEST

static CUhostFn when_done;

static void queues_a_host_function(long i) {
    (void)i;
    must(cuLaunchHostFunc(NULL, when_done, malloc(24)));
}

START_TEST(work_in_flight_is_waited_for) {
    when_done = free;
    assert_nothing_held(run_loop(queues_a_host_function, NULL));
}
END_TEST

static void leaks_when_done(void *block) {
    free(block);
    hoard(malloc(40));
}

START_TEST(a_host_function_is_the_programs_code) {
    when_done = leaks_when_done;
    json_t *result = run_loop(queues_a_host_function, WITH(.iterations = 64));
    assert_rate(about(result, "findings", "heap"), 40);
}
END_TEST

static void captures_across_samples(long i) {
    CUgraph graph;
    gives_work(i);
    if (i % 4 == 0) {
        must(cuStreamBeginCapture(STAND_IN_ON(0), CU_STREAM_CAPTURE_MODE_GLOBAL));
    } else if (i % 4 == 3) {
        must(cuStreamEndCapture(STAND_IN_ON(0), &graph));
        must(cuGraphDestroy(graph));
    }
}

START_TEST(a_capture_is_never_synchronized) {
    assert_nothing_held(run_loop(captures_across_samples, WITH(.iterations = 64)));
    ck_assert_int_eq(stand_in.spoiled_captures, 0);
    ck_assert_int_eq(stand_in.synchronizations, 64 / 4);
}
END_TEST

START_TEST(a_capture_from_before_the_loop_survives) {
    must(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_nothing_held(run_loop(gives_work, NULL));
    ck_assert_int_gt(stand_in.allocations, 0);
    ck_assert_int_eq(stand_in.spoiled_captures, 0);
}
END_TEST

static const struct ending {
    CUresult result;
    bool destroys_stream;
    long synchronizations;
} endings[] = {{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, false, 32},
               {CUDA_ERROR_INVALID_VALUE, false, 32},
               {CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, true, 32},
               {CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, false, 0}},
  *ending;

static void fails_to_end_a_capture(long i) {
    CUgraph graph;
    gives_work(i);
    if (i == 0) {
        must(cuStreamBeginCapture(STAND_IN_ON(0), CU_STREAM_CAPTURE_MODE_GLOBAL));
        stand_in.end_of_capture = ending->result;
        must(cuStreamEndCapture(STAND_IN_ON(0), &graph) != ending->result);
        stand_in.end_of_capture = CUDA_SUCCESS;
        must(ending->destroys_stream ? cuStreamDestroy(STAND_IN_ON(0)) : CUDA_SUCCESS);
    }
}

START_TEST(synchronizing_goes_on_once_a_failed_capture_is_over) {
    ending = &endings[_i];
    assert_nothing_held(run_loop(fails_to_end_a_capture, WITH(.iterations = 32)));
    ck_assert_int_eq(stand_in.spoiled_captures, 0);
    ck_assert_int_eq(stand_in.synchronizations, ending->synchronizations);
}
END_TEST

static void keeps_a_captured_graph(long i) {
    (void)i;
    CUgraph graph;
    must(cuStreamBeginCapture(STAND_IN_ON(0), CU_STREAM_CAPTURE_MODE_GLOBAL));
    must(cuStreamEndCapture(STAND_IN_ON(0), &graph));
    hoard(graph);
}

START_TEST(a_captured_graph_that_is_kept_shows_on_the_heap) {
    assert_rate(about(run_loop(keeps_a_captured_graph, NULL), "findings", "heap"), 120);
}
END_TEST

static void *releases_a_context(void *unused) {
    must(cuDevicePrimaryCtxRelease(0));
    return unused;
}

static void waits_for_a_release(void *unused) {
    pthread_t releaser;
    pthread_create(&releaser, NULL, releases_a_context, unused);
    pthread_join(releaser, NULL);
}

static void queues_such_a_wait(long i) {
    must(i == 3 ? cuLaunchHostFunc(NULL, waits_for_a_release, NULL) : CUDA_SUCCESS);
}

START_TEST(queued_work_may_wait_for_a_thread_that_releases_a_context) {
    assert_nothing_held(run_loop(queues_such_a_wait, NULL));
    ck_assert_int_ge(stand_in.synchronizations, 1);
}
END_TEST

static CUdeviceptr earlier[2];

static void frees_earlier_blocks(long i) { must(i < 2 ? cuMemFree(earlier[i]) : CUDA_SUCCESS); }

START_TEST(a_driver_that_cannot_answer_during_a_callback_is_not_waited_for) {
    earlier[0] = allocate_on(0, 100);
    earlier[1] = allocate_on(0, 100);
    stand_in.locks_during_callbacks = true;
    assert_nothing_held(run_loop(frees_earlier_blocks, NULL));
}
END_TEST

enum { WAITER_LEAKS = 64 };
static pthread_t waiter;
static sem_t may_leak, has_leaked;

static void *waits_in_the_driver(void *unused) {
    must(cuStreamSynchronize(NULL));
    for (int i = 0; i < WAITER_LEAKS; i++) {
        sem_wait(&may_leak);
        hoard(malloc(56));
        sem_post(&has_leaked);
    }
    return unused;
}

static void starts_a_waiter(long i) {
    if (i == 0) {
        pthread_create(&waiter, NULL, waits_in_the_driver, NULL);
        sem_wait(&stand_in.stream_is_busy);
    }
}

static void has_the_waiter_leak(long i) {
    (void)i;
    sem_post(&may_leak);
    sem_wait(&has_leaked);
}

START_TEST(a_call_that_outlasts_the_loop_leaves_its_thread_measured) {
    sem_init(&may_leak, 0, 0);
    sem_init(&has_leaked, 0, 0);
    ck_assert_str_eq(string_at(run_loop(starts_a_waiter, NULL), "verdict"), "clean");
    ck_assert(stand_in.is_subscribed);
    sem_post(&stand_in.stream_is_done);
    json_t *result = run_loop(has_the_waiter_leak, WITH(.iterations = WAITER_LEAKS));
    pthread_join(waiter, NULL);
    assert_rate(about(result, "findings", "heap"), 56);
    ck_assert(!stand_in.is_subscribed);
}
END_TEST

static void leaks(long i) {
    (void)i;
    allocate_on(0, 7);
}

static int child_status = -1;

static void forks_a_loop(long i) {
    leaks(i);
    pid_t child = i == 20 ? fork() : -1;
    if (child == 0) {
        unsetenv("LEAKLOOP_RESULTS");
        leakloop_run *run = leakloop_begin("child", WITH(.iterations = 32));
        while (leakloop_next(run)) {
            allocate_on(0, 500);
        }
        leakloop_end(run);
        _exit(strstr(leakloop_message(), "cuda grows by 500 B") ? EXIT_SUCCESS : EXIT_FAILURE);
    } else if (child > 0) {
        waitpid(child, &child_status, 0);
    }
}

START_TEST(a_forked_child_keeps_its_own_count) {
    assert_device_leak(run_loop(forks_a_loop, WITH(.iterations = 64)), 7,
                       "stream-ordered memory on device 0");
    ck_assert_int_eq(child_status, 0);
}
END_TEST

static void idles(long i) { (void)i; }

START_TEST(the_plant_goes_in_a_context_of_another_thread) {
    CUcontext context;
    must(cuCtxPopCurrent(&context));
    assert_nothing_held(run_loop(idles, NULL));
    ck_assert_int_eq(stand_in.allocations, 2); /* at the start and at the end */
    ck_assert_int_eq(stand_in.contexts_created, 1);
    ck_assert_ptr_null(stand_in_context());
}
END_TEST

START_TEST(a_full_device_is_not_blindness) {
    stand_in.refuses_allocations = true;
    assert_nothing_held(run_loop(idles, NULL));
}
END_TEST

int main(void) {
    Suite *suite = suite_create("cuda/calls");
    TCase *tests = add_device_case(suite, "calls");
    tcase_add_test(tests, the_drivers_host_memory_is_not_the_programs);
    tcase_add_test(tests, a_leaked_event_shows_on_the_heap);
    tcase_add_test(tests, work_in_flight_is_waited_for);
    tcase_add_test(tests, a_host_function_is_the_programs_code);
    tcase_add_test(tests, a_capture_is_never_synchronized);
    tcase_add_test(tests, a_capture_from_before_the_loop_survives);
    add_table_test(tests, synchronizing_goes_on_once_a_failed_capture_is_over, endings);
    tcase_add_test(tests, a_captured_graph_that_is_kept_shows_on_the_heap);
    tcase_add_test(tests, queued_work_may_wait_for_a_thread_that_releases_a_context);
    tcase_add_test(tests, a_driver_that_cannot_answer_during_a_callback_is_not_waited_for);
    tcase_add_test(tests, a_call_that_outlasts_the_loop_leaves_its_thread_measured);
    tcase_add_test(tests, a_forked_child_keeps_its_own_count);
    tcase_add_test(tests, the_plant_goes_in_a_context_of_another_thread);
    tcase_add_test(tests, a_full_device_is_not_blindness);
    return suite_run(suite);
}
