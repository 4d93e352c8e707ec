#include "samples.h"

#include <math.h>

float sample_value(size_t index, unsigned seed) {
    return ((float)((index * 37 + (size_t)seed * 17) % 101) - 50.5f) / 40;
}

tensor *requiring_grad(tensor *t, bool flag) {
    if (!tensor_requires_grad_(t, flag)) {
        tensor_release(t);
        return NULL;
    }
    return t;
}

static tensor *sample(tensor_shape shape, unsigned seed) {
    float values[MAX_SAMPLE_SIZE];
    size_t count = shape_count(shape);
    if (count > MAX_SAMPLE_SIZE) {
        engine_fail("a sample holds at most %d values", MAX_SAMPLE_SIZE);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = sample_value(i, seed);
    }
    return tensor_from_values(shape, values);
}

tensor *sample_constant(tensor_shape shape, unsigned seed) {
    return requiring_grad(sample(shape, seed), false);
}

tensor *sample_parameter(tensor_shape shape, unsigned seed) {
    return requiring_grad(sample(shape, seed), true);
}

float scalar_value(const tensor *t) {
    float value;
    return tensor_read(t, &value, 1) ? value : NAN;
}
