#include "drivers/python/blocks.h"

#include "drivers/python/binding.h"
#include "drivers/python/objects.h"
#include "explain/python_objects.h"
#include "hooks/heap/shadow.h"

/* An object starts up to this far into its block, behind the collector's links, its dict and the
 * debug allocator's mark. */
enum { FURTHEST_OFFSET = 48 };

enum { LOWEST_ADDRESS = 1 << 16 };

/* What leads on from a block does so from its first words. */
enum { WORDS_READ = 64 };

span block_around(uintptr_t pointer, loop_block *block) {
    if (pointer < LOWEST_ADDRESS || pointer >> SHADOW_ADDRESS_BITS || pointer % sizeof pointer) {
        return (span){0};
    }
    for (uintptr_t start = pointer; start + FURTHEST_OFFSET >= pointer; start -= sizeof start) {
        if (heap_find_block((const void *)start, block)) {
            return start + block->size > pointer ? (span){start, start + block->size} : (span){0};
        }
    }
    return (span){0};
}

uint64_t birth_of(const void *object) {
    loop_block block;
    return is_empty(block_around((uintptr_t)object, &block)) ? 0 : block.birth;
}

uint64_t leakloop_python_birth(uintptr_t address) { return birth_of((const void *)address); }

uintptr_t leakloop_python_stack(uintptr_t address) {
    loop_block block;
    return is_empty(block_around(address, &block)) ? 0 : (uintptr_t)block.stack;
}

span fields_of(const void *object, size_t basic_size) {
    enum { MOST_BYTES = 256 };
    uintptr_t start = (uintptr_t)object;
    return (span){start + offsetof(python_head, size),
                  start + (basic_size < MOST_BYTES ? basic_size : MOST_BYTES) / sizeof start *
                              sizeof start};
}

/* A number or a string may be smaller than its type says. */
static bool is_self_contained(const void *type) {
    return py.is_subtype(type, py.string_type) || py.is_subtype(type, py.int_type);
}

loop_block storage_of(const void *object) {
    const void *type = type_of_object(object);
    span fields = fields_of(object, is_self_contained(type) ? 0 : basic_size_of(type));
    loop_block found = {0}, block;
    for (uintptr_t at = fields.start; at < fields.end; at += sizeof at) {
        if (!is_empty(block_around(*(const uintptr_t *)at, &block))) {
            found.stack = block.size > found.size ? block.stack : found.stack;
            found.size = block.size > found.size ? block.size : found.size;
            found.birth = block.birth > found.birth ? block.birth : found.birth;
        }
    }
    return found;
}

uintptr_t leakloop_python_storage_stack(const void *object) {
    return (uintptr_t)storage_of(object).stack;
}

static size_t add_pointers(memory *memory, span from, uintptr_t *found, size_t count, size_t room) {
    uintptr_t words[WORDS_READ];
    size_t length = (from.end - from.start) / sizeof *words;
    length = length < WORDS_READ ? length : WORDS_READ;
    length = memory_read(memory, from.start, words, length * sizeof *words) ? length : 0;
    /* What a Python object leads to is for Python to say. */
    length = python_objects_find_links(words, length) < length ? 0 : length;
    for (size_t i = 0; i < length && count < room; i++) {
        if (!is_empty(block_around(words[i], &(loop_block){0}))) {
            found[count++] = words[i];
        }
    }
    return count;
}

size_t leakloop_python_behind(const void *object, int hops, uintptr_t *found, size_t room) {
    memory memory;
    span fields = fields_of(object, basic_size_of(type_of_object(object)));
    size_t count = memory_open_briefly(&memory) ? add_pointers(&memory, fields, found, 0, room) : 0;
    for (size_t next = 0; --hops > 0;) {
        for (size_t end = count; next < end; next++) {
            count = add_pointers(&memory, block_around(found[next], &(loop_block){0}), found, count,
                                 room);
        }
    }
    memory_close(&memory);
    return count;
}

void *leakloop_python_tracked_at(uintptr_t address) {
    enum { HEAD_WORDS = COLLECTOR_LINKS + 2 };
    uintptr_t links = address - COLLECTOR_LINKS * sizeof address, words[HEAD_WORDS];
    memory memory;
    bool is_object = memory_open_briefly(&memory) &&
                     memory_read(&memory, links, words, sizeof words) &&
                     python_objects_find_links(words, HEAD_WORDS) == 0 &&
                     python_objects_are_linked(&memory, links);
    memory_close(&memory);
    return py.build("O", is_object ? (void *)address : py.none);
}
