/* The meters stay exact, and the program stays alive, under abuse. */
#include "loops.h"
#include "suite.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 64, MAILBOXES = 256, SWAPS = 20 };

static pthread_t workers[WORKERS];
static pthread_barrier_t barrier;
static void *_Atomic mailboxes[MAILBOXES];
static _Atomic bool stopping;
static _Atomic unsigned seeds;
static size_t leak_size;

/* Each block is most likely freed by some other thread. */
static void swap_blocks(unsigned *seed) {
    for (int k = 0; k < SWAPS; k++) {
        size_t size = 1 + (size_t)rand_r(seed) % (k ? 200 : 100000);
        void *block = k % 4 ? malloc(size) : realloc(malloc(8), size);
        free(atomic_exchange(&mailboxes[rand_r(seed) % MAILBOXES], block));
    }
}

static void empty_mailboxes(void) {
    for (int k = 0; k < MAILBOXES; k++) {
        free(atomic_exchange(&mailboxes[k], NULL));
    }
}

static NOINLINE void planted_leak(void) {
    if (leak_size) {
        hoard(malloc(leak_size));
    }
    keep(NULL);
}

static void *work_in_step(void *is_first) {
    unsigned seed = seeds++;
    for (pthread_barrier_wait(&barrier); !stopping; pthread_barrier_wait(&barrier)) {
        swap_blocks(&seed);
        if (is_first) {
            planted_leak();
        }
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void one_round(long i) {
    (void)i;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    empty_mailboxes();
}

static void start_workers(int count, void *(*work)(void *is_first)) {
    for (int k = 0; k < count; k++) {
        ck_assert_int_eq(pthread_create(&workers[k], NULL, work, k ? NULL : workers), 0);
    }
}

static void join_workers(int count) {
    for (int k = 0; k < count; k++) {
        pthread_join(workers[k], NULL);
    }
    empty_mailboxes();
}

static void assert_only_the_planted_leak(json_t *result) {
    ck_assert_msg(!strcmp(string_at(result, "verdict"), leak_size ? "leak" : "clean"), "%s",
                  leakloop_message());
    if (leak_size) {
        ck_assert_uint_eq(json_array_size(at(result, "findings")), 1);
        ck_assert_msg(frame_in(at(result, "findings.0.sites.0"), "planted_leak"), "%s",
                      leakloop_message());
        assert_rate(at(result, "findings.0"), (double)leak_size);
    }
}

START_TEST(sixty_four_threads_free_each_others_blocks) {
    leak_size = (size_t)_i;
    pthread_barrier_init(&barrier, NULL, WORKERS + 1);
    start_workers(WORKERS, work_in_step);
    one_round(0); /* Every worker has finished starting up. */
    json_t *result = run_loop(one_round, WITH(.iterations = 128));
    stopping = true;
    pthread_barrier_wait(&barrier);
    join_workers(WORKERS);
    assert_only_the_planted_leak(result);
    ck_assert_double_eq(number_at(about(result, "meters", "heap"), "final"), 128.0 * _i);
}
END_TEST

static void *work_once(void *is_first) {
    unsigned seed = seeds++;
    swap_blocks(&seed);
    if (is_first) {
        planted_leak();
    }
    return NULL;
}

static void short_lived_workers(long i) {
    (void)i;
    for (int k = 0; k < 3; k++) {
        pthread_create(&workers[k], NULL, work_once, k ? NULL : workers);
    }
    join_workers(3);
}

START_TEST(threads_that_exit_leave_their_counts_behind) {
    leak_size = (size_t)_i;
    assert_only_the_planted_leak(run_loop(short_lived_workers, NULL));
}
END_TEST

static void *work_freely(void *unused) {
    unsigned seed = seeds++;
    while (!stopping) {
        swap_blocks(&seed);
        munmap(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    }
    return unused;
}

static long children_failed;

static void forks_now_and_then(long i) {
    planted_leak();
    pid_t child = i % 32 == 31 ? fork() : -1;
    if (child == 0) {
        alarm(60);
        unsigned seed = 0;
        swap_blocks(&seed);
        _exit(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    }
    int status = 0;
    children_failed += child > 0 && (waitpid(child, &status, 0) != child || status != 0);
}

START_TEST(forking_under_load_hangs_no_child) {
    leak_size = 24;
    start_workers(3, work_freely);
    json_t *result = run_loop(forks_now_and_then, NULL);
    stopping = true;
    join_workers(3);
    ck_assert_int_eq(children_failed, 0);
    ck_assert_ptr_nonnull(
        frame_in(at(about(result, "findings", "heap"), "sites.0"), "planted_leak"));
}
END_TEST

static void leaks_beside_busy_threads(long i) {
    (void)i;
    planted_leak();
    usleep(20);
}

START_TEST(loops_begin_and_end_while_threads_allocate) {
    start_workers(3, work_freely);
    leak_size = 1 << 20;
    for (int loop = 0; loop < 10; loop++) {
        json_t *result = run_loop(leaks_beside_busy_threads, WITH(.cap = 40 << 20));
        assert_verdict(result, "leak", "cap");
        free_hoard();
    }
    stopping = true;
    join_workers(3);
}
END_TEST

static void loads_and_unloads(long i) {
    (void)i;
    void *plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
    void *(*allocate)(size_t) = plugin ? dlsym(plugin, "plugin_allocate") : NULL;
    if (!allocate) {
        abort();
    }
    (leak_size ? hoard : free)(allocate(leak_size + 1));
    dlclose(plugin);
}

START_TEST(a_library_is_blamed_after_it_was_unloaded) {
    ck_assert_str_eq(string_at(run_loop(loads_and_unloads, NULL), "verdict"), "clean");
    leak_size = 99;
    json_t *finding = at(run_loop(loads_and_unloads, NULL), "findings.0");
    assert_rate(finding, 100);
    ck_assert_str_eq(string_at(finding, "sites.0.stack.0.function"), "plugin_allocate");
    assert_contains(string_at(finding, "sites.0.stack.0.file"), "plugin.c");
}
END_TEST

static volatile size_t impossible = SIZE_MAX / 2;

static void fails_to_allocate(long i) {
    (void)i;
    void *kept = malloc(100), *aligned = NULL;
    /* Volatile, or clang takes the calls for successful and removes them. */
    void *volatile attempts[] = {malloc(impossible), calloc(impossible, 4)};
    void *grown = realloc(kept, impossible);
    keep(grown);
    if (attempts[0] || attempts[1] || grown || posix_memalign(&aligned, 64, impossible) == 0) {
        abort();
    }
    (leak_size ? hoard : free)(kept);
}

START_TEST(failed_allocations_count_for_nothing) {
    leak_size = (size_t)_i;
    json_t *result = run_loop(fails_to_allocate, WITH(.iterations = 64));
    ck_assert_double_eq(number_at(about(result, "meters", "heap"), "final"), 6400.0 * _i);
}
END_TEST

static const size_t huge = (5UL << 30) + 3;

static void holds_one_huge_block(long i) {
    if (i == 0) {
        void *freed = malloc(huge);
        keep(freed);
        free(freed);
        hoard(malloc(huge));
    }
}

START_TEST(a_block_over_four_gibibytes_is_exact_and_no_leak) {
    json_t *result = run_loop(holds_one_huge_block, NULL);
    assert_verdict(result, "clean", "flat");
    ck_assert_double_eq(number_at(about(result, "meters", "heap"), "final"), (double)huge);
}
END_TEST

enum { GROUPS = 6 };
static size_t group_size;

static void makes_state_lazily(long i) {
    if (i < GROUPS) {
        hoard(malloc(group_size));
    }
}

START_TEST(the_default_cap_follows_the_memory_that_the_process_may_use) {
    double cap = number_at(about(run_loop(makes_state_lazily, NULL), "meters", "heap"), "cap");
    double installed = (double)sysconf(_SC_PHYS_PAGES) * getpagesize();
    ck_assert_double_le(cap, installed / 4);
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){8UL << 30, 8UL << 30}), 0);
    group_size = (size_t)(cap < 1.7e9 ? cap : 1.7e9) / GROUPS;
    assert_verdict(run_loop(makes_state_lazily, NULL), "clean", "flat");
}
END_TEST

static void *volatile untouched;

static void loses_a_fiftieth_of_the_cap(long i) {
    (void)i;
    untouched = malloc(leak_size);
}

START_TEST(leaking_loops_share_the_cap_of_their_process) {
    double cap = number_at(about(run_loop(makes_state_lazily, NULL), "meters", "heap"), "cap");
    double lost = 0;
    leak_size = (size_t)cap / 50;
    for (int i = 0; i < 6; i++) {
        /* A fixed length takes no word of an earlier loop's holder. */
        json_t *result = run_loop(loses_a_fiftieth_of_the_cap,
                                  &(leakloop_options)LEAKLOOP_OPTIONS(.iterations = 100));
        assert_verdict(result, "leak", "cap");
        lost += number_at(result, "iterations") * (double)leak_size;
    }
    ck_assert_double_le(lost, 2.5 * cap);
}
END_TEST

START_TEST(a_fast_leak_is_flagged_before_the_address_space_runs_out) {
    leak_size = 100000000;
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){4UL << 30, 4UL << 30}), 0);
    json_t *result = run_loop(leaks_beside_busy_threads, NULL);
    assert_verdict(result, "leak", "cap");
    assert_only_the_planted_leak(result);
}
END_TEST

