/* A program behaves as it would without leakloop. A hang fails by Check's timeout. */
#include "loops.h"
#include "suite.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())

/* Arm allows no smaller one. */
#ifdef __aarch64__
enum { SMALL_STACK = 128 << 10 };
#else
enum { SMALL_STACK = 64 << 10 };
#endif

enum { HANG_SECONDS = 120, SEEDS = 6 };

static _Atomic int harm_done;

/* Check's assertions allocate, and are not for other threads. */
#define EXPECT(condition) ((condition) ? (void)0 : (void)(harm_done = __LINE__))
#define assert_unharmed() ck_assert_msg(!harm_done, "line %d", (int)harm_done)

static void *map(size_t size) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void maps_a_page(void) { EXPECT(munmap(map(PAGE), PAGE) == 0); }

/* Each call has one of a million stacks, so that new ones keep being recorded. */
static NOINLINE void allocates_deeply(unsigned path, int depth) {
    static void *_Atomic latest;
    if (depth == 0) {
        free(atomic_exchange(&latest, malloc(16)));
    } else if (path % 2) {
        allocates_deeply(path / 2, depth - 1);
        keep(NULL);
    } else {
        allocates_deeply(path / 2, depth - 1);
        keep(&depth);
    }
}

static void loads(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    EXPECT(library && dlclose(library) == 0);
}

static void run_thread(void *(*work)(void *), void *argument, void *stack) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack) {
        pthread_attr_setstack(&attributes, stack, SMALL_STACK);
    }
    EXPECT(pthread_create(&thread, &attributes, work, argument) == 0 &&
           pthread_join(thread, NULL) == 0);
    pthread_attr_destroy(&attributes);
}

static void *with_a_cancellation_pending(void *has_returned) {
    pthread_cancel(pthread_self());
    allocates_deeply(0, 2);
    maps_a_page();
    *(bool *)has_returned = true;
    pthread_testcancel();
    return NULL;
}

static void cancels(void) {
    bool has_returned = false;
    run_thread(with_a_cancellation_pending, &has_returned, NULL);
    EXPECT(has_returned);
}

/* The test's own loading would leave the loader's locks to a child just as well. */
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static void maps_in_the_child(void) { maps_a_page(); }

static void register_before_leakloop(void) { pthread_atfork(NULL, NULL, maps_in_the_child); }
__attribute__((section(".preinit_array"),
               used)) static void (*const early)(void) = register_before_leakloop;

static void forks(bool with_handlers) {
    pthread_mutex_lock(&loading);
    pid_t child = with_handlers ? fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        maps_a_page();
        _exit(harm_done || (with_handlers && !dlopen(PLUGIN_PATH, RTLD_NOW)));
    }
    pthread_mutex_unlock(&loading);
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

/* As a conservative collector's handler does, it looks at where the thread is, and maps memory. */
static thread_local uintptr_t stack_start, stack_size;

static void inspects_the_stack(int signal) {
    EXPECT(!stack_size || (uintptr_t)&signal - stack_start < stack_size);
    maps_a_page();
}

static void note_own_stack(void) {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    size_t size;
    pthread_attr_getstack(&attributes, (void **)&stack_start, &size);
    stack_size = size;
    pthread_attr_destroy(&attributes);
}

static void allocates_and_returns(void) { allocates_deeply(1, 3); }

static void runs_a_coroutine(void) {
    ucontext_t caller, coroutine;
    char *stack = map(3UL * PAGE);
    mprotect(stack, PAGE, PROT_NONE);
    mprotect(stack + 2UL * PAGE, PAGE, PROT_NONE);
    getcontext(&coroutine);
    sigaddset(&coroutine.uc_sigmask, SIGUSR1);
    coroutine.uc_stack = (stack_t){.ss_sp = stack + PAGE, .ss_size = PAGE};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, allocates_and_returns, 0);
    uintptr_t size = stack_size;
    stack_size = 0; /* The signal may come half way through the switch. */
    pthread_sigmask(SIG_SETMASK, &coroutine.uc_sigmask, NULL);
    swapcontext(&caller, &coroutine);
    stack_size = size;
    sigdelset(&coroutine.uc_sigmask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &coroutine.uc_sigmask, NULL);
    munmap(stack, 3UL * PAGE);
}

enum { WORKERS = 3 };
static pthread_t workers[WORKERS];
static _Atomic bool has_started, is_stopping;
static _Atomic long moves;

