/* The file that ends in CRASH_SUFFIX is a row of these. `leakloop run` reads and removes it, so it
 * is not a stored format. */
#ifndef LEAKLOOP_MODEL_CRASH_MARK_H
#define LEAKLOOP_MODEL_CRASH_MARK_H

#include <stdint.h>

typedef enum parent_kind { PARENT_OTHER, PARENT_SHELL, PARENT_CHECK } parent_kind;

typedef enum mark_kind {
    MARK_JOINED, /* it links or imports leakloop, so it is meant to run loops */
    MARK_FAILED, /* these two are left by its parent, on waiting for it */
    MARK_KILLED,
} mark_kind;

typedef struct crash_mark {
    int32_t kind, process, parent, parent_kind;
    int32_t number; /* of the status or the signal */
    int32_t unused;
    int64_t microseconds; /* since 1970 */
} crash_mark;

#endif
