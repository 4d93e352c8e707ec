/* A two-layer network with a batch to fit, all owned by the test. */
#ifndef SUPPORT_MODEL_H
#define SUPPORT_MODEL_H

#include <engine/optimizer.h>

enum { MODEL_PARAMETERS = 3 };

typedef struct model {
    tensor *parameters[MODEL_PARAMETERS];
    tensor *inputs;
    tensor *targets;
} model;

model own_model(void);

tensor *model_forward(const model *m);
tensor *model_loss(const model *m);

/* Returns the loss before the step, or NaN if anything failed. */
float train_step(const model *m, optimizer *o);

#endif
