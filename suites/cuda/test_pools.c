/* A framework's pool is judged by its bytes in use, and what lies outside it by the driver's. */
#include "device_loops.h"

enum { MIB = 1 << 20, MAX_SEGMENTS = 8192, SEEDS = 40 };

/* As PyTorch treats large tensors: each gets the smallest idle segment that fits, or a new one. */
static struct {
    struct segment {
        CUdeviceptr address;
        size_t size;
        bool is_idle;
    } segments[MAX_SEGMENTS];
    size_t count;
    int64_t in_use, reserved, capacity;
} pool;

static CUresult (*allocate_segment)(CUdeviceptr *address, size_t size) = cuMemAlloc;

static void empty_the_cache(void) {
    for (struct segment *each = pool.segments; each < pool.segments + pool.count; each++) {
        if (each->is_idle) {
            must(cuMemFree(each->address));
            pool.reserved -= (int64_t)each->size;
            *each = (struct segment){0};
        }
    }
}

static NOINLINE struct segment *take(size_t size) {
    struct segment *best = NULL;
    for (struct segment *each = pool.segments; each < pool.segments + pool.count; each++) {
        best =
            each->is_idle && each->size >= size && (!best || each->size < best->size) ? each : best;
    }
    if (!best) {
        best = &pool.segments[pool.count++];
        best->size = (size / MIB / 2 + 1) * 2 * MIB;
        if (allocate_segment(&best->address, best->size) != CUDA_SUCCESS) {
            empty_the_cache();
            must(allocate_segment(&best->address, best->size));
        }
        pool.reserved += (int64_t)best->size;
    }
    best->is_idle = false;
    pool.in_use += (int64_t)best->size;
    return best;
}

static void give_back(struct segment *segment) {
    segment->is_idle = true;
    pool.in_use -= (int64_t)segment->size;
}

static void release_newest_segment(void) {
    must(cuMemFree(pool.segments[--pool.count].address));
    pool.reserved -= (int64_t)pool.segments[pool.count].size;
}

static bool read_number(void *number, int64_t *value) {
    *value = *(int64_t *)number;
    return true;
}

static bool read_capacity(void *unused, int64_t *value) {
    (void)unused;
    return read_number(&pool.capacity, value);
}

static void add_gauges(void) {
    pool.capacity = (int64_t)80 << 30;
    leakloop_gauge in_use = LEAKLOOP_GAUGE(.name = "pool", .read = read_number,
                                           .context = &pool.in_use, .read_capacity = read_capacity);
    leakloop_gauge reserved = LEAKLOOP_GAUGE(.name = "reserved", .read = read_number,
                                             .context = &pool.reserved, .reserved_from = "cuda:0");
    ck_assert_ptr_null(leakloop_gauge_add(&in_use));
    ck_assert_ptr_null(leakloop_gauge_add(&reserved));
}

static unsigned seed;

static void trains_on_variable_batches(long i) {
    (void)i;
    size_t batch = 1 + (size_t)rand_r(&seed) % 1000;
    struct segment *layers[4];
    for (size_t k = 0; k < 4; k++) {
        layers[k] = take(batch * (k + 1) * MIB / 4);
    }
    for (size_t k = 0; k < 4; k++) {
        give_back(layers[k]);
    }
}

START_TEST(a_reserve_that_grows_is_only_shown) {
    seed = (unsigned)_i;
    json_t *result = run_loop(trains_on_variable_batches, NULL);
    assert_nothing_held(result);
    ck_assert(json_is_false(at(about(result, "meters", "gauge:reserved"), "judged")));
    ck_assert_double_eq(number_at(about(result, "meters", "gauge:reserved"), "final"),
                        pool.reserved);
    ck_assert_double_gt(pool.reserved, 1 << 30);
}
END_TEST

static void empties_the_cache(long i) {
    trains_on_variable_batches(i);
    while (i % 7 == 3 && pool.count > 0) {
        release_newest_segment();
    }
}

static void shrinks_slowly(long i) {
    (void)i;
    release_newest_segment();
}

static void fill_cache(void) {
    for (size_t i = 0; i < 2000; i++) {
        take(MIB);
    }
    for (size_t i = 0; i < pool.count; i++) {
        give_back(&pool.segments[i]);
    }
}

START_TEST(giving_back_a_reserve_from_before_the_loop_changes_nothing) {
    fill_cache();
    assert_nothing_held(run_loop(_i ? shrinks_slowly : empties_the_cache, NULL));
}
END_TEST

