#include "explain/python_objects.h"

#include "base/handles.h"
#include "base/loaded.h"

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

/* Every object has its count and then its class. A class has its size and then its name. */
enum { CLASS_WORD = 1, NAME_WORD = 3, FLAGS_WORD = 21, LONGEST_NAME = 80 };
static const uintptr_t MAKES_CLASSES = 1UL << 31;

static uintptr_t word_of(memory *memory, uintptr_t object, size_t index) {
    uintptr_t word = 0;
    return memory_read(memory, object + index * sizeof word, &word, sizeof word) ? word : 0;
}

/* The class of any instance leads to `type` as well, so the flags of the metaclass have to tell. */
static bool is_class(memory *memory, uintptr_t object, uintptr_t of_classes) {
    uintptr_t metaclass = word_of(memory, object, CLASS_WORD);
    uintptr_t above = word_of(memory, metaclass, CLASS_WORD);
    return word_of(memory, above, CLASS_WORD) == of_classes &&
           word_of(memory, metaclass, FLAGS_WORD) & MAKES_CLASSES;
}

uint64_t python_objects_add_class(text *out, memory *memory, span block) {
    uintptr_t of_classes =
        python_objects_are_known() ? (uintptr_t)program_definition("PyType_Type") : 0;
    for (size_t at = 0; of_classes && at <= LAST_LINK + 1; at += 2) {
        uintptr_t object = block.start + at * sizeof object;
        uintptr_t references = word_of(memory, object, 0) & COUNT_BITS;
        uintptr_t class = word_of(memory, object, CLASS_WORD);
        if (object + 2 * sizeof object <= block.end && references > 0 &&
            references <= LARGEST_COUNT && is_class(memory, class, of_classes)) {
            char name[LONGEST_NAME + 1] = {0};
            memory_read(memory, word_of(memory, class, NAME_WORD), name, LONGEST_NAME);
            text_add(out, name);
            return references;
        }
    }
    return 0;
}
