/* The mean squared error over every batch since the last reset. */
#ifndef ENGINE_METRIC_H
#define ENGINE_METRIC_H

#include <engine/tensor.h>

typedef struct metric metric;

metric *metric_create(void);
void metric_destroy(metric *self);

/* Adds a batch and records no graph. A failure leaves the metric as it was. */
bool metric_update(metric *self, tensor *prediction, tensor *target);

/* Adds a batch, and returns the error of that batch alone, which can be differentiated. */
tensor *metric_forward(metric *self, tensor *prediction, tensor *target);

/* Returns the running value as a scalar. Fails before the first batch. */
tensor *metric_compute(const metric *self);

void metric_reset(metric *self);

#endif
