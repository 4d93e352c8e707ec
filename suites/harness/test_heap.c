/* The heap meter counts every way of allocating exactly. */
#include "loops.h"
#include "suite.h"

#include <dlfcn.h>
#include <malloc.h>

void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t xallocx(void *block, size_t size, size_t extra, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);

static size_t size;

static void *by_malloc(void) { return malloc(size); }
static void *by_calloc(void) { return calloc(size, 1); }
static void *by_realloc(void) { return realloc(malloc(3 * size), size); }
static void *by_reallocarray(void) { return reallocarray(malloc(1), size, 1); }
static void *by_memalign(void) { return memalign(64, size); }
static void *by_valloc(void) { return valloc(size); }
static void *by_mallocx(void) { return mallocx(size, 0); }
static void *by_rallocx(void) { return rallocx(mallocx(1, 0), size, 0); }

static void *by_posix_memalign(void) {
    void *block;
    return posix_memalign(&block, 32, size) == 0 ? block : NULL;
}

static void *by_strndup(void) {
    static char long_string[100000];
    memset(long_string, 'x', size);
    return strndup(long_string, size - 1);
}

static void *(*const ways[])(void) = {by_malloc,         by_calloc, by_realloc, by_reallocarray,
                                      by_memalign,       by_valloc, by_mallocx, by_rallocx,
                                      by_posix_memalign, by_strndup};
static void *(*way)(void);

static void keeps_one_frees_one(long i) {
    (void)i;
    void *freed = way();
    hoard(way());
    free(freed);
}

START_TEST(each_call_counts_the_size_as_requested) {
    static const size_t sizes[] = {1, 9, 31, 32, 1000, 65534, 65535, 65536};
    way = ways[_i];
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size = sizes[i];
        json_t *result = run_loop(keeps_one_frees_one, WITH(.iterations = 32));
        ck_assert_double_eq(number_at(about(result, "meters", "heap"), "final"),
                            32.0 * (double)size);
        ck_assert_double_eq(number_at(result, "findings.0.per_iteration"), (double)size);
        ck_assert_double_eq(number_at(result, "findings.0.blocks_per_iteration"), 1);
    }
}
END_TEST

static void keeps_aligned(long i) {
    (void)i;
    hoard(aligned_alloc(64, 192));
}

