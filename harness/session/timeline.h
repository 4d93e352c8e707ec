/* What a watch knows of its process beyond the meters, in constant space. Starts as {0}. */
#ifndef LEAKLOOP_SESSION_TIMELINE_H
#define LEAKLOOP_SESSION_TIMELINE_H

#include "verdict/reasons.h"
#include "verdict/series.h"

enum { MOST_EPOCH_MARKS = 128 };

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
    uint64_t epochs;
    unsigned halvings; /* of the marks: only every second, fourth... epoch has one */
    uint64_t first_steps[MOST_EPOCH_MARKS];
} timeline;

static inline void timeline_begin_epoch(timeline *timeline, uint64_t first_step) {
    uint64_t earlier = timeline->epochs++;
    if (earlier >> timeline->halvings == MOST_EPOCH_MARKS) {
        for (size_t i = 0; i < MOST_EPOCH_MARKS / 2; i++) {
            timeline->first_steps[i] = timeline->first_steps[2 * i];
        }
        timeline->halvings++;
    }
    if (earlier % (UINT64_C(1) << timeline->halvings) == 0) {
        timeline->first_steps[earlier >> timeline->halvings] = first_step;
    }
}

#endif
