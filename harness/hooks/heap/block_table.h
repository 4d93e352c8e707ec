/* Where each live block starts and ends, if no running loop records it. The path to a leak nearly
 * always leads through such blocks. Every process that loads leakloop pays for this, so it is one
 * byte for each 16 of the heap, and one store in malloc and in free.
 * It is not kept under a sanitizer or Valgrind. */
#ifndef LEAKLOOP_HOOKS_HEAP_BLOCK_TABLE_H
#define LEAKLOOP_HOOKS_HEAP_BLOCK_TABLE_H

#include "hooks/heap/origins.h"

/* 0 where no block starts. Otherwise the size in words plus one, or MARK_LARGE with the size in the
 * marks that follow. Those are never cleared, since MARK_DIGIT tells them from a start. */
typedef _Atomic unsigned char mark;
enum { MARK_LARGE = 0x3f, MARK_HAS_ORIGIN = 0x40, MARK_DIGIT = 0x80 };
enum { LARGEST_SMALL_BLOCK = (MARK_LARGE - 2) * 8 };

/* A leaf covers 16 MiB. Blocks that start half way between two marks have leaves of their own. */
enum { BLOCK_TABLE_GRAIN = 4, BLOCK_TABLE_LEAF_BITS = 24, BLOCK_TABLE_LEAVES = 16384 };

typedef struct block_table {
    struct block_table_shortcut {
        _Atomic uintptr_t tag;
        uintptr_t mark_of_zero; /* where the marks would begin if the leaf reached down to 0 */
    } shortcuts[BLOCK_TABLE_LEAVES];
    _Atomic bool is_kept;
} block_table;

extern HIDDEN block_table heap_block_table;

ALWAYS_INLINE uintptr_t block_table_tag(uintptr_t address) {
    return address | ((1 << BLOCK_TABLE_LEAF_BITS) - (1 << BLOCK_TABLE_GRAIN));
}

/* Returns false if the mark has to be found the slow way. */
ALWAYS_INLINE bool block_table_shortcut(uintptr_t address, mark **found) {
    const struct block_table_shortcut *shortcut =
        &heap_block_table.shortcuts[(address >> BLOCK_TABLE_LEAF_BITS) % BLOCK_TABLE_LEAVES];
    if (!LIKELY(atomic_load_explicit(&shortcut->tag, memory_order_acquire) ==
                block_table_tag(address))) {
        return false;
    }
    *found = (mark *)(shortcut->mark_of_zero + (address >> BLOCK_TABLE_GRAIN));
    return true;
}

ALWAYS_INLINE unsigned char small_mark(size_t size) { return (unsigned char)((size + 15) / 8); }

/* These two return `block`, which may be NULL, so that malloc can end with a jump to them. */
void *block_table_add_slowly(void *block, size_t size, size_t origin_key);

ALWAYS_INLINE void *block_table_add(void *block, size_t size, size_t origin_key) {
    mark *mark;
    if (LIKELY(size <= LARGEST_SMALL_BLOCK && !origin_is_wanted(origin_key) &&
               block_table_shortcut((uintptr_t)block, &mark))) {
        STORE(*mark, small_mark(size));
        return block;
    }
    return LOAD(heap_block_table.is_kept) ? block_table_add_slowly(block, size, origin_key) : block;
}

void block_table_enter(uintptr_t address, size_t size, bool has_origin);

/* Call one of these two before the block is freed. The first does nothing if it returns false. */
ALWAYS_INLINE bool block_table_remove_quickly(void *block) {
    mark *mark;
    if (!block_table_shortcut((uintptr_t)block, &mark)) {
        return false;
    }
    STORE(*mark, 0);
    return true;
}

/* Returns what block_table_restore() needs if the block turns out to live on. */
unsigned char block_table_remove(void *block);
void block_table_restore(void *block, unsigned char removed);

/* Of the block that starts there, rounded up to whole words; 0 if none does. */
size_t block_table_size_at(uintptr_t address);

typedef void block_table_visitor(uintptr_t address, size_t size, bool has_origin, void *context);

/* Sizes are rounded up to whole words. `page_map` is from used_pages_open(). */
void block_table_each(int page_map, block_table_visitor *visit, void *context);

/* Why some live blocks may be missing, or NULL. */
const char *block_table_gap(void);
void block_table_note_gap(const char *why);

/* For give_way.c. The block table is then empty for good. */
void block_table_give_up(void);

#endif
