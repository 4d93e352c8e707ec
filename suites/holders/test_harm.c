/* The program must not notice the search. A busy thread makes it copy the process. */
#include "plain_leaks.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic int mishaps;

static void start(void *(*work)(void *)) {
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, work, NULL), 0);
}

/* To the search, a thread that waits for a processor is at rest. So this one hands over. */
static void *stay_busy(void *unused) {
    while (usleep(1) == 0) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
    mishaps++;
    return unused;
}

/* Makes the search last for many time slices. */
static void fill_heap(void) {
    for (int i = 0; i < 200000; i++) {
        keep_one(i);
    }
}

static void start_busy_thread(void) {
    fill_heap();
    start(stay_busy);
}

/* Only a child that has been waited for adds to this. */
static bool has_made_copy(void) {
    struct rusage usage;
    return getrusage(RUSAGE_CHILDREN, &usage) == 0 && usage.ru_minflt > 0;
}

static int channel[2];

static void *write_for_ever(void *unused) {
    static char bytes[1 << 18];
    for (;;) {
        mishaps += write(channel[1], bytes, sizeof bytes) != sizeof bytes;
    }
    return unused;
}

static void *read_for_ever(void *unused) {
    static char bytes[1 << 16];
    while (read(channel[0], bytes, sizeof bytes) > 0) {
    }
    return unused;
}

START_TEST(no_write_is_cut_short) {
    ck_assert_int_eq(pipe(channel), 0);
    start(write_for_ever);
    start(read_for_ever);
    for (int i = 0; i < 20; i++) {
        assert_holder_on(heap_leak_of(drop_one), "lost", "*drop_one*");
    }
    ck_assert_int_eq(mishaps, 0);
}
END_TEST

static void note_fork(void) { mishaps++; }

static void note_signal(int number) { mishaps += number == SIGCHLD; }

static void *wait_for_children(void *unused) {
    for (;; usleep(100)) {
        mishaps += waitpid(-1, NULL, WNOHANG) != -1;
    }
    return unused;
}

START_TEST(the_copy_is_not_heard_of_and_leaves_nothing) {
    signal(SIGCHLD, note_signal);
    pthread_atfork(note_fork, note_fork, note_fork);
    start_busy_thread();
    start(wait_for_children);
    assert_holder_on(heap_leak_of(drop_one), "lost", "*drop_one*");
    ck_assert(has_made_copy() || checker_note());
    ck_assert_int_eq(mishaps, 0);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG | __WALL), -1);
}
END_TEST

