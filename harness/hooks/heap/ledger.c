#include "hooks/heap/ledger.h"

#include "base/own_work.h"
#include "base/pages.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Looking for a spare ledger costs a system call each, so a new thread tries only a few. */
enum { MAX_TRIES = 8 };

extern void *__libc_stack_end;

static ledger *_Atomic newest, *_Atomic next_to_try;

static pid_t thread_id(void) { return (pid_t)syscall(SYS_gettid); }

/* A thread frees memory even after its last destructor, so only the kernel can say it is gone. */
static bool has_ended(pid_t thread) {
    return syscall(SYS_tgkill, getpid(), thread, 0) != 0 && errno == ESRCH;
}

static ledger *take_over(pid_t self) {
    ledger *candidate = next_to_try;
    for (int tries = 0; tries < MAX_TRIES && newest; tries++) {
        candidate = candidate ? candidate : newest;
        next_to_try = candidate->older;
        pid_t owner = candidate->owner;
        if (has_ended(owner) && atomic_compare_exchange_strong(&candidate->owner, &owner, self)) {
            return candidate;
        }
        candidate = candidate->older;
    }
    return NULL;
}

static ledger *create(pid_t self) {
    ledger *created = pages_map(sizeof *created);
    if (!created) {
        return NULL;
    }
    created->owner = self;
    created->older = newest;
    while (!atomic_compare_exchange_weak(&newest, &created->older, created)) {
    }
    return created;
}

ledger *ledger_of_this_thread(void) {
    if (!this_thread.ledger) {
        int saved_errno = errno;
        pid_t self = thread_id();
        ledger *taken = take_over(self);
        this_thread.ledger = taken ? taken : create(self);
        this_thread.counting = doing_own_work() ? NULL : this_thread.ledger;
        /* Other threads keep their TLS at the top of their stack. */
        this_thread.stack_base = (uintptr_t)(self == getpid() ? __libc_stack_end : &this_thread);
        errno = saved_errno;
    }
    return this_thread.ledger;
}

ledger *ledger_newest(void) { return newest; }

void ledgers_clear(void) {
    for (ledger *each = newest; each; each = each->older) {
        pages_clear(each, offsetof(ledger, padding));
    }
}

void ledgers_forked(void) {
    if (this_thread.ledger) {
        this_thread.ledger->owner = thread_id();
    }
}
