#ifndef ENGINE_AUTOGRAD_GRAPH_H
#define ENGINE_AUTOGRAD_GRAPH_H

#include "core/tensor_impl.h"

/* Ends an op. Takes over `output`, which may be NULL, and returns it with its history if gradients
 * are on and an input requires them. */
tensor *graph_record(tensor *output, gradient_rule *rule, tensor *const *inputs, size_t count,
                     op_arguments arguments);

/* Sets engine_error() if backward cannot pass through `t`. */
bool graph_check_usable(const tensor *t);

void graph_release_history(tensor *t);

/* For gradient rules. */
static inline tensor *input_of(const tensor *output, size_t index) {
    return output->history->edges[index].input;
}

static inline op_arguments arguments_of(const tensor *output) { return output->history->arguments; }

#endif
