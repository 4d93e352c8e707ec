#ifndef LEAKLOOP_MODEL_READING_H
#define LEAKLOOP_MODEL_READING_H

#include "base/amount.h"

#include <stdbool.h>

#define NO_MEMORY_FOR_RECORDS                                                                      \
    "there is no memory left for its records. Lower the growth cap or raise `ulimit -v` or `-d`"

/* The room on a device that does not say how much it has. */
enum { UNKNOWN_ROOM = 1 };

/* A judged meter counts from the start of the loop. */
typedef struct reading {
    amount held;     /* acquired in the loop and still held, unless suppressed */
    amount released; /* held before the loop and released since */
    amount old;      /* the part of `held` that has reached OLD_AGE */
    int64_t peak;    /* the highest size since the last reading, where known */
    const struct peak_by_stack *peak_by_stack; /* which knows whose that was, or NULL */
    int64_t refused;        /* the smallest request that has failed for lack of memory, or 0 */
    int64_t room;           /* how far it could grow on a device, or 0 for the host */
    int64_t left;           /* of a capacity that it must never reach, or 0 */
    double iterations_left; /* until a reserve is full, which need be no failure, or 0 */
    bool exhausted;         /* the resource has run out */
    const char *fault;      /* the meter has lost count; says why */
} reading;

#endif
