#include "autograd/graph.h"
#include "core/compute.h"
#include "core/memory.h"
#include "core/shape_rules.h"

#include <engine/ops.h>
#include <engine/temporaries.h>
#include <stdlib.h>

tensor *tensor_mse_loss(tensor *prediction, tensor *target) {
    /* Broadcasting [n] against [n, 1] would give a plausible and wrong loss. */
    if (!prediction || !target ||
        !shape_check_equal("mse_loss", prediction->shape, target->shape)) {
        return NULL;
    }
    temporaries temps = {0};
    tensor *error = hold(&temps, tensor_sub(prediction, target));
    return release_after(&temps, tensor_mean(hold(&temps, tensor_square(error))));
}

static bool check_labels(tensor_shape logits, const size_t *labels, size_t count) {
    if (logits.rank != 2 || logits.dims[0] != count) {
        engine_fail("cross_entropy: logits %s do not match %zu labels", shape_format(logits).text,
                    count);
        return false;
    }
    for (size_t row = 0; row < count; row++) {
        if (labels[row] >= logits.dims[1]) {
            engine_fail("cross_entropy: label %zu is not one of %zu classes", labels[row],
                        logits.dims[1]);
            return false;
        }
    }
    return true;
}

static tensor *one_hot_like(const tensor *logits, const size_t *labels) {
    float *values = host_allocate(shape_count(logits->shape), sizeof *values);
    if (!values) {
        return NULL;
    }
    for (size_t row = 0; row < logits->shape.dims[0]; row++) {
        values[row * logits->shape.dims[1] + labels[row]] = 1;
    }
    tensor *result = tensor_from_values_on(tensor_device(logits), logits->shape, values);
    free(values);
    return result;
}

static tensor *masked_gradient(tensor *output, size_t index, tensor *grad) {
    (void)index;
    return compute_binary(FORMULA_MASK, grad, input_of(output, 1), arguments_of(output).k);
}

/* k x where the constant `mask` is set. Multiplying would turn a logit of -inf into NaN. */
static tensor *masked(tensor *x, tensor *mask, float k) {
    return graph_record(compute_binary(FORMULA_MASK, x, mask, k), masked_gradient,
                        (tensor *[]){x, mask}, 2, (op_arguments){.k = k});
}

tensor *tensor_cross_entropy(tensor *logits, const size_t *labels, size_t count) {
    if (!logits || !check_labels(logits->shape, labels, count)) {
        return NULL;
    }
    temporaries temps = {0};
    tensor *chosen = hold(&temps, one_hot_like(logits, labels));
    tensor *logarithms = hold(&temps, tensor_log_softmax(logits, 1));
    tensor *terms = hold(&temps, masked(logarithms, chosen, -1 / (float)count));
    return release_after(&temps, tensor_sum(terms));
}
