/* Repeatable test data. torch_reference.py makes the same numbers. */
#ifndef SUPPORT_SAMPLES_H
#define SUPPORT_SAMPLES_H

#include <engine/autograd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { MAX_SAMPLE_SIZE = 256 };

/* Within 1.3 of zero, and at least 0.0125 from the kink that ReLU has there. */
float sample_value(size_t index, unsigned seed);

/* Takes over `t` and returns it with the flag set. */
tensor *requiring_grad(tensor *t, bool flag);

tensor *sample_constant(tensor_shape shape, unsigned seed);
tensor *sample_parameter(tensor_shape shape, unsigned seed);

/* The value of a one-element tensor, or NaN. */
float scalar_value(const tensor *t);

#endif
