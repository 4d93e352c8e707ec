/* What the tests that link the stand-in driver share. */
#ifndef SUITES_CUDA_DEVICE_LOOPS_H
#define SUITES_CUDA_DEVICE_LOOPS_H

#include "loops.h"
#include "stand_in.h"
#include "suite.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

/* Check's assertions allocate, so they stay out of loops. */
static inline void must(CUresult result) {
    if (result != CUDA_SUCCESS) {
        abort();
    }
}

static inline CUdeviceptr allocate_on(CUdevice device, size_t size) {
    CUdeviceptr address;
    must(cuMemAllocAsync(&address, size, STAND_IN_ON(device)));
    return address;
}

static inline void *stand_in_function(const char *library, const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, STAND_IN_FOLDER "%s", library);
    void *loaded = dlopen(path, RTLD_NOW);
    ck_assert_ptr_nonnull(loaded);
    return dlsym(loaded, name);
}

static inline void enter_primary_context(void) {
    CUcontext context;
    must(cuInit(0));
    must(cuDevicePrimaryCtxRetain(&context, 0));
    must(cuCtxPushCurrent(context));
}

static inline TCase *add_device_case(Suite *suite, const char *name) {
    TCase *tests = add_loop_case(suite, name);
    tcase_add_checked_fixture(tests, enter_primary_context, NULL);
    return tests;
}

/* The meter was measuring, and at no sample held anything. */
static inline void assert_nothing_held(json_t *result) {
    assert_verdict(result, "clean", "flat");
    ck_assert_double_eq(highest_sample(about(result, "meters", "cuda")), 0);
    ck_assert_double_eq(number_at(about(result, "meters", "cuda"), "final"), 0);
}

/* Returns the finding, which must be the only one. */
static inline json_t *assert_device_leak(json_t *result, double rate, const char *target) {
    ck_assert_msg(json_array_size(at(result, "findings")) == 1, "%s", leakloop_message());
    json_t *finding = about(result, "findings", "cuda");
    ck_assert_double_eq_tol(number_at(finding, "per_iteration"), rate, 1e-3);
    ck_assert_str_eq(string_at(finding, "targets.0.target"), target);
    return finding;
}

#endif
