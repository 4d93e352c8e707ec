#include "base/lock.h"

#include "base/fork.h"
#include "base/own_work.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

void lock_take(lock *lock) {
    fork_notice();
    uint64_t all = UINT64_MAX, before = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    own_work_begin(); /* ThreadSanitizer runs handlers by itself, whatever the mask. */
    pthread_mutex_lock(&lock->mutex);
    lock->holders_signals = before;
}

void lock_give(lock *lock) {
    uint64_t before = lock->holders_signals;
    pthread_mutex_unlock(&lock->mutex);
    own_work_end();
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

bool lock_reset(lock *lock) {
    bool was_held = pthread_mutex_trylock(&lock->mutex) != 0;
    if (!was_held) {
        pthread_mutex_unlock(&lock->mutex);
    }
    lock->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return was_held;
}
