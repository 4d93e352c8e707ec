#include "meters/cuda/libtorch.h"

#include "base/loaded.h"
#include "meters/gauges.h"
#include "stacks/stacks.h"

#define DEVICE_POOL "libc10_cuda.so" /* in PyTorch 2.16, the pinned one too */
#define OLDER_PINNED_POOL "libtorch_cuda.so"

static _Atomic bool is_following;

/* Python has gauges unless there is no GPU or no pool. */
bool libtorch_lacks_gauges(void) {
    return !gauges_have_reserve(false) && !program_definition("Py_IsInitialized") &&
           loaded_library_named(DEVICE_POOL).path;
}

void libtorch_follow(bool following) { is_following = following && stacks_start(); }

/* Only CUDA itself may stand between, since libtorch also calls other libraries and the program. */
bool libtorch_is_asking(bool for_pinned_memory) {
    stack_id id = is_following ? stack_take(&is_following) : NO_STACK;
    const stack *stack = id ? plain_stack(id) : NULL;
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const char *file = stack->frames[i].module ? base_name(stack->frames[i].module->path) : "";
        if (!starts_with(file, "libcuda") && !starts_with(file, "libcupti")) {
            return starts_with(file, DEVICE_POOL) ||
                   (for_pinned_memory && starts_with(file, OLDER_PINNED_POOL));
        }
    }
    return false;
}
