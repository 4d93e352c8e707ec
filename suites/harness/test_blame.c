/* Which stacks are blamed, and which are suppressed. */
#include "loops.h"
#include "suite.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>

static int wrapper_line, caller_line;

static NOINLINE void *wrapper(void *old, size_t size) {
    void *block = (wrapper_line = __LINE__, realloc(old, size));
    keep(block);
    return block;
}

static inline __attribute__((always_inline)) void inlined_leak(size_t size) {
    hoard((caller_line = __LINE__, wrapper(NULL, size)));
}

static NOINLINE void large_leak(void) {
    inlined_leak(300);
    keep(NULL);
}

static NOINLINE void small_leak(void) {
    hoard(wrapper(NULL, 10));
    hoard(wrapper(NULL, 10));
    keep(NULL);
}

enum { RING = 400, PERIOD = 50 };
static void *ring[RING], *sawteeth[PERIOD], *batch, *buffer;

static NOINLINE void healthy_memory(long i) {
    free(ring[i % RING]);
    ring[i % RING] = wrapper(NULL, 5000);
    sawteeth[i % PERIOD] = wrapper(NULL, 20000);
    for (int k = 0; i % PERIOD == PERIOD - 1 && k < PERIOD; k++) {
        free(sawteeth[k]);
        sawteeth[k] = NULL;
    }
    free(batch);
    batch = wrapper(NULL, 1 + (size_t)(i * 7919 % 30011));
    if (i == 300) {
        hoard(wrapper(NULL, 1 << 20));
    }
}

static void free_healthy_memory(void) {
    for (int k = 0; k < RING; k++) {
        free(ring[k]);
        free(k < PERIOD ? sawteeth[k] : NULL);
    }
    free(batch);
    free(buffer);
    memset(ring, 0, sizeof ring);
    memset(sawteeth, 0, sizeof sawteeth);
    batch = buffer = NULL;
}

static void two_leaks(long i) {
    healthy_memory(i);
    small_leak();
    large_leak();
    keep(NULL);
}

START_TEST(sites_are_ranked_and_healthy_memory_is_not_among_them) {
    json_t *finding = at(run_loop(two_leaks, NULL), "findings.0");
    assert_rate(finding, 320);
    ck_assert_uint_eq(json_array_size(at(finding, "sites")), 3);
    assert_rate(at(finding, "sites.0"), 300);
    ck_assert_double_eq_tol(number_at(finding, "sites.0.blocks_per_iteration"), 1, 0.01);
    ck_assert_ptr_nonnull(frame_in(at(finding, "sites.1"), "small_leak"));
    ck_assert_ptr_nonnull(frame_in(at(finding, "sites.2"), "small_leak"));
}
END_TEST

START_TEST(a_stack_starts_at_the_programs_call_and_shows_inlined_frames) {
    json_t *stack = at(run_loop(two_leaks, WITH(.iterations = 1024)), "findings.0.sites.0.stack");
    ck_assert_str_eq(string_at(stack, "0.function"), "wrapper");
    ck_assert_double_eq(number_at(stack, "0.line"), wrapper_line);
    assert_contains(string_at(stack, "0.file"), "/suites/harness/test_blame.c");
    ck_assert_str_eq(string_at(stack, "1.function"), "inlined_leak");
    ck_assert_double_eq(number_at(stack, "1.line"), caller_line);
    ck_assert_str_eq(string_at(stack, "2.function"), "large_leak");
    ck_assert_str_eq(string_at(stack, "3.function"), "two_leaks");
}
END_TEST

static NOINLINE void every_hundredth(long i) {
    if (i % 100 == 99) {
        hoard(wrapper(NULL, 800));
    }
    keep(NULL);
}

static NOINLINE void doubling(long i) {
    if ((i & (i - 1)) == 0) {
        buffer = wrapper(buffer, 16 * (size_t)i + 16);
    }
    keep(NULL);
}

static NOINLINE void creeping(long i) {
    buffer = wrapper(buffer, 8 * (size_t)i + 8);
    keep(NULL);
}

