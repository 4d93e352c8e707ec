#include "stacks/room.h"

#include "base/limits.h"
#include "base/own_work.h"
#include "base/pages.h"
#include "base/quiet_thread.h"

#include <pthread.h>
#include <ucontext.h>

/* libdw alone puts 150 KiB on the stack to read one table of lines. */
enum { ROOM_NEEDED = 1 << 20, HELPERS_STACK = 8 << 20 };

extern __attribute__((weak)) void __lsan_disable(void);
extern __attribute__((weak)) void __lsan_enable(void);

static THREAD_LOCAL bool is_helper;

static bool has_room(void) {
    static THREAD_LOCAL void *lowest;
    static THREAD_LOCAL size_t size;
    pthread_attr_t attributes;
    if (!lowest && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    uintptr_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return left >= ROOM_NEEDED && left < size;
}

typedef struct task {
    void (*work)(void *context);
    void *context;
} task;

/* What libdw keeps is reachable only from our own pages, where LeakSanitizer does not look. */
static void work_unseen(const task *task) {
    if (__lsan_disable) {
        __lsan_disable();
    }
    task->work(task->context);
    if (__lsan_enable) {
        __lsan_enable();
    }
}

static void *help(void *task) {
    is_helper = true;
    work_unseen(task);
    return NULL;
}

/* A stack of our own on this thread would mislead a signal handler that inspects it. */
static bool call_on_helper(task *task) {
    pthread_t helper;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, HELPERS_STACK);
    bool started = quiet_thread_start(&helper, &attributes, help, task);
    pthread_attr_destroy(&attributes);
    return started && pthread_join(helper, NULL) == 0;
}

static THREAD_LOCAL const task *on_own_stack;

static void work_on_own_stack(void) { work_unseen(on_own_stack); }

/* A thread would leave its stack and an arena of malloc's behind, 72 MiB of address space. Signals
 * wait meanwhile, so that no handler finds itself on this stack. */
static bool call_on_own_stack(const task *task) {
    struct {
        char stack[ROOM_NEEDED];
        ucontext_t caller, callee;
    } *room = pages_map(sizeof *room);
    if (!room) {
        return false;
    }
    sigset_t all, programs;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &programs);
    getcontext(&room->callee);
    room->callee.uc_stack = (stack_t){.ss_sp = room->stack, .ss_size = sizeof room->stack};
    room->callee.uc_link = &room->caller;
    makecontext(&room->callee, work_on_own_stack, 0);
    on_own_stack = task;
    swapcontext(&room->caller, &room->callee);
    on_own_stack = NULL;
    pthread_sigmask(SIG_SETMASK, &programs, NULL);
    pages_unmap(room, sizeof *room);
    return true;
}

static bool call_elsewhere(task *task) {
    return address_space_left() == UINT64_MAX ? call_on_helper(task) : call_on_own_stack(task);
}

void call_with_room(void (*work)(void *context), void *context) {
    task task = {work, context};
    /* At exit LeakSanitizer can misread the thread-local storage of a library that was loaded late,
     * and crash. On a helper, libdw's is gone by then. */
    bool has_moved = is_helper || on_own_stack, fits = has_moved || has_room();
    if (has_moved || (fits && !__lsan_disable) || (!call_elsewhere(&task) && fits)) {
        work_unseen(&task);
    }
}
