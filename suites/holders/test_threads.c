/* Other threads: as holders, and as a hazard to the search. */
#include "holders.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static sem_t go, done;
static _Atomic bool stop;

static void take_turn(long i) {
    (void)i;
    sem_post(&go);
    sem_wait(&done);
}

static bool await_turn(void) { return sem_wait(&go) == 0 && !stop; }

static json_t *run_beside(void *(*work)(void *), void (*body)(long)) {
    pthread_t worker;
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    stop = false;
    ck_assert_int_eq(pthread_create(&worker, NULL, work, NULL), 0);
    json_t *result = run_loop(body, SHORT_LOOP);
    stop = true;
    sem_post(&go);
    pthread_join(worker, NULL);
    return result;
}

static NOINLINE item *push(item *list) { return new_item(list); }

static void *keep_in_local(void *unused) {
    item *jobs = NULL;
    for (; await_turn(); sem_post(&done)) {
        jobs = push(jobs);
    }
    free_items(jobs);
    return unused;
}

START_TEST(a_workers_local) {
    assert_holder(run_beside(keep_in_local, take_turn), "held",
                  "held by `jobs` in keep_in_local on another thread -> a chain of 256 blocks *");
}
END_TEST

/* read() saves no register, not even the frame pointer. */
static int orders[2];
static _Atomic long ordered, carried_out;

#ifdef __clang__
#define UNOPTIMIZED __attribute__((optnone, noinline))
#else
#define UNOPTIMIZED __attribute__((optimize("O0"), noinline))
#endif

static void *read_with_local_in_register(void *unused) {
    item *jobs = NULL;
    static char order;
    for (; read(orders[0], &order, 1) == 1; carried_out++) {
        jobs = push(jobs);
    }
    free_items(jobs);
    return unused;
}

static UNOPTIMIZED void *read_with_local_in_frame(void *unused) {
    item *jobs = NULL;
    for (char order; read(orders[0], &order, 1) == 1; carried_out++) {
        jobs = push(jobs);
    }
    free_items(jobs);
    return unused;
}

static UNOPTIMIZED void *spin_with_local_in_frame(void *unused) {
    item *jobs = NULL;
    while (!stop) {
        if (carried_out < ordered) {
            jobs = push(jobs);
            carried_out++;
        }
    }
    free_items(jobs);
    return unused;
}

static void give_order(long i) {
    ordered += write(orders[1], "", 1);
    while (carried_out < ordered) {
        usleep(50);
    }
    usleep(i == 255 ? 50000 : 0); /* for the worker to be back where it waits */
}

static void *(*const workers[])(void *) = {read_with_local_in_register, read_with_local_in_frame,
                                           spin_with_local_in_frame};
enum { WORKERS = sizeof workers / sizeof *workers };

START_TEST(a_local_of_a_worker_that_is_blocked_or_running) {
    pthread_t worker;
    ck_assert_int_eq(pipe(orders), 0);
    ck_assert_int_eq(pthread_create(&worker, NULL, workers[_i], NULL), 0);
    assert_holder_on(finding_on(run_loop(give_order, SHORT_LOOP), "heap"), "held",
                     "held by `jobs` in *_with_local_* on another thread -> a chain of 25? *");
}
END_TEST

static _Thread_local item *scratch;

static void *keep_in_thread_local(void *unused) {
    for (; await_turn(); sem_post(&done)) {
        scratch = push(scratch);
    }
    free_items(scratch);
    return unused;
}

START_TEST(a_workers_thread_local) {
    assert_holder(run_beside(keep_in_thread_local, take_turn), "held",
                  "held by thread-local `scratch` on another thread -> *");
}
END_TEST

static _Atomic uintptr_t concealed_list = UINTPTR_MAX, seen_list;

static void push_concealed(long i) {
    item *first = push((item *)~concealed_list);
    concealed_list = ~(uintptr_t)first; /* NOLINT(clang-analyzer-unix.Malloc): hidden on purpose */
    while (i == 255 && !checker_note() && seen_list != concealed_list) {
        sched_yield();
    }
}

/* It writes the address nowhere, and holds it in a register that no call would keep. */
static void *spin_on_list(void *unused) {
#ifdef __x86_64__
    __asm__ volatile("1: mov %1, %%rax; mov %%rax, %%rcx; not %%rcx; mov %%rax, %0; pause;"
                     "cmpb $0, %2; je 1b"
                     : "=m"(seen_list)
                     : "m"(concealed_list), "m"(stop)
                     : "rax", "rcx", "cc");
#else
    __asm__ volatile("1: ldr x9, %1; mvn x10, x9; str x9, %0; yield; ldrb w9, %2; cbz w9, 1b"
                     : "=m"(seen_list)
                     : "m"(concealed_list), "m"(stop)
                     : "x9", "x10");
#endif
    return unused;
}

