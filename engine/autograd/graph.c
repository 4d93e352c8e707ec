/* Which ops are recorded, and the history that they leave. */
#include "autograd/graph.h"
#include "core/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

static _Thread_local size_t no_grad_depth;
static atomic_uint_fast64_t next_sequence;

void no_grad_begin(void) { no_grad_depth++; }

void no_grad_end(void) {
    if (no_grad_depth > 0) {
        no_grad_depth--;
    }
}

bool grad_enabled(void) { return no_grad_depth == 0; }

bool tensor_requires_grad_(tensor *t, bool flag) {
    if (!t) {
        return false;
    }
    if (t->is_recorded) {
        engine_fail("requires_grad_: the tensor is not a leaf; detach it first");
        return false;
    }
    t->requires_grad = flag;
    return true;
}

bool tensor_requires_grad(const tensor *t) { return t && t->requires_grad; }

tensor *tensor_detach(tensor *t) { return t ? tensor_alias(t, t->shape) : NULL; }

tensor *tensor_grad(const tensor *t) { return t ? t->grad : NULL; }

void tensor_clear_grad(tensor *t) {
    if (t) {
        tensor_release(t->grad);
        t->grad = NULL;
    }
}

static bool any_requires_grad(tensor *const *inputs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (inputs[i]->requires_grad) {
            return true;
        }
    }
    return false;
}

tensor *graph_record(tensor *output, gradient_rule *rule, tensor *const *inputs, size_t count,
                     op_arguments arguments) {
    if (!output || !grad_enabled() || !any_requires_grad(inputs, count)) {
        return output;
    }
    node *history = host_allocate(1, sizeof(node) + count * sizeof(edge));
    if (!history) {
        tensor_release(output);
        return NULL;
    }
    history->rule = rule;
    history->arguments = arguments;
    history->sequence = atomic_fetch_add(&next_sequence, 1);
    history->edge_count = count;
    for (size_t i = 0; i < count; i++) {
        history->edges[i] = (edge){.input = tensor_retain(inputs[i]),
                                   .version = inputs[i]->version,
                                   .needs_grad = inputs[i]->requires_grad};
    }
    output->history = history;
    output->is_recorded = true;
    output->requires_grad = true;
    return output;
}

bool graph_check_usable(const tensor *t) {
    if (t->is_recorded && !t->history) {
        engine_fail("backward: an earlier pass released this graph; give that pass retain_graph");
        return false;
    }
    for (size_t i = 0; t->history && i < t->history->edge_count; i++) {
        const edge *e = &t->history->edges[i];
        if (e->version != e->input->version) {
            engine_fail("backward: a tensor was assigned to after the forward pass used it");
            return false;
        }
    }
    return true;
}

void graph_release_history(tensor *t) {
    node *history = t->history;
    t->history = NULL;
    for (size_t i = 0; history && i < history->edge_count; i++) {
        tensor_release(history->edges[i].input);
    }
    free(history);
}