static void (*beside)(long i);

static NOINLINE void leaks_outside(long i) {
    CUdeviceptr address;
    must(cuMemAlloc(&address, 300));
    beside(i);
    keep(NULL);
}

static void leaks_in_the_pool(long i) {
    (void)i;
    take(MIB);
}

static void (*const companions[])(long i) = {trains_on_variable_batches, empties_the_cache,
                                             shrinks_slowly, leaks_in_the_pool};

START_TEST(a_leak_outside_the_pool_is_exact_and_named) {
    beside = companions[_i];
    if (beside == shrinks_slowly) {
        fill_cache();
    }
    json_t *finding = about(run_loop(leaks_outside, NULL), "findings", "cuda");
    ck_assert_msg(finding != NULL, "%s", leakloop_message());
    ck_assert_double_eq_tol(number_at(finding, "per_iteration"), 300, 1e-3);
    ck_assert_uint_eq(json_array_size(at(finding, "sites")), 1);
    ck_assert_ptr_null(frame_in(at(finding, "sites.0"), "take"));
}
END_TEST

START_TEST(a_leak_in_the_pool_is_the_gauges_alone) {
    json_t *result = run_loop(leaks_in_the_pool, NULL);
    assert_verdict(result, "leak", "steady");
    ck_assert_uint_eq(json_array_size(at(result, "findings")), 1);
    assert_rate(about(result, "findings", "gauge:pool"), 2 * MIB);
}
END_TEST

static void leaks_fast(long i) {
    (void)i;
    take((size_t)99 * MIB);
}

START_TEST(a_pools_cap_follows_from_its_capacity) {
    pool.capacity = (int64_t)16 << 30;
    json_t *result = run_loop(leaks_fast, NULL);
    assert_verdict(result, "leak", "cap");
    ck_assert_double_eq(number_at(about(result, "meters", "gauge:pool"), "cap"), 4.0 * (1 << 30));
}
END_TEST

static void leaks_without_a_pool(long i) {
    (void)i;
    CUdeviceptr address;
    cuMemAlloc(&address, (size_t)100 * MIB);
}

static void leaks_pinned_memory(long i) {
    (void)i;
    void *address;
    must(cuMemAllocHost(&address, (size_t)100 * MIB));
}

START_TEST(a_device_has_its_own_cap_and_pinned_memory_the_hosts) {
    json_t *result = run_loop(_i ? leaks_pinned_memory : leaks_without_a_pool, NULL);
    assert_verdict(result, "leak", "cap");
    double hosts = number_at(about(result, "meters", "heap"), "cap");
    ck_assert_double_eq(number_at(about(result, "meters", "cuda"), "cap"),
                        _i ? hosts : 20.0 * (1 << 30));
}
END_TEST

START_TEST(a_leak_that_fills_the_device_below_the_cap_is_no_full_buffer) {
    allocate_on(0, (size_t)78 << 30);
    assert_verdict(run_loop(leaks_without_a_pool, NULL), "leak", "cap");
}
END_TEST

START_TEST(a_pool_in_use_gives_a_verdict_while_a_profiler_has_cupti) {
    stand_in.subscribe_error = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    json_t *result = run_loop(trains_on_variable_batches, NULL);
    assert_verdict(result, "clean", "flat");
    assert_contains(string_at(about(result, "not_measured", "cuda"), "why"), "profiler");
    assert_contains(leakloop_message(), "cuda is not measured");
    assert_verdict(run_loop(leaks_in_the_pool, NULL), "leak", "steady");
}
END_TEST

static void stays_on_the_cpu(long i) { (void)i; }

START_TEST(so_does_one_on_a_device_that_is_not_used) {
    stand_in.subscribe_error = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    assert_verdict(run_loop(stays_on_the_cpu, NULL), "clean", "flat");
    assert_contains(leakloop_message(), "cuda is not measured");

    leakloop_gauge pinned = LEAKLOOP_GAUGE(.name = "reserved", .read = read_number,
                                           .context = &pool.reserved, .reserved_from = "cuda:host");
    ck_assert(!leakloop_gauge_remove("reserved") && !leakloop_gauge_add(&pinned));
    assert_verdict(run_loop(leaks_without_a_pool, NULL), "error", "blind");
}
END_TEST

void leakloop_python_give_way(void);

static void starts_a_profiler(long i) {
    trains_on_variable_batches(i);
    if (i == 5) {
        leakloop_python_give_way();
        must(stand_in.is_subscribed);
    }
}

