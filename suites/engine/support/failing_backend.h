/* A back end that passes every call on to the default one, except for one that it is told to fail.
 */
#ifndef SUPPORT_FAILING_BACKEND_H
#define SUPPORT_FAILING_BACKEND_H

#include <engine/backend.h>

#define INJECTED_FAILURE "injected failure"

/* Makes it the default for the rest of the test. */
void failing_backend_install(void);

/* Fails the nth call from now, counting from 1. With 0, fails none. */
void failing_backend_fail_call(size_t n);

bool failing_backend_has_failed(void);

#endif
