#ifndef SUPPORT_ASSERTIONS_H
#define SUPPORT_ASSERTIONS_H

#include <check.h>
#include <engine/tensor.h>

/* For a call that returns false or NULL on failure. */
#define assert_ok(call) ck_assert_msg(call, "%s: %s", #call, engine_error())

#define assert_values(t, ...)                                                                      \
    assert_close(#t, t, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float),    \
                 1e-6f)

/* The tolerance is absolute below 1 and relative above; an infinity or a NaN matches only its like.
 * `what` starts the failure message. */
void assert_close(const char *what, const tensor *actual, const float *expected, size_t count,
                  float tolerance);

void assert_same_within(const char *what, const tensor *actual, const tensor *expected,
                        float tolerance);
void assert_same(const char *what, const tensor *actual, const tensor *expected);

#endif
