#include "drivers/python/objects.h"

#include "drivers/python/binding.h"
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

uint64_t leakloop_python_birth(uintptr_t address) {
    loop_block block;
    return is_empty(block_around(address, &block)) ? 0 : block.birth;
}

uintptr_t leakloop_python_stack(uintptr_t address) {
    loop_block block;
    return is_empty(block_around(address, &block)) ? 0 : (uintptr_t)block.stack;
}

bool leakloop_python_know_types(const uintptr_t *types, size_t count) {
    return python_objects_know_types(types, count);
}

uintptr_t leakloop_python_storage_stack(uintptr_t address, size_t size) {
    loop_block largest = {0}, block;
    /* Past the count of references and the type. */
    for (size_t i = 2; i < size / sizeof address; i++) {
        if (!is_empty(block_around(((const uintptr_t *)address)[i], &block)) &&
            block.size > largest.size) {
            largest = block;
        }
    }
    return (uintptr_t)largest.stack;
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

size_t leakloop_python_behind(uintptr_t address, size_t size, int hops, uintptr_t *found,
                              size_t room) {
    memory memory;
    size_t count = memory_open(&memory)
                       ? add_pointers(&memory, (span){address, address + size}, found, 0, room)
                       : 0;
    for (size_t next = 0; --hops > 0;) {
        for (size_t end = count; next < end; next++) {
            count = add_pointers(&memory, block_around(found[next], &(loop_block){0}), found, count,
                                 room);
        }
    }
    memory_close(&memory);
    return count;
}
