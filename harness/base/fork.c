#include "base/fork.h"

#include "base/lock.h"
#include "base/own_work.h"
#include "base/pages.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PATIENCE_NAPS = 10000 };

typedef void in_child(void);
extern HIDDEN in_child *const __start_leakloop_forked[], *const __stop_leakloop_forked[];

/* The id of the process whose state this is. It lies on a page that the kernel empties in a child.
 */
static _Atomic pid_t before_load = -1, *owner = &before_load;
static _Atomic unsigned generation;

static _Atomic int holds, forks;
static THREAD_LOCAL int holds_here, forks_here;

static __attribute__((noinline)) void start_afresh(void) {
    int saved_errno = errno, cancel_state;
    *owner = getpid();
    generation++;
    holds = holds_here;
    forks = forks_here = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    own_work_begin();
    for (in_child *const *each = __start_leakloop_forked; each < __stop_leakloop_forked; each++) {
        (*each)();
    }
    own_work_end();
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

void fork_notice(void) {
    if (atomic_load_explicit(owner, memory_order_relaxed) == 0) {
        start_afresh();
    }
}

unsigned fork_generation(void) {
    fork_notice();
    return generation;
}

void fork_hold_off(void) {
    fork_notice();
    holds++;
    for (int naps = 0; forks > forks_here && !holds_here && naps < PATIENCE_NAPS; naps++) {
        holds--;
        nap();
        holds++;
    }
    holds_here++;
}

void fork_allow(void) {
    holds_here--;
    holds--;
}

static void before_fork(void) {
    fork_notice();
    forks_here++;
    forks++;
    for (int naps = 0; holds > holds_here && naps < PATIENCE_NAPS; naps++) {
        nap();
    }
}

static void after_fork_in_parent(void) {
    forks--;
    forks_here--;
}

/* Also for a kernel that cannot empty the page. */
static void after_fork_in_child(void) {
    if (*owner != getpid()) {
        start_afresh();
    }
}

__attribute__((constructor)) static void watch_for_forks(void) {
    int saved_errno = errno;
    _Atomic pid_t *page = pages_map(sizeof *page);
    if (page) {
        *page = getpid();
        madvise((void *)page, sizeof *page, MADV_WIPEONFORK);
        owner = page;
    }
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    errno = saved_errno;
}
