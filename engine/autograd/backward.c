/* The backward pass. It counts how many ops use each tensor, then visits a tensor once all of them
 * have sent their gradient. Neither stage recurses, so a graph may be of any depth. */
#include "autograd/gradient_sum.h"
#include "autograd/graph.h"
#include "autograd/hooks.h"
#include "autograd/tensor_map.h"
#include "core/compute.h"
#include "core/memory.h"
#include "core/shape_rules.h"

#include <stdlib.h>

typedef struct backward_pass {
    backward_options options;
    tensor_map *references; /* how many gradients each tensor still waits for */
    tensor_map *sums;       /* the gradient_sum of each tensor that is reached but not visited */
    gradient_sum *complete;
} backward_pass;

typedef struct tensor_stack {
    tensor **items;
    size_t count;
    size_t capacity;
} tensor_stack;

static bool add_reference(backward_pass *pass, tensor *t, tensor_stack *unexplored) {
    map_entry *entry = tensor_map_at(pass->references, t);
    if (!entry) {
        return false;
    }
    if (entry->value.count++ > 0) {
        return true;
    }
    tensor **items = host_make_room(unexplored->items, unexplored->count, &unexplored->capacity,
                                    sizeof(tensor *));
    if (!items) {
        return false;
    }
    items[unexplored->count++] = t;
    unexplored->items = items;
    return graph_check_usable(t);
}

static bool count_references(backward_pass *pass, tensor *root) {
    tensor_stack unexplored = {0};
    bool ok = add_reference(pass, root, &unexplored);
    while (ok && unexplored.count > 0) {
        const node *history = unexplored.items[--unexplored.count]->history;
        for (size_t i = 0; ok && history && i < history->edge_count; i++) {
            const edge *e = &history->edges[i];
            ok = !e->needs_grad || add_reference(pass, e->input, &unexplored);
        }
    }
    free(unexplored.items);
    return ok;
}

static gradient_sum *sum_for(backward_pass *pass, tensor *t) {
    map_entry *entry = tensor_map_at(pass->sums, t);
    if (entry && !entry->value.pointer) {
        entry->value.pointer = gradient_sum_create(t, pass->options.sorted_sum);
    }
    return entry ? entry->value.pointer : NULL;
}

/* Takes over `grad`, which may be NULL. */
static bool send_gradient(backward_pass *pass, tensor *to, tensor *grad, uint64_t sequence) {
    gradient_sum *sum = grad ? sum_for(pass, to) : NULL;
    bool ok = sum && gradient_sum_add(sum, grad, sequence);
    tensor_release(grad);
    if (ok && --tensor_map_at(pass->references, to)->value.count == 0) {
        sum->next_complete = pass->complete;
        pass->complete = sum;
    }
    return ok;
}

static bool accumulate_in_leaf(tensor *leaf, tensor *grad) {
    if (!leaf->requires_grad) {
        return true; /* frozen since the forward pass */
    }
    /* A hook may have returned any tensor, even the leaf: detaching rules out a cycle. */
    tensor *total =
        leaf->grad ? compute_binary(FORMULA_ADD, leaf->grad, grad, 1) : tensor_detach(grad);
    if (!total) {
        return false;
    }
    tensor_release(leaf->grad);
    leaf->grad = total;
    return true;
}

static bool send_to_inputs(backward_pass *pass, tensor *t, tensor *grad) {
    /* A hook may have changed the graph since it was counted. */
    if (!graph_check_usable(t)) {
        return false;
    }
    const node *history = t->history;
    for (size_t i = 0; i < history->edge_count; i++) {
        const edge *e = &history->edges[i];
        if (e->needs_grad &&
            !send_gradient(pass, e->input, history->rule(t, i, grad), history->sequence)) {
            return false;
        }
    }
    if (!pass->options.retain_graph) {
        graph_release_history(t);
    }
    return true;
}

static bool visit_next(backward_pass *pass) {
    gradient_sum *sum = pass->complete;
    tensor *t = sum->target;
    pass->complete = sum->next_complete;
    tensor_map_at(pass->sums, t)->value.pointer = NULL;

    tensor *grad = hooks_run(t, gradient_sum_total(sum));
    bool ok =
        grad && (t->is_recorded ? send_to_inputs(pass, t, grad) : accumulate_in_leaf(t, grad));
    tensor_release(grad);
    gradient_sum_destroy(sum);
    return ok;
}

static bool run_pass(backward_pass *pass, tensor *root) {
    if (!count_references(pass, root)) {
        return false;
    }
    tensor *seed = pass->options.gradient ? tensor_retain(pass->options.gradient)
                                          : tensor_full_on(tensor_device(root), root->shape, 1);
    no_grad_begin();
    bool ok = send_gradient(pass, root, seed, 0);
    while (ok && pass->complete) {
        ok = visit_next(pass);
    }
    no_grad_end();
    for (size_t i = 0; !ok && i < pass->sums->capacity; i++) {
        gradient_sum_destroy(pass->sums->entries[i].value.pointer);
    }
    return ok;
}

static bool check_root(const tensor *root, const tensor *gradient) {
    if (!root->requires_grad) {
        engine_fail("backward: the tensor does not require gradients");
        return false;
    }
    if (gradient) {
        return shape_check_equal("backward", root->shape, gradient->shape) &&
               tensor_check_same_device(root, gradient);
    }
    if (shape_count(root->shape) != 1) {
        engine_fail("backward: a root of shape %s needs a gradient",
                    shape_format(root->shape).text);
        return false;
    }
    return true;
}

bool tensor_backward(tensor *root, const backward_options *options) {
    backward_pass pass = {.options = options ? *options : (backward_options){0}};
    if (!root || !check_root(root, pass.options.gradient)) {
        return false;
    }
    pass.references = tensor_map_create();
    pass.sums = tensor_map_create();
    bool ok = pass.references && pass.sums && run_pass(&pass, root);
    tensor_map_destroy(pass.sums);
    tensor_map_destroy(pass.references);
    return ok;
}
