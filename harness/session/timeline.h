/* What a watch knows of its process beyond the meters, in constant space. Starts as {0}. */
#ifndef LEAKLOOP_SESSION_TIMELINE_H
#define LEAKLOOP_SESSION_TIMELINE_H

#include "verdict/reasons.h"
#include "verdict/series.h"

enum { MOST_MARKS = 128 };

/* Of the values that it is given, it keeps each, or every second, fourth... */
typedef struct marks {
    uint64_t given;
    unsigned halvings;
    uint64_t values[MOST_MARKS];
} marks;

static inline bool marks_want_next(const marks *marks) {
    return marks->given % (UINT64_C(1) << marks->halvings) == 0;
}

static inline void marks_add(marks *marks, uint64_t value) {
    if (marks->given >> marks->halvings == MOST_MARKS) {
        for (size_t i = 0; i < MOST_MARKS / 2; i++) {
            marks->values[i] = marks->values[2 * i];
        }
        marks->halvings++;
    }
    if (marks_want_next(marks)) {
        marks->values[marks->given >> marks->halvings] = value;
    }
    marks->given++;
}

typedef struct timeline {
    const char *step;     /* what counts as one, in words */
    int worker_of;        /* the training process that this one works for, or 0 */
    bool is_restart;      /* such a worker, and one that takes the place of an earlier */
    bool is_tentative;    /* its steps are the calls of a module, and training may yet begin */
    reason reason_so_far; /* for a result that is stored while it runs */
    uint64_t flagged_at;
    uint64_t collected_at; /* the last sample that had no garbage in it, where there is any */
    double ended_after;    /* seconds; 0 while it runs */
    series microseconds;
    marks epochs;   /* the first step of each */
    marks passes;   /* the step that each validation, or its like, has followed */
    marks resident; /* the bytes at each step */
} timeline;

#endif