static void keeps_nothing_but_a_block(long i) {
    (void)i;
    hoard(malloc(0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI): the case under test */
}

START_TEST(aligned_and_empty_blocks_count) {
    assert_rate(at(run_loop(keeps_aligned, WITH(.iterations = 32)), "findings.0"), 192);
    json_t *result = run_loop(keeps_nothing_but_a_block, NULL);
    assert_verdict(result, "leak", "steady");
    ck_assert_double_eq(number_at(result, "findings.0.blocks_per_iteration"), 1);
}
END_TEST

static void frees_by_jemalloc_calls(long i) {
    enum { ALIGN_64_AND_ZERO = 6 | 0x40 };
    char *zeroed = mallocx(100, ALIGN_64_AND_ZERO);
    if ((uintptr_t)zeroed % 64 != 0 || zeroed[99] != 0 ||
        xallocx(zeroed, 90, 0, ALIGN_64_AND_ZERO) < 90) {
        abort();
    }
    dallocx(zeroed, 0);
    sdallocx(mallocx((size_t)i + 1, 0), (size_t)i + 1, 0);
}

START_TEST(jemalloc_calls_balance) {
    json_t *result = run_loop(frees_by_jemalloc_calls, NULL);
    assert_verdict(result, "clean", "flat");
    ck_assert_double_eq(number_at(about(result, "meters", "heap"), "final"), 0);
    const char *preloaded = getenv("LD_PRELOAD");
    bool is_jemalloc_lane = preloaded && strstr(preloaded, "jemalloc");
    ck_assert_ptr_nonnull(
        about(result, is_jemalloc_lane ? "meters" : "not_measured", "jemalloc:active"));
}
END_TEST

enum { SLOTS = 6000 };
static void *slots[SLOTS];
static long slots_used;
static size_t replacement_size, leak_size;

static void fill_slots(long count, size_t each) {
    for (slots_used = 0; slots_used < count; slots_used++) {
        slots[slots_used] = malloc(each);
    }
}

static void empty_slots(void) {
    for (long i = 0; i < slots_used; i++) {
        free(slots[i]);
    }
}

static void replaces_a_slot(long i) {
    free(slots[i % slots_used]);
    slots[i % slots_used] = replacement_size ? malloc(replacement_size) : NULL;
    if (leak_size) {
        hoard(malloc(leak_size));
    }
}

static const struct {
    long slots;
    size_t replacement, leak;
    const char *verdict;
} from_before[] = {
    {300, 1000, 0, "clean"},        {2000, 1000, 0, "clean"},        {SLOTS, 1000, 0, "clean"},
    {SLOTS, 0, 0, "clean"},         {300, 1000, 1, "leak"},          {SLOTS, 1000, 1, "leak"},
    {SLOTS, 0, 64, "inconclusive"}, {SLOTS, 0, 700, "inconclusive"},
};

START_TEST(blocks_from_before_the_loop_neither_flag_nor_hide) {
    fill_slots(from_before[_i].slots, 1000);
    replacement_size = from_before[_i].replacement;
    leak_size = from_before[_i].leak;
    json_t *result = run_loop(replaces_a_slot, NULL);
    empty_slots();
    ck_assert_str_eq(string_at(result, "verdict"), from_before[_i].verdict);
    if (at(result, "findings.0")) {
        assert_rate(at(result, "findings.0"), (double)leak_size);
    }
}
END_TEST

static void grows_an_arena(long i) {
    if ((i & (i - 1)) == 0) {
        hoard(malloc(16 * (size_t)i + 16));
    }
}

START_TEST(an_arena_of_doubling_chunks_is_a_stair) {
    json_t *result = run_loop(grows_an_arena, NULL);
    assert_verdict(result, "leak", "stair");
    ck_assert_ptr_nonnull(frame_in(at(result, "findings.0.sites.0"), "grows_an_arena"));
}
END_TEST

static void drains_small_blocks_and_leaks_rarely(long i) {
    free(slots[i]);
    slots[i] = NULL;
    if (i % 50 == 0) {
        hoard(malloc(500));
    }
}

START_TEST(a_drain_of_small_blocks_does_not_excuse_a_leak) {
    fill_slots(SLOTS, 24);
    json_t *result = run_loop(drains_small_blocks_and_leaks_rarely, NULL);
    empty_slots();
    assert_verdict(result, "inconclusive", "unsettled");
}
END_TEST

static void adds_a_chunk_like_a_deque(long i) {
    if (i % 128 == 127) {
        hoard(malloc(512));
    }
}

START_TEST(a_chunk_in_the_last_iteration_of_a_look_is_seen) {
    json_t *result = run_loop(adds_a_chunk_like_a_deque, NULL);
    assert_verdict(result, "leak", "steady");
    assert_rate(at(result, "findings.0"), 4);
}
END_TEST

static unsigned seed;

/* As std::string does: each entry keeps the largest capacity that it has needed. */
static void reassigns_cache_entries(long i) {
    (void)i;
    static size_t capacities[256];
    size_t key = (size_t)rand_r(&seed) % 256, needed = 20 + (size_t)rand_r(&seed) % 500;
    if (!slots[key] || needed > capacities[key]) {
        capacities[key] = slots[key] && needed < 2 * capacities[key] ? 2 * capacities[key] : needed;
        void *larger = malloc(capacities[key]);
        free(slots[key]);
        slots[key] = larger;
    }
    if (leak_size) {
        hoard(malloc(leak_size));
    }
}

START_TEST(a_cache_whose_entries_regrow_is_neither_flagged_nor_blamed) {
    seed = (unsigned)_i;
    slots_used = 256;
    leak_size = _i % 2 ? 8 : 0;
    json_t *result = run_loop(reassigns_cache_entries, NULL);
    empty_slots();
    ck_assert_str_eq(string_at(result, "verdict"), leak_size ? "leak" : "clean");
    if (leak_size) {
        assert_rate(at(result, "findings.0"), 8);
    }
}
END_TEST

START_TEST(a_pending_dlerror_survives_an_allocation) {
    ck_assert_ptr_null(dlopen("no-such-library.so", RTLD_NOW));
    hoard(aligned_alloc(64, 64));
    ck_assert_ptr_nonnull(dlerror());
}
END_TEST

int main(void) {
    Suite *suite = suite_create("heap");
    TCase *tests = add_loop_case(suite, "heap");
    add_table_test(tests, each_call_counts_the_size_as_requested, ways);
    tcase_add_test(tests, aligned_and_empty_blocks_count);
    tcase_add_test(tests, jemalloc_calls_balance);
    add_table_test(tests, blocks_from_before_the_loop_neither_flag_nor_hide, from_before);
    tcase_add_test(tests, an_arena_of_doubling_chunks_is_a_stair);
    tcase_add_test(tests, a_drain_of_small_blocks_does_not_excuse_a_leak);
    tcase_add_test(tests, a_chunk_in_the_last_iteration_of_a_look_is_seen);
    tcase_add_loop_test(tests, a_cache_whose_entries_regrow_is_neither_flagged_nor_blamed, 0, 6);
    tcase_add_test(tests, a_pending_dlerror_survives_an_allocation);
    return suite_run(suite);
}
