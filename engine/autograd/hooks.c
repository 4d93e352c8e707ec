#include "autograd/hooks.h"
#include "core/compute.h"
#include "core/memory.h"
#include "core/shape_rules.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_uint_fast64_t latest_id;

uint64_t tensor_add_hook(tensor *t, gradient_hook *hook, void *context) {
    if (!t) {
        return 0;
    }
    if (!t->requires_grad) {
        engine_fail("add_hook: the tensor does not require gradients");
        return 0;
    }
    hook_entry *entry = host_allocate(1, sizeof *entry);
    if (!entry) {
        return 0;
    }
    *entry =
        (hook_entry){.id = atomic_fetch_add(&latest_id, 1) + 1, .call = hook, .context = context};
    hook_entry **end = &t->hooks;
    while (*end) {
        end = &(*end)->next;
    }
    *end = entry;
    return entry->id;
}

bool tensor_remove_hook(tensor *t, uint64_t id) {
    if (!t) {
        return false;
    }
    for (hook_entry **link = &t->hooks; *link; link = &(*link)->next) {
        hook_entry *entry = *link;
        if (entry->id == id) {
            *link = entry->next;
            free(entry);
            return true;
        }
    }
    engine_fail("remove_hook: the tensor has no hook %" PRIu64, id);
    return false;
}

/* A hook may remove hooks, itself included, so the place in the list is kept as an id. */
static const hook_entry *first_after(const tensor *t, uint64_t id) {
    const hook_entry *entry = t->hooks;
    while (entry && entry->id <= id) {
        entry = entry->next;
    }
    return entry;
}

static tensor *call_hook(const hook_entry *entry, tensor *grad) {
    /* Other tensors may be waiting for this same `grad`, and the hook could assign to it. */
    tensor *own = tensor_detach(grad);
    tensor *result = own ? entry->call(own, entry->context) : NULL;
    tensor_release(own);
    return keep_if(result && shape_check_equal("hook", grad->shape, result->shape) &&
                       tensor_check_same_device(grad, result),
                   result);
}

tensor *hooks_run(tensor *t, tensor *grad) {
    uint64_t id = 0;
    for (const hook_entry *entry = t->hooks; grad && entry; entry = first_after(t, id)) {
        id = entry->id;
        tensor *replacement = call_hook(entry, grad);
        tensor_release(grad);
        grad = replacement;
    }
    return grad;
}
