/* What the meters that ask the kernel about pages share. */
#ifndef LEAKLOOP_METERS_KERNEL_COUNTS_H
#define LEAKLOOP_METERS_KERNEL_COUNTS_H

#include "meters/meter.h"

#define TOUCHES_PAGES_ITSELF "a sanitizer or Valgrind touches pages of its own accord"

/* Of all threads so far. No page comes into use without one. */
int64_t page_faults(void);

/* The sum, in bytes, of the lines of a file such as /proc/self/status that begin with these two. */
bool read_kilobytes(const char *path, const char *first_key, const char *second_key,
                    int64_t *bytes);

/* Spares a costly meter the readings that do not matter. Starts as {0}. */
typedef struct pacing {
    int64_t level;
    bool is_rushing; /* towards the cap, which must not be noticed late */
} pacing;

static inline bool pacing_is_due(const pacing *pacing, moment moment) {
    return moment_is_exact(moment) || pacing->is_rushing;
}

static inline void pacing_note(pacing *pacing, int64_t level) {
    enum { RUSH = 1 << 20 };
    pacing->is_rushing = level - pacing->level >= RUSH;
    pacing->level = level;
}

#endif
