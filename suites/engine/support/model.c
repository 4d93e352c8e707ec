#include "model.h"
#include "owned.h"
#include "samples.h"

#include <engine/ops.h>
#include <engine/temporaries.h>
#include <math.h>

enum { BATCH = 4, FEATURES = 2, HIDDEN = 12 };
enum { HIDDEN_WEIGHT, HIDDEN_BIAS, OUTPUT_WEIGHT };

model own_model(void) {
    model m;
    m.parameters[HIDDEN_WEIGHT] = own(sample_parameter(SHAPE(FEATURES, HIDDEN), 1));
    m.parameters[HIDDEN_BIAS] = own(sample_parameter(SHAPE(HIDDEN), 2));
    m.parameters[OUTPUT_WEIGHT] = own(sample_parameter(SHAPE(HIDDEN, 1), 3));
    m.inputs = own(sample_constant(SHAPE(BATCH, FEATURES), 4));
    m.targets = own(sample_constant(SHAPE(BATCH, 1), 5));
    return m;
}

tensor *model_forward(const model *m) {
    temporaries temps = {0};
    tensor *product = hold(&temps, tensor_matmul(m->inputs, m->parameters[HIDDEN_WEIGHT]));
    tensor *shifted = hold(&temps, tensor_add(product, m->parameters[HIDDEN_BIAS]));
    tensor *hidden = hold(&temps, tensor_tanh(shifted));
    tensor *prediction = tensor_matmul(hidden, m->parameters[OUTPUT_WEIGHT]);
    return release_after(&temps, prediction);
}

tensor *model_loss(const model *m) {
    temporaries temps = {0};
    return release_after(&temps, tensor_mse_loss(hold(&temps, model_forward(m)), m->targets));
}

float train_step(const model *m, optimizer *o) {
    optimizer_zero_grad(o);
    tensor *loss = model_loss(m);
    float value = tensor_backward(loss, NULL) && optimizer_step(o) ? scalar_value(loss) : NAN;
    tensor_release(loss);
    return value;
}