static NOINLINE void push_deep_down(long i) {
    volatile char depth[1 << 16];
    keep((const void *)depth);
    push_concealed(i);
    keep((const void *)depth);
}

START_TEST(a_running_threads_register) {
    json_t *finding = finding_on(run_beside(spin_on_list, push_deep_down), "heap");
    assert_holder_on(finding, "held", "held by a register on another thread -> *");
    assert_contains(string_at(finding, "holder_note"), checker_note() ? "" : "inferred");
    free_items((item *)~concealed_list);
}
END_TEST

static void *churn(void *unused) {
    for (size_t i = 0; !stop; i++) {
        char *block = malloc((size_t)1 << i % 20), *grown = realloc(block, (size_t)2 << i % 20);
        keep(grown);
        free(grown);
        void **page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *page = page;
        munmap(page, 8192);
    }
    return unused;
}

static void *do_nothing(void *unused) { return unused; }

static void *start_threads(void *unused) {
    for (pthread_t brief; !stop && pthread_create(&brief, NULL, do_nothing, NULL) == 0;) {
        pthread_join(brief, NULL);
    }
    return unused;
}

static NOINLINE void drop_large(long i) {
    (void)i;
    keep(hide(malloc(4 << 20)));
}

START_TEST(threads_that_allocate_unmap_and_come_and_go) {
    pthread_t others[2];
    ck_assert_int_eq(pthread_create(&others[0], NULL, churn, NULL), 0);
    ck_assert_int_eq(pthread_create(&others[1], NULL, start_threads, NULL), 0);
    json_t *result = run_loop(drop_large, WITH(.iterations = 200));
    stop = true;
    pthread_join(others[0], NULL);
    pthread_join(others[1], NULL);
    json_t *holder = at(finding_on(result, "heap"), "sites.0.holder");
    ck_assert_msg(holder, "%s", leakloop_message());
    ck_assert_str_eq(string_at(holder, "kind"), "lost");
}
END_TEST

static bool has_guard;

/* As glibc does from 2.42. Before Linux 6.13 there is no guard, and no hazard. */
static void start_on_guarded_stack(void *(*work)(void *)) {
    enum { SIZE = 1 << 20, GUARD_INSTALL = 102 };
    /* Like libc's own, it is not among the program's mappings. */
    char *stack = (char *)syscall(SYS_mmap, NULL, SIZE, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    has_guard = madvise(stack, (size_t)getpagesize(), GUARD_INSTALL) == 0;
    pthread_attr_t attributes;
    pthread_t worker;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, SIZE);
    ck_assert_int_eq(pthread_create(&worker, &attributes, work, NULL), 0);
}

START_TEST(a_guard_in_a_running_threads_stack_hides_no_loss) {
    start_on_guarded_stack(churn);
    start_on_guarded_stack(churn);
    json_t *result = run_loop(drop_large, WITH(.quick = true));
    assert_verdict(result, "leak", checker_note() ? "steady" : "lost");
    ck_assert(checker_note() || number_at(result, "iterations") <= 32);
}
END_TEST

static void *use_stack(void *unused) {
    volatile char room[1 << 19];
    for (size_t used = 0; await_turn(); sem_post(&done)) {
        room[used++ * 1024 % sizeof room] = 1;
    }
    return unused;
}

START_TEST(nor_is_such_a_stack_memory_that_nothing_accounts_for) {
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    start_on_guarded_stack(use_stack);
    ck_assert_msg(!strcmp(string_at(run_loop(take_turn, SHORT_LOOP), "verdict"), "clean") ||
                      !has_guard,
                  "%s", leakloop_message());
}
END_TEST

enum { MOVING_BYTES = 4096 };
static void **moving;
static size_t moving_count;
static pthread_mutex_t moving_lock = PTHREAD_MUTEX_INITIALIZER;

static NOINLINE void keep_in_moving(long i) {
    moving[moving_count++] = malloc(24);
    if (i == 255) {
        pthread_mutex_unlock(&moving_lock);
    }
}

static void *move_by_realloc(void *unused) {
    pthread_mutex_lock(&moving_lock);
    for (size_t i = 0; !stop; i++) {
        moving = realloc(moving, i % 2 ? MOVING_BYTES : 65536);
    }
    return unused;
}

