/* Keeps Python's signal handlers from running for a while. Blocking the signals would not do: any
 * other thread would take them, and Python would still run the handler on the main one. */
#include "base/fork.h"
#include "base/loaded.h"
#include "drivers/watch/python_steps.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SIGNALS = 64 };

static struct sigaction programs[SIGNALS];
static _Atomic uint64_t deferred, arrived; /* a bit for each signal, from 1 on */

static void note(int number) { arrived |= 1ULL << (number - 1); }

static void restore(void) {
    for (int i = 0; i < SIGNALS; i++) {
        struct sigaction now;
        if (deferred >> i & 1 && !sigaction(i + 1, NULL, &now) && now.sa_handler == note) {
            sigaction(i + 1, &programs[i], NULL);
        }
    }
    deferred = 0;
}

static void restore_in_child(void) {
    restore();
    arrived = 0;
}
IN_FORKED_CHILD(restore_in_child);

static void defer(uint64_t signals) {
    deferred = signals;
    for (int i = 0; i < SIGNALS; i++) {
        if (signals >> i & 1 && !sigaction(i + 1, NULL, &programs[i])) {
            struct sigaction ours = programs[i];
            ours.sa_flags &= ~(SA_SIGINFO | SA_RESETHAND);
            ours.sa_handler = note;
            sigaction(i + 1, &ours, NULL);
        }
    }
}

void leakloop_python_call_undisturbed(void *callable, uint64_t signals) {
    int (*run_handlers)(void) = program_definition("PyErr_CheckSignals");
    void *(*call)(void *callable) = program_definition("PyObject_CallNoArgs");
    void (*release)(void *object) = program_definition("Py_DecRef");
    bool defers = syscall(SYS_gettid) == getpid() && !deferred;
    if (defers) {
        defer(signals);
    }
    if (run_handlers() == 0) {
        release(call(callable));
    }
    if (defers) {
        restore();
        uint64_t due = atomic_exchange(&arrived, 0);
        for (int i = 0; i < SIGNALS; i++) {
            if (due >> i & 1) {
                kill(getpid(), i + 1);
            }
        }
    }
}
