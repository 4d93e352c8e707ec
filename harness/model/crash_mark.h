/* The file that ends in CRASH_SUFFIX is a row of these, one for each process of the run that failed
 * and was waited for. `leakloop run` reads and removes it, so it is not a stored format. */
#ifndef LEAKLOOP_MODEL_CRASH_MARK_H
#define LEAKLOOP_MODEL_CRASH_MARK_H

#include <stdint.h>

typedef enum parent_kind { PARENT_OTHER, PARENT_SHELL, PARENT_CHECK } parent_kind;

typedef struct crash_mark {
    int32_t process, parent, parent_kind;
    int32_t signal; /* 0 if it exited with a failure */
} crash_mark;

#endif
