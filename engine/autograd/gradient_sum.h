/* The gradients that have reached one tensor during a backward pass. */
#ifndef ENGINE_AUTOGRAD_GRADIENT_SUM_H
#define ENGINE_AUTOGRAD_GRADIENT_SUM_H

#include <engine/tensor.h>
#include <stdint.h>

typedef struct gradient_term gradient_term;

typedef struct gradient_sum {
    tensor *target; /* retained, since the pass releases the graph above it */
    bool sorted;
    gradient_term *terms;
    size_t count;
    size_t capacity;
    struct gradient_sum *next_complete; /* for the pass's work list */
} gradient_sum;

gradient_sum *gradient_sum_create(tensor *target, bool sorted);
void gradient_sum_destroy(gradient_sum *self);

/* Retains `grad`, which comes from the op numbered `sequence`. */
bool gradient_sum_add(gradient_sum *self, tensor *grad, uint64_t sequence);

/* Needs at least one term. */
tensor *gradient_sum_total(gradient_sum *self);

#endif
