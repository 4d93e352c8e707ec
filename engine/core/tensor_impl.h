/* What tensors and their history are made of. References only point from a result to its inputs,
 * never back, so counting them is enough to free any graph. */
#ifndef ENGINE_CORE_TENSOR_IMPL_H
#define ENGINE_CORE_TENSOR_IMPL_H

#include <engine/autograd.h>
#include <engine/backend.h>

/* Never written once the op that made it has returned, so it can be shared freely. */
typedef struct storage {
    size_t references;
    const backend *device;
    buffer *data;
    size_t count;
} storage;

typedef struct edge {
    tensor *input;
    uint64_t version; /* of the input, when the op ran */
    bool needs_grad;
} edge;

/* The arguments of an op that are not tensors. */
typedef struct op_arguments {
    float k;
    formula derivative;
    size_t dim;
    size_t offset;
    size_t stride;
} op_arguments;

typedef struct node node;

/* Returns the gradient of `output`'s input number `index`, given the gradient of `output`. */
typedef tensor *gradient_rule(tensor *output, size_t index, tensor *grad);

struct node {
    gradient_rule *rule;
    op_arguments arguments;
    uint64_t sequence; /* orders the ops of a forward pass */
    size_t edge_count;
    edge edges[];
};

typedef struct hook_entry {
    struct hook_entry *next;
    uint64_t id;
    gradient_hook *call;
    void *context;
} hook_entry;

struct tensor {
    size_t references;
    tensor_shape shape;
    storage *storage; /* contiguous */
    uint64_t version; /* counts assignments */
    bool requires_grad;
    bool is_recorded; /* still true after backward has released `history` */
    node *history;
    tensor *grad;
    hook_entry *hooks;
    tensor *next_unreferenced;
};

/* The data is undefined until a kernel writes it. */
tensor *tensor_allocate(const backend *device, tensor_shape shape);
tensor *tensor_full_on(const backend *device, tensor_shape shape, float value);
tensor *tensor_from_values_on(const backend *device, tensor_shape shape, const float *values);

/* A leaf that shares the data of `t`, under a shape with as many elements. */
tensor *tensor_alias(tensor *t, tensor_shape shape);

static inline const backend *tensor_device(const tensor *t) { return t->storage->device; }

/* Sets engine_error() if the two are on different back ends. */
bool tensor_check_same_device(const tensor *a, const tensor *b);

#endif
