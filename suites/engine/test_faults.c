/* Fails each allocation and each back-end call of a scenario in turn. Every time, the scenario must
 * report that failure and free all that it took. The linker routes the malloc family through here.
 */
#include "support/failing_backend.h"
#include "support/op_cases.h"
#include "support/optimizer_cases.h"
#include "support/runner.h"
#include "support/samples.h"

#include <engine/metric.h>
#include <engine/opencl.h>
#include <engine/ops.h>
#include <engine/sharded.h>
#include <engine/temporaries.h>
#include <string.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *block, size_t size);
void __wrap_free(void *block);

static size_t allocations_left;
static long live_blocks;

static bool refuse(void) { return allocations_left > 0 && --allocations_left == 0; }

static void *counted(void *block) {
    live_blocks += block != NULL;
    return block;
}

void *__wrap_malloc(size_t size) { return refuse() ? NULL : counted(__real_malloc(size)); }

void *__wrap_calloc(size_t count, size_t size) {
    return refuse() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size) {
    if (!block) {
        return __wrap_malloc(size);
    }
    return refuse() ? NULL : __real_realloc(block, size);
}

void __wrap_free(void *block) {
    live_blocks -= block != NULL;
    __real_free(block);
}

typedef bool scenario(int variant);

/* Returns whether the scenario got as far as the fault. */
static bool run_with_fault(scenario *run, int variant, bool in_backend, size_t n) {
    engine_fail("no reason was given");
    long blocks_before = live_blocks;
    size_t device_bytes_before = opencl_bytes_in_use();
    failing_backend_fail_call(in_backend ? n : 0);
    allocations_left = in_backend ? 0 : n;
    bool ok = run(variant);
    bool reached = in_backend ? failing_backend_has_failed() : allocations_left == 0;
    allocations_left = 0;
    long kept = live_blocks - blocks_before;

    const char *reason = in_backend ? INJECTED_FAILURE : "out of memory";
    ck_assert_msg(ok != reached, "%s %zu: returned %d (%s)", reason, n, ok, engine_error());
    ck_assert_msg(ok || strstr(engine_error(), reason), "%s %zu: says %s", reason, n,
                  engine_error());
    ck_assert_msg(kept == 0, "%s %zu: kept %ld blocks", reason, n, kept);
    ck_assert_msg(opencl_bytes_in_use() == device_bytes_before, "%s %zu: kept device memory",
                  reason, n);
    ck_assert(grad_enabled());
    return reached;
}

static void sweep(scenario *run, int variant) {
    failing_backend_install();
    for (int in_backend = 0; in_backend <= 1; in_backend++) {
        size_t faults = 0;
        while (run_with_fault(run, variant, in_backend, faults + 1)) {
            faults++;
        }
        ck_assert_uint_gt(faults, 0);
    }
}

static bool op_scenario(int variant) {
    const op_case *op = &op_cases[variant];
    temporaries temps = {0};
    tensor *inputs[MAX_OP_INPUTS];
    for (size_t i = 0; i < op->input_count; i++) {
        inputs[i] = hold(&temps, op_case_input(op, i));
    }
    bool ok = tensor_backward(hold(&temps, tensor_sum(hold(&temps, op->apply(inputs)))), NULL);
    release_held(&temps);
    return ok;
}

static bool optimizer_scenario(int variant) {
    tensor *parameter = sample_parameter(SHAPE(1), 0);
    optimizer *o = optimizer_case_create(&optimizer_cases[variant], &parameter, 1);
    bool ok = o && tensor_backward(parameter, NULL) && optimizer_step(o) && optimizer_step(o);
    optimizer_destroy(o);
    tensor_release(parameter);
    return ok;
}

static tensor *halve(tensor *grad, void *context) {
    (void)context;
    return tensor_scale(grad, 0.5f);
}

static bool wrappers_scenario(int sorted) {
    temporaries temps = {0};
    tensor *x = hold(&temps, sample_parameter(SHAPE(1, 1, 4), 0));
    tensor *weight = hold(&temps, sample_parameter(SHAPE(1, 1, 3), 1));
    sharded *parts = sharded_split(x, 2, 2);
    sharded *padded = sharded_circular_pad(parts, 1, 1);
    sharded *filtered = sharded_conv1d(padded, weight);
    metric *m = metric_create();
    tensor *loss = hold(&temps, metric_forward(m, hold(&temps, sharded_gather(filtered)), x));
    float value;
    bool ok =
        loss && tensor_add_hook(x, halve, NULL) && metric_update(m, x, x) &&
        tensor_backward(loss, &(backward_options){.sorted_sum = sorted, .retain_graph = true}) &&
        tensor_backward(loss, NULL) && tensor_read(hold(&temps, metric_compute(m)), &value, 1);
    metric_destroy(m);
    sharded_destroy(filtered);
    sharded_destroy(padded);
    sharded_destroy(parts);
    release_held(&temps);
    return ok;
}

START_TEST(ops_fail_cleanly) { sweep(op_scenario, _i); }
END_TEST

START_TEST(optimizers_fail_cleanly) { sweep(optimizer_scenario, _i); }
END_TEST

START_TEST(wrappers_and_hooks_fail_cleanly) { sweep(wrappers_scenario, _i); }
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("faults");
    TCase *tests = add_case(suite, "faults");
    tcase_add_loop_test(tests, ops_fail_cleanly, 0, op_case_count);
    tcase_add_loop_test(tests, optimizers_fail_cleanly, 0, optimizer_case_count);
    tcase_add_loop_test(tests, wrappers_and_hooks_fail_cleanly, 0, 2);
    return suite;
}
