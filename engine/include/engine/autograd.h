/* Reverse-mode differentiation. While gradients are on, the result of an op on a tensor that
 * requires them keeps the op's inputs alive, until it is released or backward passes through it. */
#ifndef ENGINE_AUTOGRAD_H
#define ENGINE_AUTOGRAD_H

#include <engine/tensor.h>
#include <stdint.h>

/* Fails on the result of a recorded op: detach that instead. */
bool tensor_requires_grad_(tensor *t, bool flag);
bool tensor_requires_grad(const tensor *t);

/* The same data, with no history and no need for gradients. */
tensor *tensor_detach(tensor *t);

/* Lends the gradient accumulated in a leaf, until the next backward or tensor_clear_grad(). NULL if
 * there is none. */
tensor *tensor_grad(const tensor *t);
void tensor_clear_grad(tensor *t);

/* Turn this thread's recording off and on again. Scopes nest. */
void no_grad_begin(void);
void no_grad_end(void);
bool grad_enabled(void);

/* Sees a tensor's complete gradient, with gradients off, and returns a new reference to the one to
 * use in its place (it may retain `grad`). Returning NULL fails the backward pass. */
typedef tensor *gradient_hook(tensor *grad, void *context);

/* Hooks run in the order added. Returns the hook's id, or 0 on failure. */
uint64_t tensor_add_hook(tensor *t, gradient_hook *hook, void *context);
bool tensor_remove_hook(tensor *t, uint64_t id);

typedef struct backward_options {
    tensor *gradient;  /* of the root; NULL stands for 1, and needs a root of one element */
    bool retain_graph; /* keep the graph for another pass */
    /* Sum the gradients that reach a tensor from the latest op to the earliest, not as they arrive.
     * Rounding then depends on the order of the forward pass alone. */
    bool sorted_sum;
} backward_options;

/* Adds to the gradient of every leaf under `root` that requires one. `options` may be NULL. A graph
 * that is released or out of date is refused untouched; a failure further on, of a hook or of
 * memory, leaves the pass half done. */
bool tensor_backward(tensor *root, const backward_options *options);

#endif