static void takes_what_there_is(long i) {
    (void)i;
    void *block = malloc(1500000000);
    if (block) {
        hoard(block);
    }
}

START_TEST(a_leak_that_has_taken_everything_is_not_flat) {
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){4UL << 30, 4UL << 30}), 0);
    json_t *result = run_loop(takes_what_there_is, NULL);
    assert_verdict(result, "leak", "cap");
    assert_rate(at(result, "findings.0"), 1500000000);
}
END_TEST

static sem_t jobs;
static void *_Atomic inputs[4096];

static void *work_when_woken(void *unused) {
    for (long i = 0; sem_wait(&jobs) == 0 && !stopping; i++) {
        free(inputs[i]);
        planted_leak();
    }
    return unused;
}

static void wakes_the_worker(long i) {
    inputs[i] = malloc(400);
    sem_post(&jobs);
}

START_TEST(a_worker_that_is_not_waited_for_gets_the_same_verdict) {
    leak_size = _i % 2 ? 64 : 0;
    sem_init(&jobs, 0, 0);
    start_workers(1, work_when_woken);
    json_t *result = run_loop(wakes_the_worker, NULL);

    stopping = true;
    sem_post(&jobs);
    join_workers(1);
    assert_only_the_planted_leak(result);
}
END_TEST