static void *move_by_copy(void *unused) {
    pthread_mutex_lock(&moving_lock);
    for (size_t i = 0; !stop; i++) {
        void **old = moving;
        moving = memcpy(malloc(MOVING_BYTES + i % 64 * 1024), old, MOVING_BYTES);
        explicit_bzero(old, MOVING_BYTES);
        free(old);
    }
    return unused;
}

START_TEST(a_holder_that_keeps_moving_is_never_called_lost) {
    moving = malloc(MOVING_BYTES);
    pthread_mutex_lock(&moving_lock);
    json_t *finding =
        finding_on(run_beside(_i % 2 ? move_by_copy : move_by_realloc, keep_in_moving), "heap");
    if (at(finding, "sites.0.holder")) {
        ck_assert_str_eq(string_at(finding, "sites.0.holder.kind"), "held");
    } else {
        assert_no_holder(finding, "other threads kept running");
    }
}
END_TEST

static pthread_t started[256];

static void start_one(long i) { pthread_create(&started[i], NULL, do_nothing, NULL); }

START_TEST(leaked_threads_have_a_note_and_hold_their_memory) {
    json_t *result = run_loop(start_one, SHORT_LOOP);
    assert_no_holder(finding_on(result, "threads"), "joined or detached");
    assert_holder(result, "held", "held by threads that have ended and were not joined -> *");
}
END_TEST

static void *loop_onto(void *list) {
    leakloop_run *run = leakloop_begin("on a worker", SHORT_LOOP);
    while (leakloop_next(run)) {
        *(item **)list = push(*(item **)list);
    }
    leakloop_end(run);
    return NULL;
}

static NOINLINE void delegate_loop(void) {
    item *history = NULL;
    pthread_t worker;
    pthread_create(&worker, NULL, loop_onto, &history);
    pthread_join(worker, NULL);
    free_items(history);
}

START_TEST(a_local_of_the_main_thread_while_a_worker_loops) {
    delegate_loop();
    assert_holder(at(take_results(), "0"), "held",
                  "held by `history` in delegate_loop on another thread -> *");
}
END_TEST

static void hoards(long i) {
    (void)i;
    hoard(malloc(64));
}

static NOINLINE void allocates(void) {
    void *block = malloc(10);
    keep(block);
    free(block);
}

/* The unwind tables know nothing of the switch, and so lead past the top into the guard page. */
static NOINLINE void call_on(void *top, void (*task)(void)) {
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                     : "+D"(top), "+S"(task)
                     :
                     : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory", "cc");
#else
    __asm__ volatile("mov x19, sp; mov sp, %0; blr %1; mov sp, x19"
                     : "+r"(top), "+r"(task)
                     :
                     : "x19", "x30", "memory", "cc");
#endif
}

START_TEST(a_coroutine_below_a_guard_page_may_allocate) {
    enum { SIZE = 1 << 20, GUARD = 1 << 16 };
    char *stack =
        mmap(NULL, SIZE + GUARD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_int_eq(mprotect(stack + SIZE, GUARD, PROT_NONE), 0);
    assert_verdict(run_loop(hoards, SHORT_LOOP), "leak", "steady"); /* Stacks are wanted anew. */
    call_on(stack + SIZE, allocates);
    ck_assert_int_eq(munmap(stack, SIZE + GUARD), 0);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("holders and threads");
    TCase *tests = add_holder_case(suite, "holding");
    tcase_add_test(tests, a_workers_local);
    tcase_add_test(tests, a_workers_thread_local);
    tcase_add_test(tests, a_local_of_the_main_thread_while_a_worker_loops);
    TCase *busy = add_holder_case(suite, "busy");
    tcase_set_tags(busy, "unsanitized");
    tcase_add_test(busy, a_running_threads_register);
    tcase_add_loop_test(busy, a_local_of_a_worker_that_is_blocked_or_running, 0, WORKERS);
    tcase_add_test(busy, a_coroutine_below_a_guard_page_may_allocate);
    tcase_add_loop_test(busy, threads_that_allocate_unmap_and_come_and_go, 0, 4);
    tcase_add_loop_test(busy, a_guard_in_a_running_threads_stack_hides_no_loss, 0, 4);
    tcase_add_test(busy, nor_is_such_a_stack_memory_that_nothing_accounts_for);
    tcase_add_loop_test(busy, a_holder_that_keeps_moving_is_never_called_lost, 0, 16);
    tcase_add_test(busy, leaked_threads_have_a_note_and_hold_their_memory);
    return suite_run(suite);
}