static NOINLINE void *on_worker(void *unused) {
    hoard(wrapper(NULL, 8));
    return unused;
}

static void starts_worker(long i) {
    (void)i;
    pthread_t worker;
    if (pthread_create(&worker, NULL, on_worker, NULL) != 0 || pthread_join(worker, NULL) != 0) {
        abort();
    }
}

static const struct {
    void (*leak)(long i);
    const char *function, *reason;
} hard_to_see[] = {
    {every_hundredth, "every_hundredth", "steady"},
    {doubling, "doubling", "stair"},
    {creeping, "creeping", "steady"},
    {starts_worker, "on_worker", "steady"},
};
static void (*hidden_leak)(long i);

static void leak_among_healthy(long i) {
    healthy_memory(i);
    hidden_leak(i);
}

START_TEST(rare_and_distant_allocators_are_named) {
    hidden_leak = hard_to_see[_i].leak;
    json_t *result = run_loop(leak_among_healthy, NULL);
    assert_verdict(result, "leak", hard_to_see[_i].reason);
    ck_assert_uint_eq(json_array_size(at(result, "findings.0.sites")), 1);
    ck_assert_ptr_nonnull(frame_in(at(result, "findings.0.sites.0"), hard_to_see[_i].function));
    assert_rate(at(result, "findings.0"), 8);
}
END_TEST

static NOINLINE void *batch_block(void) { return wrapper(NULL, 40); }

/* Hundreds of calls an iteration, from one stack, of which one block in every ten iterations stays.
 */
static void leaks_from_a_busy_stack(long i) {
    static void *held[300];
    long count = 100 + i * 7919 % 200;
    for (long k = 0; k < 300; k++) {
        free(held[k]);
        held[k] = k < count && i >= 0 ? batch_block() : NULL;
    }
    if (i >= 0 && i % 10 == 0) {
        hoard(held[0]);
        held[0] = NULL;
    }
}

START_TEST(a_leak_that_shares_a_busy_stack_is_named) {
    json_t *result = run_loop(leaks_from_a_busy_stack, NULL);
    leaks_from_a_busy_stack(-1);
    assert_verdict(result, "leak", "steady");
    ck_assert_ptr_nonnull(frame_in(at(result, "findings.0.sites.0"), "leaks_from_a_busy_stack"));
    ck_assert_double_eq_tol(number_at(result, "findings.0.per_iteration"), 4, 0.4);
}
END_TEST

static void large_and_occasional(long i) {
    large_leak();
    if (i * 7919 % 1009 < 10) {
        hoard(wrapper(NULL, 4000));
    }
}

START_TEST(an_occasional_site_is_part_of_the_rate_and_of_the_allowance) {
    json_t *finding = at(run_loop(large_and_occasional, WITH(.allowed_growth = 310)), "findings.0");
    ck_assert_double_eq_tol(number_at(finding, "per_iteration"), 340, 15);
}
END_TEST

static ucontext_t caller, coroutine;

static void leaks_in_a_coroutine(void) {
    for (;;) {
        large_leak();
        swapcontext(&coroutine, &caller);
    }
}

static void resumes(long i) {
    (void)i;
    swapcontext(&caller, &coroutine);
}

START_TEST(a_stack_is_taken_where_there_is_little_room) {
    size_t page = (size_t)getpagesize();
    char *stack = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_int_eq(mprotect(stack, page, PROT_NONE), 0);
    ck_assert_int_eq(getcontext(&coroutine), 0);
    large_leak(); /* The loader needs room too, when it first binds a call. */
    coroutine.uc_stack = (stack_t){.ss_sp = stack + page, .ss_size = page};
    makecontext(&coroutine, leaks_in_a_coroutine, 0);
    json_t *result = run_loop(resumes, NULL);
    ck_assert_ptr_nonnull(frame_in(at(result, "findings.0.sites.0"), "leaks_in_a_coroutine"));
}
END_TEST