START_TEST(cupti_can_be_given_up_in_the_middle_of_a_loop) {
    json_t *result = run_loop(starts_a_profiler, NULL);
    assert_verdict(result, "clean", "flat");
    assert_contains(string_at(about(result, "not_measured", "cuda"), "why"), "profiler");
    assert_nothing_held(run_loop(trains_on_variable_batches, NULL));
}
END_TEST

START_TEST(no_pool_excuses_a_cupti_that_is_broken) {
    stand_in.subscribe_error = CUPTI_ERROR_UNKNOWN;
    assert_verdict(run_loop(trains_on_variable_batches, NULL), "error", "blind");
}
END_TEST

static const char *const misnamed[] = {"",        "cuda",  "cuda:",           "cuda:-1",
                                       "cuda:0x", "xpu:0", "cuda:99999999999"};

START_TEST(a_reserve_names_its_device) {
    leakloop_gauge gauge =
        LEAKLOOP_GAUGE(.name = "other", .read = read_number, .reserved_from = misnamed[_i]);
    const char *refusal = leakloop_gauge_add(&gauge);
    assert_contains(refusal, "cuda:host");
}
END_TEST

#define LIBTORCH "gauge:libtorch.cuda"

static void load_libtorch(void) {
    allocate_segment = stand_in_function("libc10_cuda.so", "library_allocate");
}

START_TEST(libtorchs_reserve_follows_the_largest_batch_past_the_cap) {
    seed = (unsigned)_i;
    stand_in.memory = (size_t)(_i % 2 ? 4 : 6) << 30;
    json_t *result = run_loop(trains_on_variable_batches, NULL);
    ck_assert_msg(!strcmp(string_at(result, "verdict"), "clean"), "%s", leakloop_message());
    ck_assert_double_eq(number_at(about(result, "meters", "cuda"), "final"), 0);
    ck_assert_double_eq(number_at(about(result, "meters", LIBTORCH), "final"), pool.reserved);
    ck_assert_double_gt(pool.reserved, number_at(about(result, "meters", LIBTORCH), "cap"));
}
END_TEST

START_TEST(a_leak_in_libtorchs_pool_is_found_by_its_reserve) {
    json_t *result = run_loop(_i ? leaks_fast : leaks_in_the_pool, NULL);
    assert_verdict(result, "leak", _i ? "cap" : "steady");
    assert_rate(about(result, "findings", LIBTORCH), (_i ? 100.0 : 2.0) * MIB);
    ck_assert_ptr_null(about(result, "findings", "cuda"));
}
END_TEST

int main(void) {
    Suite *suite = suite_create("cuda/pools");
    TCase *tests = add_device_case(suite, "pools");
    tcase_add_checked_fixture(tests, add_gauges, NULL);
    tcase_add_loop_test(tests, a_reserve_that_grows_is_only_shown, 0, SEEDS);
    tcase_add_loop_test(tests, giving_back_a_reserve_from_before_the_loop_changes_nothing, 0, 2);
    add_table_test(tests, a_leak_outside_the_pool_is_exact_and_named, companions);
    tcase_add_test(tests, a_leak_in_the_pool_is_the_gauges_alone);
    tcase_add_test(tests, a_pools_cap_follows_from_its_capacity);
    tcase_add_loop_test(tests, a_device_has_its_own_cap_and_pinned_memory_the_hosts, 0, 2);
    tcase_add_test(tests, a_leak_that_fills_the_device_below_the_cap_is_no_full_buffer);
    tcase_add_test(tests, a_pool_in_use_gives_a_verdict_while_a_profiler_has_cupti);
    tcase_add_test(tests, cupti_can_be_given_up_in_the_middle_of_a_loop);
    tcase_add_test(tests, no_pool_excuses_a_cupti_that_is_broken);
    add_table_test(tests, a_reserve_names_its_device, misnamed);
    tcase_add_test(tests, so_does_one_on_a_device_that_is_not_used);

    TCase *libtorch = add_device_case(suite, "libtorch");
    tcase_add_checked_fixture(libtorch, load_libtorch, NULL);
    tcase_add_loop_test(libtorch, libtorchs_reserve_follows_the_largest_batch_past_the_cap, 0,
                        SEEDS);
    tcase_add_loop_test(libtorch, a_leak_in_libtorchs_pool_is_found_by_its_reserve, 0, 2);
    tcase_add_loop_test(libtorch, a_leak_outside_the_pool_is_exact_and_named, 0, 2);
    return suite_run(suite);
}
