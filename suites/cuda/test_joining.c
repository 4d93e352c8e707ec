/* When the meter joins, and what it says when it cannot. The stand-in driver is loaded at run time,
 * as a runtime does it. */
#include "loops.h"
#include "stand_in.h"
#include "suite.h"

#include <dlfcn.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static void *driver;
static stand_in_state *state;

#define DRIVER(function) ((__typeof__(&(function)))dlsym(driver, #function))

static void load_driver(void) {
    driver = dlopen(DRIVER_PATH, RTLD_NOW);
    state = driver ? dlsym(driver, "stand_in") : NULL;
    if (!state) {
        abort();
    }
}

static void start_cuda(void) {
    CUcontext context;
    load_driver();
    DRIVER(cuInit)(0);
    DRIVER(cuDevicePrimaryCtxRetain)(&context, 0);
    DRIVER(cuCtxPushCurrent_v2)(context);
}

static bool is_loaded(const char *path) { return dlopen(path, RTLD_NOW | RTLD_NOLOAD) != NULL; }

static void idles(long i) { (void)i; }

static void leaks(long i) {
    (void)i;
    CUdeviceptr address;
    DRIVER(cuMemAlloc_v2)(&address, 300);
}

static void assert_unmeasured(json_t *result, const char *why) {
    ck_assert_ptr_null(about(result, "meters", "cuda"));
    assert_contains(string_at(about(result, "not_measured", "cuda"), "why"), why);
}

static void assert_refusal(json_t *result, const char *reason, const char *why) {
    assert_verdict(result, "error", reason);
    assert_unmeasured(result, why);
    assert_contains(string_at(result, "message"), why);
    assert_contains(string_at(result, "message"), "LEAKLOOP_SKIP_METERS=cuda");
}

START_TEST(a_program_that_does_not_start_cuda_is_left_alone) {
    if (_i) {
        load_driver();
    }
    json_t *result = run_loop(idles, NULL);
    assert_verdict(result, "clean", "flat");
    assert_unmeasured(result, "has not initialised CUDA");
    ck_assert_int_eq(is_loaded(DRIVER_PATH), _i);
    ck_assert(!is_loaded(CUPTI_PATH));
}
END_TEST

START_TEST(no_context_is_created_for_the_plant) {
    load_driver();
    DRIVER(cuInit)(0);
    json_t *result = run_loop(idles, NULL);
    assert_verdict(result, "clean", "flat");
    ck_assert_ptr_nonnull(about(result, "meters", "cuda"));
    ck_assert_int_eq(state->contexts_created, 0);
}
END_TEST

static CUptiResult late_error;

static void starts_cuda_late(long i) {
    if (i == 90) {
        start_cuda();
        state->subscribe_error = late_error;
    }
    if (i >= 90) {
        leaks(i);
    }
}

START_TEST(it_joins_in_the_middle_of_a_loop) {
    json_t *finding = about(run_loop(starts_cuda_late, NULL), "findings", "cuda");
    assert_rate(finding, 300);
    ck_assert_ptr_nonnull(frame_in(at(finding, "sites.0"), "starts_cuda_late"));
}
END_TEST

START_TEST(a_failure_to_join_ends_the_loop) {
    late_error = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    json_t *result = run_loop(starts_cuda_late, NULL);
    assert_refusal(result, "lost_count", "profiler");
    ck_assert_double_eq(number_at(result, "iterations"), 91);
}
END_TEST

static void profiles(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const void *data) {
    (void)unused, (void)domain, (void)id, (void)data;
}

START_TEST(a_profiler_has_cupti_between_loops_and_keeps_it) {
    start_cuda();
    assert_rate(about(run_loop(leaks, NULL), "findings", "cuda"), 300);
    CUpti_SubscriberHandle profiler;
    __typeof__(&cuptiSubscribe) subscribe = dlsym(dlopen(CUPTI_PATH, RTLD_NOW), "cuptiSubscribe");
    ck_assert_int_eq(subscribe(&profiler, profiles, NULL), CUPTI_SUCCESS);
    assert_refusal(run_loop(leaks, NULL), "blind", "a profiler or debugger has it (error 39)");
    ck_assert(state->is_subscribed);

    setenv("LEAKLOOP_SKIP_METERS", "cuda", 1);
    json_t *result = run_loop(leaks, NULL);
    assert_verdict(result, "clean", "flat");
    assert_unmeasured(result, "left out");
}
END_TEST