/* Ends the process as soon as the copy exists, with 0 if that keeps no pipe open. */
static void *end_beside_copy(void *unused) {
    siginfo_t event;
    while (waitid(P_ALL, 0, &event, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) {
    }
    char byte;
    _exit(close(channel[1]) != 0 || read(channel[0], &byte, 1) != 0);
    return unused;
}

START_TEST(the_copy_keeps_no_pipe_open_and_dies_with_the_program) {
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    pid_t program = fork();
    if (program == 0) {
        ck_assert_int_eq(pipe2(channel, O_NONBLOCK), 0);
        fill_heap();
        start(end_beside_copy);
        heap_leak_of(drop_one);
        _exit(!checker_note());
    }
    int status;
    ck_assert(waitpid(program, &status, 0) == program && status == 0);
    ck_assert(waitpid(-1, NULL, __WALL) > 0 || checker_note());
}
END_TEST

static void *idle(void *unused) {
    pause();
    return unused;
}

START_TEST(no_copy_is_made_for_a_holder_or_beside_sleeping_threads) {
    start(idle);
    usleep(50000);
    assert_holder_on(heap_leak_of(drop_one), "lost", "*drop_one*");
    start_busy_thread();
    assert_holder_on(heap_leak_of(keep_one), "held", "held by `list` -> *");
    ck_assert(!has_made_copy());
}
END_TEST

static void **table;

static NOINLINE void keep_in_table(long i) { table[i] = malloc(24); }

START_TEST(memory_that_a_child_does_not_get_still_holds) {
    static const int advice[] = {MADV_DONTFORK, MADV_WIPEONFORK, MADV_NORMAL};
    int sharing = advice[_i] == MADV_NORMAL ? MAP_SHARED : MAP_PRIVATE;
    table = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    ck_assert_int_eq(madvise(table, 1 << 20, advice[_i]), 0);
    start_busy_thread();
    assert_holder_on(heap_leak_of(keep_in_table), "held", "held by `table` -> mapping *");
    assert_holder_on(heap_leak_of(drop_one), "lost", "*drop_one*");
}
END_TEST

static void assert_holders_without_a_copy(void) {
    assert_holder_on(heap_leak_of(keep_one), "held", "held by `list` -> *");
    assert_holder_on(heap_leak_of(drop_one), "lost", "*drop_one*");
    ck_assert(!has_made_copy());
}

START_TEST(locked_pages_are_not_copied) {
    ck_assert_int_eq(mlock(&mishaps, sizeof mishaps), 0);
    start_busy_thread();
    assert_holders_without_a_copy();
}
END_TEST

static void *keep_freeing(void *unused) {
    for (; usleep(1) == 0;) {
        for (int i = 0; i < 10000; i++) {
            void *block = malloc(8);
            keep(block);
            free(block);
        }
    }
    return unused;
}

START_TEST(without_a_copy_a_thread_that_frees_leaves_a_loss_in_doubt) {
    ck_assert_int_eq(mlock(&mishaps, sizeof mishaps), 0);
    fill_heap();
    start(keep_freeing);
    assert_no_holder(heap_leak_of(drop_one), "no copy of the process");
}
END_TEST

/* For the rest of this test's process. */
static void forbid(unsigned call, unsigned action) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

START_TEST(a_sandbox_that_forbids_a_copy_kills_nobody) {
    start_busy_thread();
    forbid(SYS_clone, SECCOMP_RET_KILL_PROCESS);
    assert_holders_without_a_copy();
}
END_TEST

START_TEST(it_works_when_the_kernel_refuses_a_copy) {
    enum { NOBODY = 65534 };
    /* The limit does not bind root. */
    const char *results = getenv("LEAKLOOP_RESULTS");
    ck_assert(geteuid() != 0 ||
              (results && chmod(results, 0777) == 0 && setresuid(NOBODY, NOBODY, 0) == 0));
    ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 1), 0);
    start_busy_thread();
    ck_assert_int_eq(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}), 0);
    assert_holders_without_a_copy();
}
END_TEST

START_TEST(it_works_without_process_vm_readv) {
    forbid(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
    assert_holder_on(heap_leak_of(keep_one), "held", "held by `list` -> a chain of 256 *");
    assert_holder_on(heap_leak_of(drop_one), "lost", "*drop_one*");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("holders do no harm");
    tcase_add_test(add_holder_case(suite, "calls"), no_write_is_cut_short);
    TCase *tests = add_holder_case(suite, "copy");
    tcase_set_tags(tests, "unsanitized");
    tcase_add_test(tests, the_copy_is_not_heard_of_and_leaves_nothing);
    tcase_add_test(tests, the_copy_keeps_no_pipe_open_and_dies_with_the_program);
    tcase_add_test(tests, no_copy_is_made_for_a_holder_or_beside_sleeping_threads);
    tcase_add_loop_test(tests, memory_that_a_child_does_not_get_still_holds, 0, 3);
    tcase_add_test(tests, locked_pages_are_not_copied);
    tcase_add_test(tests, without_a_copy_a_thread_that_frees_leaves_a_loss_in_doubt);
    tcase_add_test(tests, a_sandbox_that_forbids_a_copy_kills_nobody);
    tcase_add_test(tests, it_works_when_the_kernel_refuses_a_copy);
    tcase_add_test(tests, it_works_without_process_vm_readv);
    return suite_run(suite);
}
