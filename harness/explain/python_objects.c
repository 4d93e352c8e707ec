#include "explain/python_objects.h"

#include "base/handles.h"

/* From 3.14 the upper bits of a reference count are flags. */
static const uintptr_t COUNT_BITS = (1ULL << 48) - 1, LARGEST_COUNT = UINT32_MAX;

static handles linked_types = {.record_size = 1};

bool python_objects_know_type(uintptr_t type) {
    return handles_find(&linked_types, type) || handles_add(&linked_types, type);
}

void python_objects_forget_types(void) { handles_release(&linked_types); }

bool python_objects_are_known(void) { return linked_types.count > 0; }

size_t python_objects_find_links(const uintptr_t *words, size_t count) {
    for (size_t at = 0; linked_types.count > 0 && at < LAST_LINK && at + 4 <= count; at += 2) {
        uintptr_t references = words[at + COLLECTOR_LINKS] & COUNT_BITS;
        if (references > 0 && references <= LARGEST_COUNT &&
            handles_find(&linked_types, words[at + COLLECTOR_LINKS + 1])) {
            return at;
        }
    }
    return count;
}

bool python_objects_are_linked(memory *memory, uintptr_t links) {
    uintptr_t next = 0, back = 0;
    memory_read(memory, links, &next, sizeof next);
    next &= ~(uintptr_t)LINK_FLAGS;
    return next && memory_read(memory, next + sizeof next, &back, sizeof back) &&
           (back & ~(uintptr_t)LINK_FLAGS) == links;
}
