#include "explain/python_objects.h"

#include "base/handles.h"

/* The links may follow a dict's two words, and the two of the debug allocator. */
enum { LAST_PLACE = 4 };

/* From 3.14 the upper bits of a reference count are flags. */
static const uintptr_t COUNT_BITS = (1ULL << 48) - 1, LARGEST_COUNT = UINT32_MAX;

static handles linked_types = {.record_size = 1};

bool python_objects_know_types(const uintptr_t *types, size_t count) {
    handles_release(&linked_types);
    for (size_t i = 0; i < count; i++) {
        if (!handles_find(&linked_types, types[i]) && !handles_add(&linked_types, types[i])) {
            return false;
        }
    }
    return true;
}

size_t python_objects_find_links(const uintptr_t *words, size_t count) {
    for (size_t at = 0; linked_types.count > 0 && at <= LAST_PLACE && at + 4 <= count; at += 2) {
        uintptr_t references = words[at + COLLECTOR_LINKS] & COUNT_BITS;
        if (references > 0 && references <= LARGEST_COUNT &&
            handles_find(&linked_types, words[at + COLLECTOR_LINKS + 1])) {
            return at;
        }
    }
    return count;
}
