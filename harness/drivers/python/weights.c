/* Sizes up Python's objects by their types and lengths. It needs no record of their blocks, which
 * may be gone by the time that memory runs out, and a bit of memory for each 16 bytes of them. */
#include "base/address_set.h"
#include "base/list.h"
#include "drivers/python/objects.h"
#include "drivers/python/variables.h"
#include "drivers/python/watching.h"

/* In bytes: the allocator's and the collector's for an object, and a table's for an entry. */
enum { OVERHEAD = 24, TABLE_ENTRY = 36 };

typedef struct type_weight {
    traverser traverser;
    size_t basic, per_item;
    bool is_array, is_shared;
} type_weight;

static struct scales {
    address_set seen;
    handles types;
    LIST(const void *) pending;
    void *arrays;
    int64_t bytes, most;
    uintptr_t largest;
} scales;

static const type_weight *weight_of(const void *object) {
    static const type_weight unknown = {.is_shared = true};
    const void *type = type_of_object(object);
    type_weight *weight = handles_find(&scales.types, (uintptr_t)type);
    if (weight || !(weight = handles_add(&scales.types, (uintptr_t)type))) {
        return weight ? weight : &unknown;
    }
    traverser traverser = traverser_of(type);
    bool is_table = py.is_subtype(type, py.dict_type) || py.is_subtype(type, py.set_type);
    *weight = (type_weight){traverser, basic_size_of(type) + OVERHEAD,
                            length_of(object) < 0 ? 0
                            : is_table            ? TABLE_ENTRY
                            : traverser.traverse  ? sizeof object
                                                  : 1,
                            .is_array = base_named(type, NULL, "Tensor") ||
                                        base_named(type, NULL, "ndarray") ||
                                        base_named(type, NULL, "ArrayImpl"),
                            /* These lead to everything. */
                            .is_shared = type == py.function_type || type == py.frame_type ||
                                         is_metaclass(type) || py.is_subtype(type, py.module_type)};
    return weight;
}

static int add(const void *object, void *unused) {
    (void)unused;
    const type_weight *weight = weight_of(object);
    if (weight->is_shared || address_set_add(&scales.seen, (uintptr_t)object) <= 0) {
        return 0;
    }
    int64_t bytes = (int64_t)weight->basic +
                    (weight->per_item ? (int64_t)weight->per_item * length_of(object) : 0);
    scales.bytes += bytes;
    scales.largest = bytes > scales.most ? (uintptr_t)object : scales.largest;
    scales.most = bytes > scales.most ? bytes : scales.most;
    if (weight->is_array && py.append(scales.arrays, object) != 0) {
        py.clear_error();
    }
    return can_traverse(weight->traverser, object) && !LIST_ADD(scales.pending, object);
}

static void pass_over(const void *object, void *unused) {
    (void)unused;
    address_set_add(&scales.seen, (uintptr_t)object);
}

int64_t leakloop_python_weigh(const void *object, void *arrays, uintptr_t *largest) {
    if (!object) {
        address_set_release(&scales.seen);
        handles_release(&scales.types);
        LIST_RELEASE(scales.pending);
        scales = (struct scales){0};
        return 0;
    }
    python_hold hold = python_hold_still();
    pages_insist(true);
    if (!scales.types.record_size) {
        scales.types.record_size = sizeof(type_weight);
        each_namespace(pass_over, NULL);
    }
    scales.arrays = arrays;
    scales.bytes = scales.most = 0;
    add(object, NULL);
    while (scales.pending.count > 0) {
        const void *next = scales.pending.items[--scales.pending.count];
        traversal *traverse = weight_of(next)->traverser.traverse;
        if (traverse) {
            traverse(next, add, NULL);
        }
    }
    pages_insist(false);
    python_let_go(hold);
    *largest = scales.most ? scales.largest : 0;
    return scales.bytes;
}
