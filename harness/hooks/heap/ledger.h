/* Each thread counts in a ledger of its own, so threads never wait for one another. A block may be
 * entered in one ledger and struck from another: only the sum over all of them means anything. */
#ifndef LEAKLOOP_HOOKS_HEAP_LEDGER_H
#define LEAKLOOP_HOOKS_HEAP_LEDGER_H

#include "base/amount.h"
#include "base/own_work.h"
#include "verdict/schedule.h"

#include <sys/types.h>

enum { SITE_BITS = 12, SITES = 1 << SITE_BITS };

/* Twice the ages that are told apart, so that a cohort is summed long before its place is reused.
 */
enum { COHORTS = 2 * OLD_AGE };

enum { LARGEST_PAGE = 64 * 1024 };

typedef struct ledger {
    tally by_site[SITES];
    tally young_by_birth[COHORTS];
    tally old;                       /* changes to blocks that had reached OLD_AGE */
    tally released;                  /* blocks from before the loop */
    _Atomic int64_t rise, peak_rise; /* in bytes, during this iteration */
    /* The counts above are cleared by the page, which must leave the rest alone. */
    char padding[LARGEST_PAGE];
    struct ledger *older;
    _Atomic pid_t owner;
} ledger;

/* For the ledger's own thread. Returns whether that is a new peak. */
ALWAYS_INLINE bool ledger_rise(ledger *ledger, int64_t bytes) {
    int64_t rise = LOAD(ledger->rise) + bytes;
    STORE(ledger->rise, rise);
    bool is_peak = bytes > 0 && rise > LOAD(ledger->peak_rise);
    if (is_peak) {
        STORE(ledger->peak_rise, rise);
    }
    return is_peak;
}

/* The calling thread's ledger; a new thread takes over that of one which has ended. NULL only when
 * out of memory. */
ledger *ledger_of_this_thread(void);

/* The head of the list of all ledgers, which only ever grows. */
ledger *ledger_newest(void);

void ledgers_clear(void);
void ledgers_forked(void);

#endif
