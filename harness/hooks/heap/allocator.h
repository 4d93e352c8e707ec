/* What the interposed allocator calls share. */
#ifndef LEAKLOOP_HOOKS_HEAP_ALLOCATOR_H
#define LEAKLOOP_HOOKS_HEAP_ALLOCATOR_H

#include "hooks/heap/block_table.h"
#include "hooks/heap/blocks.h"
#include "hooks/heap/give_way.h"
#include "hooks/next.h"

/* The last two arguments of blocks_add(), for use in the function that the program called. */
#define CALLER __builtin_return_address(0), __builtin_dwarf_cfa()

ALWAYS_INLINE bool interposing(void) {
    return atomic_load_explicit(&heap_blocks.interposing, memory_order_acquire);
}

ALWAYS_INLINE void *counted(void *block, size_t size, const void *return_address,
                            const void *frame) {
    if (!interposing()) {
        return block_table_add(block, size, origin_key(return_address, frame));
    }
    blocks_add(block, size, return_address, frame);
    return block;
}

ALWAYS_INLINE void uncount(void *block) {
    if (interposing()) {
        blocks_remove(block);
    } else if (!block_table_remove_quickly(block) && LOAD(heap_block_table.is_kept)) {
        block_table_remove(block);
    }
}

/* What realloc and its like do around the real call. */
typedef struct resize {
    bool is_in_loop;
    resizing old;
    unsigned char old_mark;
} resize;

ALWAYS_INLINE resize resize_begin(void *block) {
    this_thread.is_resizing = true;
    resize resize = {.is_in_loop = interposing()};
    resize.old_mark = LOAD(heap_block_table.is_kept) ? block_table_remove(block) : 0;
    if (resize.is_in_loop) {
        resize.old = blocks_resize_begin(block);
    }
    return resize;
}

ALWAYS_INLINE void resize_failed(resize resize, void *block, size_t size) {
    if (resize.old_mark) {
        block_table_restore(block, resize.old_mark);
    }
    if (resize.is_in_loop) {
        blocks_resize_failed(block, resize.old, size);
    }
    this_thread.is_resizing = false;
}

ALWAYS_INLINE void resize_end(resize resize, void *moved, size_t size, const void *return_address,
                              const void *frame) {
    if (resize.is_in_loop) {
        blocks_resize_end(resize.old, moved, size, return_address, frame);
    } else {
        block_table_add(moved, size, origin_key(return_address, frame));
    }
    this_thread.is_resizing = false;
}

#endif
