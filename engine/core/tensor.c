#include "core/memory.h"
#include "core/shape_rules.h"
#include "core/tensor_impl.h"

#include <stdlib.h>

static storage *storage_create(const backend *device, size_t count) {
    storage *self = host_allocate(1, sizeof *self);
    buffer *data = self ? device->allocate(count) : NULL;
    if (!data) {
        free(self);
        return NULL;
    }
    *self = (storage){.references = 1, .device = device, .data = data, .count = count};
    return self;
}

static storage *storage_retain(storage *self) {
    self->references++;
    return self;
}

static void storage_release(storage *self) {
    if (--self->references == 0) {
        self->device->release(self->data, self->count);
        free(self);
    }
}

/* Takes over the reference to `contents`, even on failure. */
static tensor *tensor_around(storage *contents, tensor_shape shape) {
    tensor *t = host_allocate(1, sizeof *t);
    if (!t) {
        storage_release(contents);
        return NULL;
    }
    *t = (tensor){.references = 1, .shape = shape, .storage = contents};
    return t;
}

tensor *tensor_allocate(const backend *device, tensor_shape shape) {
    if (!shape_check("tensor", shape)) {
        return NULL;
    }
    storage *contents = storage_create(device, shape_count(shape));
    return contents ? tensor_around(contents, shape) : NULL;
}

tensor *tensor_alias(tensor *t, tensor_shape shape) {
    return t ? tensor_around(storage_retain(t->storage), shape) : NULL;
}

tensor *tensor_full_on(const backend *device, tensor_shape shape, float value) {
    tensor *t = tensor_allocate(device, shape);
    if (t && !device->fill(t->storage->data, value, t->storage->count)) {
        tensor_release(t);
        return NULL;
    }
    return t;
}

tensor *tensor_from_values_on(const backend *device, tensor_shape shape, const float *values) {
    tensor *t = tensor_allocate(device, shape);
    if (t && !device->upload(t->storage->data, values, t->storage->count)) {
        tensor_release(t);
        return NULL;
    }
    return t;
}

tensor *tensor_full(tensor_shape shape, float value) {
    return tensor_full_on(backend_default(), shape, value);
}

tensor *tensor_from_values(tensor_shape shape, const float *values) {
    return tensor_from_values_on(backend_default(), shape, values);
}

tensor *tensor_retain(tensor *t) {
    if (t) {
        t->references++;
    }
    return t;
}

static void drop_reference(tensor *t, tensor **unreferenced) {
    if (t && --t->references == 0) {
        t->next_unreferenced = *unreferenced;
        *unreferenced = t;
    }
}

/* A work list threaded through the tensors: recursion would overflow the stack on a deep graph, and
 * a list of its own could fail to allocate. */
void tensor_release(tensor *t) {
    tensor *unreferenced = NULL;
    drop_reference(t, &unreferenced);
    while (unreferenced) {
        tensor *dead = unreferenced;
        unreferenced = dead->next_unreferenced;
        drop_reference(dead->grad, &unreferenced);
        for (size_t i = 0; dead->history && i < dead->history->edge_count; i++) {
            drop_reference(dead->history->edges[i].input, &unreferenced);
        }
        while (dead->hooks) {
            hook_entry *hook = dead->hooks;
            dead->hooks = hook->next;
            free(hook);
        }
        storage_release(dead->storage);
        free(dead->history);
        free(dead);
    }
}

tensor_shape tensor_shape_of(const tensor *t) { return t->shape; }

bool tensor_check_same_device(const tensor *a, const tensor *b) {
    if (tensor_device(a) != tensor_device(b)) {
        engine_fail("tensors are on different back ends, %s and %s", tensor_device(a)->name,
                    tensor_device(b)->name);
        return false;
    }
    return true;
}

bool tensor_read(const tensor *t, float *values, size_t count) {
    if (!t) {
        return false;
    }
    if (count != t->storage->count) {
        engine_fail("read: shape %s does not hold %zu values", shape_format(t->shape).text, count);
        return false;
    }
    return tensor_device(t)->download(t->storage->data, values, count);
}

bool tensor_assign_(tensor *t, tensor *value) {
    if (!t || !value || !shape_check_equal("assign", t->shape, value->shape) ||
        !tensor_check_same_device(t, value)) {
        return false;
    }
    if (t->is_recorded) {
        engine_fail("assign: the tensor is not a leaf");
        return false;
    }
    if (t->requires_grad && grad_enabled()) {
        engine_fail("assign: a leaf that requires gradients can only change under no-grad");
        return false;
    }
    storage *previous = t->storage;
    t->storage = storage_retain(value->storage);
    t->version++;
    storage_release(previous);
    return true;
}
