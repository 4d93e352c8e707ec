#include "core/memory.h"
#include "core/shape_rules.h"

#include <engine/autograd.h>
#include <engine/metric.h>
#include <engine/ops.h>
#include <engine/temporaries.h>
#include <stdlib.h>

struct metric {
    tensor *squared_error; /* a tensor, so that an update never waits for a device */
    size_t count;
};

metric *metric_create(void) { return host_allocate(1, sizeof(metric)); }

void metric_destroy(metric *self) {
    metric_reset(self);
    free(self);
}

void metric_reset(metric *self) {
    if (self) {
        tensor_release(self->squared_error);
        *self = (metric){0};
    }
}

static tensor *total_with_batch(const metric *self, tensor *prediction, tensor *target) {
    temporaries temps = {0};
    tensor *error = hold(&temps, tensor_sub(prediction, target));
    tensor *batch = hold(&temps, tensor_sum(hold(&temps, tensor_square(error))));
    return release_after(&temps, self->squared_error ? tensor_add(self->squared_error, batch)
                                                     : tensor_retain(batch));
}

bool metric_update(metric *self, tensor *prediction, tensor *target) {
    if (!self || !prediction || !target ||
        !shape_check_equal("metric", tensor_shape_of(prediction), tensor_shape_of(target))) {
        return false;
    }
    no_grad_begin();
    tensor *total = total_with_batch(self, prediction, target);
    no_grad_end();
    if (!total) {
        return false;
    }
    tensor_release(self->squared_error);
    self->squared_error = total;
    self->count += shape_count(tensor_shape_of(target));
    return true;
}

tensor *metric_forward(metric *self, tensor *prediction, tensor *target) {
    tensor *batch_value = tensor_mse_loss(prediction, target);
    if (batch_value && !metric_update(self, prediction, target)) {
        tensor_release(batch_value);
        return NULL;
    }
    return batch_value;
}

tensor *metric_compute(const metric *self) {
    if (!self) {
        return NULL;
    }
    if (self->count == 0) {
        engine_fail("metric: no batch has been added");
        return NULL;
    }
    return tensor_scale(self->squared_error, (float)(1 / (double)self->count));
}
