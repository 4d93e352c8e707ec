/* The counts of one meter, as the rule sees them. */
#ifndef LEAKLOOP_VERDICT_EVIDENCE_H
#define LEAKLOOP_VERDICT_EVIDENCE_H

#include "verdict/schedule.h"
#include "verdict/series.h"

typedef enum part_kind {
    PART_SITE,        /* an allocation site, which many stacks may share */
    PART_TRACED_SITE, /* one whose stacks are parts too */
    PART_STACK,       /* which knows nothing from before stacks were taken */
    PART_TWIN,        /* the regrown blocks of a stack, which speak only for one growing buffer */
} part_kind;

typedef struct part {
    series live;
    part_kind kind;
    bool has_regrown; /* of a stack: one of its blocks has taken the place of a smaller one */
    struct part *next;
} part;

typedef struct evidence {
    series net;      /* acquired in the loop and still held, less `released` */
    series released; /* held before the loop began, and released since */
    series old;      /* `net` without the young blocks; has no samples if the meter cannot tell */
    /* Where there is `old`: how many blocks of each age are live, as of the last look. */
    int64_t survivors[OLD_AGE];
    double rounding; /* the share of a block from before the loop that may be the allocator's */
    int page_size;   /* to which it rounds a block that has a mapping to itself, or 0 */
    part *parts;
} evidence;

#endif
