/* What a result says of growth that is no leak. A remark never changes a verdict. */
#ifndef LEAKLOOP_SESSION_REMARKS_REMARKS_H
#define LEAKLOOP_SESSION_REMARKS_REMARKS_H

#include "base/text.h"

typedef enum remark_kind {
    REMARK_SLOW_GROWTH,
    REMARK_RELEASED_GROWTH,
    REMARK_BOUNDED_GROWTH,
    REMARK_RESIDENT_GROWTH,
    REMARK_COLLECTED_GARBAGE,
    REMARK_SUPPRESSED,
    REMARK_KINDS
} remark_kind;

/* A line for each remark of a kind, with no newline after the last. Starts as {0}. */
typedef struct remarks {
    text of[REMARK_KINDS];
} remarks;

const char *remark_name(remark_kind kind);

struct outcome;

/* Call once it is decided, and before stacks_stop(). */
void remarks_collect(struct outcome *outcome);

/* For a watch whose first cause has ceased to grow. Returns the remark. */
const char *remarks_note_retraction(struct outcome *outcome, bool is_released);

/* `where` may be "". */
void remarks_note_garbage(struct outcome *outcome, int64_t bytes, const char *where);

void remarks_release(remarks *remarks);

#endif
