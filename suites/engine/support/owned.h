/* Objects that last until the end of the test, however it ends. Each call fails the test on NULL,
 * and otherwise lends its argument back. */
#ifndef SUPPORT_OWNED_H
#define SUPPORT_OWNED_H

#include <engine/metric.h>
#include <engine/optimizer.h>
#include <engine/sharded.h>

tensor *own(tensor *t);
optimizer *own_optimizer(optimizer *o);
metric *own_metric(metric *m);
sharded *own_sharded(sharded *s);

/* A variable for a tensor that the test keeps replacing. Its last value is released. */
tensor **own_variable(tensor *initial);

/* Takes over `value`. On NULL it leaves the variable alone and returns false. */
bool replace(tensor **variable, tensor *value);

void release_owned(void);

#endif
