/* What only the OpenCL back end has: a pool on a real driver, a shared queue, and a lifetime. */
#include "backends/pool.h"
#include "support/assertions.h"
#include "support/model.h"
#include "support/owned.h"
#include "support/runner.h"
#include "support/samples.h"

#include <engine/opencl.h>
#include <engine/ops.h>
#include <pthread.h>
#include <string.h>

static void start_with_empty_pool(void) {
    ck_assert_msg(backend_default() != &cpu_backend, "this program needs --device opencl");
    opencl_empty_cache();
    ck_assert_uint_eq(opencl_bytes_reserved(), 0);
}

START_TEST(the_counters_follow_tensors) {
    tensor *x = own(tensor_full(SHAPE(65), 1));
    own(tensor_reshape(x, SHAPE(5, 13)));
    ck_assert_uint_eq(opencl_bytes_in_use(), 512);
    tensor_release(tensor_full(SHAPE(POOL_LARGEST_SMALL_BLOCK), 1));
    ck_assert_uint_eq(opencl_bytes_in_use(), 512);
    ck_assert_uint_eq(opencl_bytes_reserved(), POOL_SMALL_SEGMENT + POOL_LARGE_SEGMENT);
    opencl_empty_cache();
    ck_assert_uint_eq(opencl_bytes_reserved(), POOL_SMALL_SEGMENT);
    assert_values(own(tensor_sum(x)), 65);
}
END_TEST

START_TEST(training_reuses_its_blocks) {
    model m = own_model();
    optimizer *adam = own_optimizer(adam_create(m.parameters, MODEL_PARAMETERS, adam_defaults()));
    float first_loss = train_step(&m, adam);
    size_t in_use = opencl_bytes_in_use();
    /* Without reuse these would fill several segments. */
    for (int step = 0; step < 500; step++) {
        train_step(&m, adam);
    }
    ck_assert_float_lt(train_step(&m, adam), first_loss);
    ck_assert_uint_eq(opencl_bytes_in_use(), in_use);
    ck_assert_uint_eq(opencl_bytes_reserved(), POOL_SMALL_SEGMENT);
}
END_TEST

START_TEST(running_out_of_device_memory_is_an_error) {
    ck_assert_ptr_null(tensor_full(SHAPE((size_t)1 << 44), 1));
    ck_assert_ptr_nonnull(strstr(engine_error(), "out of device memory"));
    assert_values(own(tensor_full(SHAPE(2), 3)), 3, 3);
}
END_TEST

START_TEST(the_host_and_the_device_do_not_mix) {
    tensor *there = own(tensor_full(SHAPE(2), 1));
    backend_set_default(&cpu_backend);
    ck_assert_ptr_null(tensor_add(there, own(tensor_full(SHAPE(2), 1))));
    ck_assert_ptr_nonnull(strstr(engine_error(), "opencl and cpu"));
}
END_TEST

enum { THREADS = 4, ADDITIONS = 3000 };

typedef struct counter {
    const backend *device;
    float step, total;
} counter;

/* Nothing is read until the end, so blocks are reused while kernels that name them are queued. */
static void *count_up(void *context) {
    counter *self = context;
    backend_set_default(self->device);
    tensor *total = tensor_full(SCALAR_SHAPE, 0);
    for (int i = 0; i < ADDITIONS; i++) {
        replace(&total, tensor_shift(total, self->step));
    }
    self->total = scalar_value(total);
    tensor_release(total);
    return NULL;
}

START_TEST(threads_share_the_pool_and_the_queue) {
    pthread_t threads[THREADS];
    counter counters[THREADS];
    for (int i = 0; i < THREADS; i++) {
        counters[i] = (counter){.device = backend_default(), .step = (float)i + 1};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, count_up, &counters[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    for (int i = 0; i < THREADS; i++) {
        ck_assert_float_eq(counters[i].total, ADDITIONS * counters[i].step);
    }
}
END_TEST

START_TEST(closing_reports_a_live_buffer_and_allows_reopening) {
    const backend *device = backend_default();
    ck_assert_int_eq(opencl_open(&device), OPENCL_FAILED);
    assert_ok(device->allocate(1));
    ck_assert(!opencl_close());
    ck_assert_ptr_nonnull(strstr(engine_error(), "256 bytes were still in use"));
    ck_assert_uint_eq(opencl_bytes_reserved(), 0);
    ck_assert_ptr_null(tensor_full(SHAPE(2), 3));
    ck_assert_ptr_nonnull(strstr(engine_error(), "closed"));

    assert_ok(opencl_open(&device) == OPENCL_OPENED);
    assert_values(own(tensor_square(own(tensor_full(SHAPE(2), 3)))), 9, 9);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("opencl");
    TCase *tests = add_case(suite, "opencl");
    tcase_add_checked_fixture(tests, start_with_empty_pool, NULL);
    tcase_add_test(tests, the_counters_follow_tensors);
    tcase_add_test(tests, training_reuses_its_blocks);
    tcase_add_test(tests, running_out_of_device_memory_is_an_error);
    tcase_add_test(tests, the_host_and_the_device_do_not_mix);
    tcase_add_test(tests, threads_share_the_pool_and_the_queue);
    tcase_add_test(tests, closing_reports_a_live_buffer_and_allows_reopening);
    return suite;
}
