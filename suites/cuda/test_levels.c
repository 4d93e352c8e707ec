/* What may neither hide a leak on a device nor look like one. */
#include "device_loops.h"

#include <pthread.h>

enum { SIZE = 1000, STORE_SIZE = 10000 };

static CUdeviceptr store[STORE_SIZE];

static void fill_store(CUdevice device) {
    for (size_t i = 0; i < STORE_SIZE; i++) {
        store[i] = allocate_on(device, SIZE);
    }
}

static NOINLINE void leaks(long i) {
    (void)i;
    allocate_on(0, SIZE);
    keep(NULL);
}

static const struct drain {
    bool fills_in_loop;
    long per_iteration;
} drains[] = {{false, 1}, {false, 2}, {true, 1}, {true, 2}}, *drain;

static void leaks_and_drains(long i) {
    if (i == 0 && drain->fills_in_loop) {
        fill_store(1);
    }
    leaks(i);
    for (long k = 0; k < drain->per_iteration; k++) {
        must(cuMemFree(store[i * drain->per_iteration + k]));
    }
}

START_TEST(a_fall_on_one_device_hides_no_growth_on_another) {
    drain = &drains[_i];
    if (!drain->fills_in_loop) {
        fill_store(1);
    }
    json_t *finding = about(run_loop(leaks_and_drains, NULL), "findings", "cuda");
    ck_assert_msg(finding != NULL, "%s", leakloop_message());
    assert_rate(finding, SIZE);
    ck_assert_ptr_nonnull(frame_in(at(finding, "sites.0"), "leaks"));
    assert_contains(leakloop_message(), "on device 0");
}
END_TEST

START_TEST(using_up_a_store_on_the_same_device_is_no_pass) {
    drain = &drains[1];
    fill_store(0);
    assert_verdict(run_loop(leaks_and_drains, NULL), "inconclusive", "unsettled");
}
END_TEST

static void only_drains(long i) { must(cuMemFree(store[i])); }

START_TEST(a_fall_alone_is_clean) {
    fill_store(0);
    assert_verdict(run_loop(only_drains, NULL), "clean", "bounded");
}
END_TEST

static void swings_between_devices(long i) {
    static CUdeviceptr batch[50];
    if (i >= 50) {
        must(cuMemFree(batch[i % 50]));
    }
    batch[i % 50] = allocate_on((CUdevice)(i / 50 % 2), SIZE);
}

START_TEST(memory_that_moves_to_and_fro_is_clean) {
    ck_assert_str_eq(string_at(run_loop(swings_between_devices, NULL), "verdict"), "clean");
}
END_TEST

static CUdeviceptr graph_address;

static void leaks_beside_a_graph(long i) {
    leaks(i);
    must(cuMemFreeAsync(graph_address, NULL));
    must(cuGraphLaunch((CUgraphExec)graph_address, NULL));
}

START_TEST(freeing_what_a_graph_allocates_hides_no_leak) {
    graph_address = allocate_on(0, SIZE);
    assert_device_leak(run_loop(leaks_beside_a_graph, NULL), SIZE,
                       "stream-ordered memory on device 0");
}
END_TEST

static void meets_refusals(long i) {
    (void)i;
    CUdeviceptr address = allocate_on(0, SIZE), never_given = 1;
    stand_in.refuses_allocations = stand_in.refuses_frees = true;
    must(cuMemAlloc(&never_given, SIZE) != CUDA_ERROR_OUT_OF_MEMORY);
    must(cuMemFree(address) != CUDA_ERROR_INVALID_VALUE);
    stand_in.refuses_allocations = stand_in.refuses_frees = false;
    graph_address = address;
}

static void frees_after_refusals(long i) {
    meets_refusals(i);
    must(cuMemFree(graph_address));
}

START_TEST(a_failed_call_changes_nothing) {
    assert_nothing_held(run_loop(frees_after_refusals, NULL));
    assert_device_leak(run_loop(meets_refusals, NULL), SIZE, "stream-ordered memory on device 0");
}
END_TEST

static void *churns(void *size) {
    for (int i = 0; i < 50; i++) {
        must(cuMemFree(allocate_on(0, (size_t)size)));
    }
    allocate_on(0, (size_t)size);
    return NULL;
}

static void churns_on_threads(long i) {
    (void)i;
    pthread_t threads[4];
    for (size_t k = 0; k < 4; k++) {
        pthread_create(&threads[k], NULL, churns, (void *)(k + 1));
    }
    for (size_t k = 0; k < 4; k++) {
        pthread_join(threads[k], NULL);
    }
}

START_TEST(threads_that_reuse_addresses_are_counted_exactly) {
    stand_in.yields_after_frees = true;
    json_t *result = run_loop(churns_on_threads, WITH(.iterations = 32));
    ck_assert_double_eq(number_at(about(result, "meters", "cuda"), "final"), 32 * (1 + 2 + 3 + 4));
}
END_TEST

START_TEST(growth_stops_at_the_cap) {
    json_t *result = run_loop(leaks, WITH(.cap = (uint64_t)50 * SIZE));
    assert_verdict(result, "leak", "cap");
    assert_device_leak(result, SIZE, "stream-ordered memory on device 0");
}
END_TEST

static NOINLINE void borrows(long i) {
    (void)i;
    must(cuMemFree(allocate_on(0, 1 << 26)));
}

START_TEST(a_peak_between_samples_is_held_to_its_limit_and_named) {
    assert_nothing_held(run_loop(borrows, WITH(.peak_limit = 1 << 26)));
    json_t *result = run_loop(borrows, WITH(.peak_limit = 1 << 25));
    assert_verdict(result, "leak", "peak");
    ck_assert_double_eq(number_at(about(result, "meters", "cuda"), "peak"), 1 << 26);
    ck_assert_ptr_nonnull(frame_in(at(about(result, "findings", "cuda"), "sites.0"), "borrows"));
}
END_TEST

START_TEST(a_suppressed_stack_passes) {
    json_t *result = run_loop(leaks, WITH(.suppressions = write_scratch_file("s", "leak:leaks")));
    ck_assert_str_eq(string_at(result, "verdict"), "clean");
    assert_rate(about(result, "suppressed", "cuda"), SIZE);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("cuda/levels");
    TCase *tests = add_device_case(suite, "levels");
    add_table_test(tests, a_fall_on_one_device_hides_no_growth_on_another, drains);
    tcase_add_test(tests, using_up_a_store_on_the_same_device_is_no_pass);
    tcase_add_test(tests, a_fall_alone_is_clean);
    tcase_add_test(tests, memory_that_moves_to_and_fro_is_clean);
    tcase_add_test(tests, freeing_what_a_graph_allocates_hides_no_leak);
    tcase_add_test(tests, a_failed_call_changes_nothing);
    tcase_add_test(tests, threads_that_reuse_addresses_are_counted_exactly);
    tcase_add_test(tests, growth_stops_at_the_cap);
    tcase_add_test(tests, a_peak_between_samples_is_held_to_its_limit_and_named);
    tcase_add_test(tests, a_suppressed_stack_passes);
    return suite_run(suite);
}
