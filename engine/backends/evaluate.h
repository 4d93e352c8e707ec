/* The formulas on one element. Valid both as C and as OpenCL C, so every back end compiles it. */
#ifndef ENGINE_BACKENDS_EVALUATE_H
#define ENGINE_BACKENDS_EVALUATE_H

#ifndef __OPENCL_VERSION__
#include <engine/formula.h>
#include <tgmath.h>
#endif

#define SQRT_HALF 0.70710678f
#define SQRT_TWO_PI 2.50662827f

static inline float normal_cdf(float x) { return 0.5f * erfc(-x * SQRT_HALF); }

static inline float normal_pdf(float x) { return exp(-0.5f * x * x) / SQRT_TWO_PI; }

static inline float evaluate(formula f, float a, float b, float k) {
    switch (f) {
    case FORMULA_COPY:
        return a;
    case FORMULA_SCALE:
        return k * a;
    case FORMULA_SHIFT:
        return a + k;
    case FORMULA_ADD:
        return a + k * b;
    case FORMULA_MUL:
        return k * a * b;
    case FORMULA_DIV:
        return k * a / b;
    case FORMULA_SQRT:
        return sqrt(a);
    case FORMULA_EXP:
        return exp(a);
    case FORMULA_LOG:
        return log(a);
    case FORMULA_RELU:
        return a < 0 ? 0 : a;
    case FORMULA_SIGMOID:
        return 1 / (1 + exp(-a));
    case FORMULA_TANH:
        return tanh(a);
    case FORMULA_GELU:
        return a * normal_cdf(a);
    case FORMULA_MASK:
        return b > 0 ? k * a : 0;
    case FORMULA_SIGMOID_GRAD:
        return a * b * (1 - b);
    case FORMULA_TANH_GRAD:
        return a * (1 - b * b);
    case FORMULA_GELU_GRAD:
        return a * (normal_cdf(b) + b * normal_pdf(b));
    }
    return NAN;
}

#endif