START_TEST(a_cupti_that_refuses_is_an_error) {
    start_cuda();
    state->subscribe_error = CUPTI_ERROR_UNKNOWN;
    assert_refusal(run_loop(leaks, NULL), "blind", "error 999");
}
END_TEST

START_TEST(a_silent_cupti_is_an_error) {
    if (_i == 0) {
        load_driver();
        DRIVER(cuInit)(0);
    } else {
        start_cuda();
    }
    state->is_silent = _i < 2;
    state->unreported_call = CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2;
    assert_refusal(run_loop(idles, NULL), "blind", "does not report");
    ck_assert(!state->is_subscribed);
}
END_TEST

static void silences_cupti(long i) {
    state->is_silent = i > 0;
    leaks(i);
}

START_TEST(a_cupti_that_falls_silent_is_an_error) {
    start_cuda();
    assert_refusal(run_loop(silences_cupti, NULL), "blind", "does not report");
}
END_TEST

static const char *link_in_scratch(const char *target, const char *name) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", results_folder(), name);
    ck_assert_int_eq(symlink(target, path), 0);
    return path;
}

/* No machine has a CUPTI of this release on its search path. */
START_TEST(cupti_is_sought_beside_the_runtime) {
    start_cuda();
    ck_assert_ptr_nonnull(dlopen(link_in_scratch(RUNTIME_PATH, "libcudart.so.99"), RTLD_NOW));
    assert_refusal(run_loop(leaks, NULL), "blind", "libcupti.so.99 cannot be loaded");
    link_in_scratch(CUPTI_PATH, "libcupti.so.99");
    assert_rate(about(run_loop(leaks, NULL), "findings", "cuda"), 300);
}
END_TEST

START_TEST(cupti_is_sought_in_the_toolkit_and_in_pythons_folders) {
    start_cuda();
    ck_assert_ptr_nonnull(dlopen(link_in_scratch(RUNTIME_PATH, "libcudart.so.99"), RTLD_NOW));
    char home[PATH_MAX];
    snprintf(home, sizeof home, "%s/elsewhere", results_folder());
    ck_assert_int_eq(mkdir(home, S_IRWXU), 0);
    link_in_scratch(CUPTI_PATH, "elsewhere/libcupti.so.99");
    assert_refusal(run_loop(leaks, NULL), "blind", "libcupti.so.99 cannot be loaded");
    if (_i == 0) {
        setenv("CUDA_HOME", home, 1);
    } else {
        void (*offer)(const char *) = dlsym(RTLD_DEFAULT, "leakloop_python_offer_cupti");
        offer(home);
    }
    assert_rate(about(run_loop(leaks, NULL), "findings", "cuda"), 300);
}
END_TEST

START_TEST(a_cupti_that_lacks_a_function_is_an_error) {
    start_cuda();
    ck_assert_ptr_nonnull(dlopen(link_in_scratch(RUNTIME_PATH, "libcupti.so.1"), RTLD_NOW));
    assert_refusal(run_loop(leaks, NULL), "blind", "have no cupti");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("cuda/joining");
    TCase *tests = add_loop_case(suite, "joining");
    tcase_add_loop_test(tests, a_program_that_does_not_start_cuda_is_left_alone, 0, 2);
    tcase_add_test(tests, no_context_is_created_for_the_plant);
    tcase_add_test(tests, it_joins_in_the_middle_of_a_loop);
    tcase_add_test(tests, a_failure_to_join_ends_the_loop);
    tcase_add_test(tests, a_profiler_has_cupti_between_loops_and_keeps_it);
    tcase_add_test(tests, a_cupti_that_refuses_is_an_error);
    tcase_add_loop_test(tests, a_silent_cupti_is_an_error, 0, 3);
    tcase_add_test(tests, a_cupti_that_falls_silent_is_an_error);
    tcase_add_test(tests, cupti_is_sought_beside_the_runtime);
    tcase_add_loop_test(tests, cupti_is_sought_in_the_toolkit_and_in_pythons_folders, 0, 2);
    tcase_add_test(tests, a_cupti_that_lacks_a_function_is_an_error);
    return suite_run(suite);
}