START_TEST(suppressed_growth_is_counted_and_the_rest_is_judged) {
    const char *path = write_scratch_file("known.supp", "leak:unused\nleak:^inlined_leak$\n");
    json_t *result = run_loop(two_leaks, WITH(.suppressions = path));
    assert_verdict(result, "leak", "steady");
    assert_rate(at(result, "findings.0"), 20);
    ck_assert_ptr_nonnull(frame_in(at(result, "findings.0.sites.0"), "small_leak"));
    ck_assert_uint_eq(json_array_size(at(result, "suppressed")), 1);
    ck_assert_str_eq(string_at(result, "suppressed.0.pattern"), "^inlined_leak$");
    assert_rate(at(result, "suppressed.0"), 300);
}
END_TEST

START_TEST(any_kind_of_leak_can_be_suppressed) {
    char content[64];
    snprintf(content, sizeof content, "leak:^%s\n", hard_to_see[_i].function);
    hidden_leak = hard_to_see[_i].leak;
    json_t *result =
        run_loop(leak_among_healthy, WITH(.suppressions = write_scratch_file("s", content)));
    ck_assert_msg(!strcmp(string_at(result, "verdict"), "clean"), "%s", leakloop_message());
    ck_assert_double_gt(number_at(result, "suppressed.0.total"), 0);
}
END_TEST

static void only_large_leak(long i) {
    (void)i;
    large_leak();
}

START_TEST(files_and_modules_match_too_but_never_lift_the_cap) {
    const char *path =
        write_scratch_file("s", _i ? "leak:harness/test_blame.c" : "leak:/test_blame$");
    assert_verdict(run_loop(only_large_leak, WITH(.suppressions = path)), "clean", "flat");
    path = write_scratch_file("s", "leak:large_leak");
    assert_verdict(run_loop(only_large_leak, WITH(.suppressions = path, .cap = 9000)), "leak",
                   "cap");
}
END_TEST

uintptr_t leakloop_python_stack(uintptr_t address);

enum { FIRST_LOOKS = 300 };
static long blocks_with_stacks;

static void renews_a_noisy_batch(long i) {
    enum { BATCH = 100 };
    static void *batch[BATCH];
    static unsigned seed = 1;
    for (size_t k = 0; k < BATCH; k++) {
        free(batch[k]);
        batch[k] = malloc(1 + (size_t)rand_r(&seed) % 1000);
    }
    blocks_with_stacks += i < FIRST_LOOKS && leakloop_python_stack((uintptr_t)batch[0]) != 0;
}

START_TEST(a_busy_site_that_only_jitters_pays_for_no_stacks) {
    json_t *result = run_loop(renews_a_noisy_batch, NULL);
    ck_assert_str_eq(string_at(result, "verdict"), "clean");
    ck_assert_double_gt(number_at(result, "iterations"), FIRST_LOOKS);
    ck_assert_int_eq(blocks_with_stacks, 0);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("blame");
    TCase *tests = add_loop_case(suite, "blame");
    tcase_add_checked_fixture(tests, NULL, free_healthy_memory);
    tcase_add_test(tests, sites_are_ranked_and_healthy_memory_is_not_among_them);
    tcase_add_test(tests, a_stack_starts_at_the_programs_call_and_shows_inlined_frames);
    add_table_test(tests, rare_and_distant_allocators_are_named, hard_to_see);
    tcase_add_test(tests, a_busy_site_that_only_jitters_pays_for_no_stacks);
    tcase_add_test(tests, a_leak_that_shares_a_busy_stack_is_named);
    tcase_add_test(tests, suppressed_growth_is_counted_and_the_rest_is_judged);
    add_table_test(tests, any_kind_of_leak_can_be_suppressed, hard_to_see);
    tcase_add_loop_test(tests, files_and_modules_match_too_but_never_lift_the_cap, 0, 2);
    tcase_add_test(tests, an_occasional_site_is_part_of_the_rate_and_of_the_allowance);
    tests = add_loop_case(suite, "unwinder");
    tcase_set_tags(tests, "unsanitized"); /* A checker's own malloc needs more room. */
    tcase_add_test(tests, a_stack_is_taken_where_there_is_little_room);
    return suite_run(suite);
}
