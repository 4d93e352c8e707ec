/* Calls that the engine must refuse. A row here gets a check of its message and a loop in the
 * gate. */
#ifndef SUPPORT_ERROR_CASES_H
#define SUPPORT_ERROR_CASES_H

#include <engine/temporaries.h>

typedef struct error_case {
    const char *name;
    /* `x` is a [2, 3] leaf that requires gradients. Returns whether the call went through. */
    bool (*attempt)(temporaries *temps, tensor *x);
    const char *message; /* part of engine_error() afterwards */
} error_case;

extern const error_case error_cases[];
extern const int error_case_count;

/* Makes the attempt, and says whether it failed with the expected message. */
bool error_case_is_refused(const error_case *c);

#endif
