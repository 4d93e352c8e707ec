#include "assertions.h"

#include <math.h>
#include <stdlib.h>

/* The values last until the next call with the same `storage`, so a failed test loses nothing. */
static const float *read_values(const char *what, const tensor *t, size_t count, float **storage) {
    ck_assert_msg(t, "%s is NULL", what);
    free(*storage);
    *storage = malloc(count * sizeof(float));
    ck_assert_ptr_nonnull(*storage);
    ck_assert_msg(tensor_read(t, *storage, count), "%s: %s", what, engine_error());
    return *storage;
}

static bool is_close(float actual, float expected, float tolerance) {
    if (!isfinite(expected)) {
        return isnan(expected) ? isnan(actual) : actual == expected;
    }
    return fabsf(actual - expected) <= tolerance * fmaxf(1, fabsf(expected));
}

void assert_close(const char *what, const tensor *actual, const float *expected, size_t count,
                  float tolerance) {
    static float *storage;
    const float *values = read_values(what, actual, count, &storage);
    size_t i = 0;
    while (i < count && is_close(values[i], expected[i], tolerance)) {
        i++;
    }
    ck_assert_msg(i == count, "%s: element %zu is %.9g, not %.9g", what, i, values[i], expected[i]);
}

void assert_same_within(const char *what, const tensor *actual, const tensor *expected,
                        float tolerance) {
    static float *storage;
    ck_assert_msg(actual && expected, "%s is NULL", what);
    tensor_shape shape = tensor_shape_of(expected);
    ck_assert_msg(shape_equal(tensor_shape_of(actual), shape), "%s has the wrong shape", what);
    size_t count = shape_count(shape);
    assert_close(what, actual, read_values(what, expected, count, &storage), count, tolerance);
}

void assert_same(const char *what, const tensor *actual, const tensor *expected) {
    assert_same_within(what, actual, expected, 1e-5f);
}
