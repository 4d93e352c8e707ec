/* What every function that stands in front of a library call needs. */
#ifndef LEAKLOOP_BASE_OWN_WORK_H
#define LEAKLOOP_BASE_OWN_WORK_H

#include <stdbool.h>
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

/* The definition that leakloop's own hides, looked up once into `cache`. NULL if there is none. */
void *next_definition(void *_Atomic *cache, const char *name);

/* The next definition of a function that has a prototype. */
#define NEXT(function)                                                                             \
    (__extension__({                                                                               \
        static void *_Atomic cache;                                                                \
        (__typeof__(&(function)))next_definition(&cache, #function);                               \
    }))

/* The definition that the program itself would call. NULL if there is none. */
void *program_definition(const char *name);

/* Where a loaded file lies in memory. */
typedef struct extent {
    uintptr_t start, end;
    const char *path; /* "" for the main program */
} extent;

/* All zero if no loaded file holds `address`. */
extent extent_around(const void *address);

static inline bool extent_holds(extent extent, const void *address) {
    return (uintptr_t)address >= extent.start && (uintptr_t)address < extent.end;
}

bool is_leakloop_code(const void *address);

/* Whether a sanitizer that brings its own malloc is in the process. */
bool under_sanitizer(void);
bool under_valgrind(void);

#endif