static void make_a_move(unsigned *seed) {
    int move = rand_r(seed) % 400;
    if (move < 2) {
        forks(move == 0);
    } else if (move < 4) {
        pthread_mutex_lock(&loading);
        loads(move == 2 ? PLUGIN_PATH : STARTING_PLUGIN_PATH);
        pthread_mutex_unlock(&loading);
    } else if (move < 8) {
        cancels();
    } else if (move < 12) {
        runs_a_coroutine();
    } else if (move < 60) {
        pthread_kill(workers[move % WORKERS], SIGUSR1);
    } else if (move < 200) {
        maps_a_page();
    } else {
        allocates_deeply((unsigned)rand_r(seed), 12);
    }
    moves++;
}

static void *misbehaves(void *seed) {
    note_own_stack();
    while (!has_started) {
        sched_yield();
    }
    while (!is_stopping) {
        make_a_move(seed);
    }
    return NULL;
}

static NOINLINE void leaks(long i) {
    (void)i;
    hoard(malloc(1000));
    keep(NULL);
}

static void leaks_amid_moves(long i) {
    leaks(i);
    for (long until = moves + 20; moves < until;) {
        sched_yield();
    }
}

/* With suppressions, stacks are taken from the start. */
static const leakloop_options *with_stacks(uint64_t iterations) {
    static leakloop_options options;
    options = (leakloop_options)LEAKLOOP_OPTIONS(.iterations = iterations,
                                                 .suppressions = write_scratch_file(
                                                     "s", "leak:nothing_at_all"));
    return &options;
}

START_TEST(forks_loading_cancellation_signals_and_small_stacks_mix) {
    enum { ITERATIONS = 256 };
    unsigned seeds[WORKERS];
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = inspects_the_stack, .sa_flags = SA_RESTART}, NULL);
    allocates_and_returns(); /* The loader needs room when it first binds a call. */
    const leakloop_options *options = with_stacks(ITERATIONS);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, SMALL_STACK);
    for (unsigned k = 0; k < WORKERS; k++) {
        seeds[k] = (unsigned)_i / 2 * WORKERS + k;
        ck_assert_int_eq(pthread_create(&workers[k], &small, misbehaves, &seeds[k]), 0);
    }
    has_started = true;
    leakloop_run *run = _i % 2 ? leakloop_begin("mix", options) : NULL;
    for (long i = 0; run ? leakloop_next(run) : i < ITERATIONS; i++) {
        leaks_amid_moves(i);
    }
    is_stopping = true;
    leakloop_verdict verdict = run ? leakloop_end(run) : LEAKLOOP_LEAK;
    for (size_t k = 0; k < WORKERS; k++) {
        pthread_join(workers[k], NULL);
    }
    assert_unharmed();
    ck_assert_int_eq(verdict, LEAKLOOP_LEAK);
}
END_TEST

static void cancels_and_leaks(long i) {
    cancels();
    leaks(i);
}

START_TEST(malloc_and_mmap_are_no_cancellation_points) {
    assert_verdict(run_loop(cancels_and_leaks, with_stacks(32)), "leak", "steady");
    assert_unharmed();
}
END_TEST

static void *loops_with_a_cancellation_pending(void *verdict) {
    pthread_cancel(pthread_self());
    leakloop_run *run = leakloop_begin("cancelled", WITH(.iterations = 32));
    while (leakloop_next(run)) {
        leaks(0);
    }
    *(leakloop_verdict *)verdict = leakloop_end(run);
    return NULL;
}

START_TEST(nor_are_the_loops_own_calls) {
    leakloop_verdict verdict = LEAKLOOP_ERROR;
    run_thread(loops_with_a_cancellation_pending, &verdict, NULL);
    ck_assert_int_eq(verdict, LEAKLOOP_LEAK);
}
END_TEST

START_TEST(a_plugins_constructor_may_wait_for_a_thread) {
    loads(STARTING_PLUGIN_PATH);
    assert_unharmed();
}
END_TEST

static void *loops(void *unused) {
    leakloop_run *run = leakloop_begin("small", WITH(.iterations = 32));
    while (leakloop_next(run)) {
        leaks(0);
    }
    leakloop_end(run);
    return unused;
}

START_TEST(a_leak_is_named_within_a_small_stack) {
    enum { BELOW = 1 << 20 };
    char *below = map(BELOW + PAGE + SMALL_STACK);
    memset(below, 'x', BELOW);
    mprotect(below + BELOW, PAGE, PROT_NONE);
    run_thread(loops, NULL, below + BELOW + PAGE);
    mprotect(below + BELOW, PAGE, PROT_READ);
    ck_assert_uint_eq(strspn(below, "x"), BELOW);
    assert_contains(leakloop_message(), "in leaks");
    assert_contains(leakloop_message(), "hoarded");
}
END_TEST

