#include "assertions.h"
#include "samples.h"

#include <math.h>

void assert_close(const char *what, const tensor *actual, const float *expected, size_t count,
                  float tolerance) {
    float values[MAX_SAMPLE_SIZE];
    ck_assert_msg(actual, "%s is NULL", what);
    ck_assert_uint_le(count, MAX_SAMPLE_SIZE);
    ck_assert_msg(tensor_read(actual, values, count), "%s: %s", what, engine_error());
    for (size_t i = 0; i < count; i++) {
        ck_assert_msg(fabsf(values[i] - expected[i]) <= tolerance * fmaxf(1, fabsf(expected[i])),
                      "%s: element %zu is %.9g, not %.9g", what, i, values[i], expected[i]);
    }
}

void assert_same(const char *what, const tensor *actual, const tensor *expected) {
    float values[MAX_SAMPLE_SIZE];
    ck_assert_msg(actual && expected, "%s is NULL", what);
    tensor_shape shape = tensor_shape_of(expected);
    ck_assert_msg(shape_equal(tensor_shape_of(actual), shape), "%s has the wrong shape", what);
    ck_assert_uint_le(shape_count(shape), MAX_SAMPLE_SIZE);
    assert_ok(tensor_read(expected, values, shape_count(shape)));
    assert_close(what, actual, values, shape_count(shape), 1e-5f);
}