static _Atomic long waiting_jobs;

static void *spin_for_jobs(void *unused) {
    while (!stopping) {
        if (waiting_jobs > 0) {
            waiting_jobs--;
            planted_leak();
        } else {
            sched_yield();
        }
    }
    return unused;
}

static void submits_a_job(long i) { waiting_jobs += i >= 0; }

START_TEST(a_spinning_worker_on_the_same_core_gets_its_turns) {
    cpu_set_t one_core;
    CPU_ZERO(&one_core);
    CPU_SET(sched_getcpu(), &one_core);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one_core, &one_core), 0);
    leak_size = 1000;
    start_workers(1, spin_for_jobs);
    json_t *result = run_loop(submits_a_job, NULL);
    stopping = true;
    join_workers(1);
    ck_assert_str_eq(string_at(result, "verdict"), "leak");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("stress");
    TCase *tests = add_loop_case(suite, "threads");
    tcase_add_loop_test(tests, sixty_four_threads_free_each_others_blocks, 0, 2);
    tcase_add_loop_test(tests, threads_that_exit_leave_their_counts_behind, 0, 2);
    tcase_add_test(tests, loops_begin_and_end_while_threads_allocate);
    tests = add_loop_case(suite, "loading");
    tcase_add_test(tests, a_library_is_blamed_after_it_was_unloaded);
    /* The sanitizers' own allocators hang after such a fork, and need more address space. */
    tests = add_loop_case(suite, "limits");
    tcase_set_tags(tests, "unsanitized");
    tcase_add_test(tests, forking_under_load_hangs_no_child);
    tcase_add_loop_test(tests, failed_allocations_count_for_nothing, 0, 2);
    tcase_add_test(tests, a_block_over_four_gibibytes_is_exact_and_no_leak);
    tcase_add_test(tests, the_default_cap_follows_the_memory_that_the_process_may_use);
    tcase_add_test(tests, leaking_loops_share_the_cap_of_their_process);
    tcase_add_test(tests, a_spinning_worker_on_the_same_core_gets_its_turns);
    tcase_add_test(tests, a_fast_leak_is_flagged_before_the_address_space_runs_out);
    tcase_add_test(tests, a_leak_that_has_taken_everything_is_not_flat);
    tcase_add_loop_test(tests, a_worker_that_is_not_waited_for_gets_the_same_verdict, 0, 10);
    return suite_run(suite);
}