static sem_t has_unmapped;

static void *unmaps_its_id(void *id) {
    pthread_detach(pthread_self());
    munmap(id, PAGE);
    sem_post(&has_unmapped);
    return NULL;
}

static void starts_such_a_thread(long i) {
    (void)i;
    for (int k = 0; k < 20; k++) {
        void *page = map(PAGE), *volatile same = page;
        EXPECT(pthread_create(page, NULL, unmaps_its_id, same) == 0);
        sem_wait(&has_unmapped);
    }
}

START_TEST(a_thread_may_free_where_its_id_was_stored) {
    sem_init(&has_unmapped, 0, 0);
    json_t *result = run_loop(starts_such_a_thread, WITH(.iterations = 64));
    ck_assert_ptr_null(about(result, "findings", "threads"));
    assert_unharmed();
}
END_TEST

/* Two frames that the unwind tables describe by expressions, a huge one, and one that has no table.
 */
static void leaks_in_a_handler(int signal) {
    leaks(signal);
    keep(NULL);
}

static NOINLINE void interrupted(long i) {
    (void)i;
    raise(SIGUSR2);
    keep(NULL);
}

static NOINLINE void realigned(long i) {
    _Alignas(64) char aligned[64];
    keep(aligned);
    keep(__builtin_alloca((size_t)i % 8 + 1));
    leaks(i);
    keep(NULL);
}

static NOINLINE void huge(long i) {
    char room[3 << 20];
    keep(room);
    leaks(i);
    keep(NULL);
}

static void (*made_at_run_time)(long i, void (*callee)(long i));

static NOINLINE void calls_generated_code(long i) {
    made_at_run_time(i, leaks);
    keep(NULL);
}

static void (*const odd_frames[])(long i) = {interrupted, interrupted, realigned, huge,
                                             calls_generated_code};

static NOINLINE void outermost(int row, long i) {
    odd_frames[row](i);
    keep(NULL);
}

static int odd_row;

static void passes_an_odd_frame(long i) { outermost(odd_row, i); }

START_TEST(a_stack_leads_through_odd_frames) {
#ifdef __x86_64__
    /* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#else
    /* stp x29, x30, [sp, -48]!; mov x29, sp; blr x1; ldp x29, x30, [sp], 48; ret */
    static const uint32_t code[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0020, 0xa8c37bfd, 0xd65f03c0};
#endif
    void *page = memcpy(map(PAGE), code, sizeof code);
    ck_assert_int_eq(mprotect(page, PAGE, PROT_READ | PROT_EXEC), 0);
    __builtin___clear_cache(page, (char *)page + sizeof code);
    made_at_run_time = page;
    sigaltstack(&(stack_t){.ss_sp = map(SMALL_STACK), .ss_size = SMALL_STACK}, NULL);
    sigaction(
        SIGUSR2,
        &(struct sigaction){.sa_handler = leaks_in_a_handler, .sa_flags = _i ? SA_ONSTACK : 0},
        NULL);
    odd_row = _i;
    json_t *site = at(run_loop(passes_an_odd_frame, WITH(.iterations = 32)), "findings.0.sites.0");
    ck_assert_msg(frame_in(site, "outermost") && frame_in(site, "main"), "%s", leakloop_message());
}
END_TEST

int main(void) {
    Suite *suite = suite_create("harm");
    TCase *tests = add_loop_case(suite, "calls");
    tcase_set_timeout(tests, HANG_SECONDS);
    tcase_add_test(tests, a_plugins_constructor_may_wait_for_a_thread);
    tcase_add_test(tests, a_thread_may_free_where_its_id_was_stored);
    /* The checkers have their own ideas of stacks, cancellation and forks. */
    tests = add_loop_case(suite, "stacks");
    tcase_set_tags(tests, "unsanitized");
    tcase_set_timeout(tests, HANG_SECONDS);
    tcase_add_test(tests, malloc_and_mmap_are_no_cancellation_points);
    tcase_add_test(tests, nor_are_the_loops_own_calls);
    tcase_add_test(tests, a_leak_is_named_within_a_small_stack);
    add_table_test(tests, a_stack_leads_through_odd_frames, odd_frames);
    tcase_add_loop_test(tests, forks_loading_cancellation_signals_and_small_stacks_mix, 0,
                        2 * SEEDS);
    return suite_run(suite);
}
