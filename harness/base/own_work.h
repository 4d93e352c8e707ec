/* Tells what leakloop does on a thread from what the program does. */
#ifndef LEAKLOOP_BASE_OWN_WORK_H
#define LEAKLOOP_BASE_OWN_WORK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* The other TLS models may call malloc on first use. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

typedef struct thread_state {
    struct ledger *counting; /* `ledger`, but NULL during own work: one test on the hot path */
    struct ledger *ledger;
    uintptr_t stack_base;
    size_t until_sample;                  /* in bytes, for the heap's profile */
    size_t (*size_of_block)(void *block); /* while one is freed that is not malloc's */
    unsigned own_work;
    bool is_resizing; /* so one of the program's blocks is in no record */
} thread_state;

extern HIDDEN THREAD_LOCAL thread_state this_thread;

/* What this thread acquires between these two calls is not the program's: it is leakloop's, or that
 * of a device driver whose own meter accounts for it. They nest, and new threads inherit them. */
static inline void own_work_begin(void) {
    this_thread.own_work++;
    this_thread.counting = 0;
}

static inline void own_work_end(void) {
    if (--this_thread.own_work == 0) {
        this_thread.counting = this_thread.ledger;
    }
}

/* For calling back into the program from any depth of own work. */
static inline unsigned own_work_suspend(void) {
    unsigned depth = this_thread.own_work;
    this_thread.own_work = 0;
    this_thread.counting = this_thread.ledger;
    return depth;
}

static inline void own_work_resume(unsigned depth) {
    this_thread.own_work = depth;
    this_thread.counting = depth ? 0 : this_thread.ledger;
}

static inline bool doing_own_work(void) { return this_thread.own_work > 0; }

#endif
