/* Where each live block starts and ends, if no running loop records it. The path to a leak nearly
 * always leads through such blocks. Every process that loads leakloop pays for this, so it is one
 * byte for each 16 of the heap, and one store in malloc and in free. No verdict depends on it.
 * It is not kept under a sanitizer or Valgrind. */
#ifndef LEAKLOOP_HOOKS_HEAP_CENSUS_H
#define LEAKLOOP_HOOKS_HEAP_CENSUS_H

#include "hooks/heap/origins.h"

/* 0 where no block starts. Otherwise the size in words plus one, or MARK_LARGE with the size in the
 * marks that follow. Those are never cleared, since MARK_DIGIT tells them from a start. */
typedef _Atomic unsigned char mark;
enum { MARK_LARGE = 0x3f, MARK_HAS_ORIGIN = 0x40, MARK_DIGIT = 0x80 };
enum { LARGEST_SMALL_BLOCK = (MARK_LARGE - 2) * 8 };

/* A leaf covers 16 MiB. Blocks that start half way between two marks have leaves of their own. */
enum { CENSUS_GRAIN = 4, CENSUS_LEAF_BITS = 24, CENSUS_LEAVES = 16384 };

typedef struct census {
    struct census_shortcut {
        _Atomic uintptr_t tag;
        uintptr_t mark_of_zero; /* where the marks would begin if the leaf reached down to 0 */
    } shortcuts[CENSUS_LEAVES];
    _Atomic bool is_kept;
} census;

extern HIDDEN census heap_census;

ALWAYS_INLINE uintptr_t census_tag(uintptr_t address) {
    return address | ((1 << CENSUS_LEAF_BITS) - (1 << CENSUS_GRAIN));
}

/* Returns false if the mark has to be found the slow way. */
ALWAYS_INLINE bool census_shortcut(uintptr_t address, mark **found) {
    const struct census_shortcut *shortcut =
        &heap_census.shortcuts[(address >> CENSUS_LEAF_BITS) % CENSUS_LEAVES];
    if (!LIKELY(atomic_load_explicit(&shortcut->tag, memory_order_acquire) ==
                census_tag(address))) {
        return false;
    }
    *found = (mark *)(shortcut->mark_of_zero + (address >> CENSUS_GRAIN));
    return true;
}

ALWAYS_INLINE unsigned char small_mark(size_t size) { return (unsigned char)((size + 15) / 8); }

/* These two return `block`, which may be NULL, so that malloc can end with a jump to them. */
void *census_add_slowly(void *block, size_t size, size_t origin_key);

ALWAYS_INLINE void *census_add(void *block, size_t size, size_t origin_key) {
    mark *mark;
    if (LIKELY(size <= LARGEST_SMALL_BLOCK && !origin_is_wanted(origin_key) &&
               census_shortcut((uintptr_t)block, &mark))) {
        STORE(*mark, small_mark(size));
        return block;
    }
    return LOAD(heap_census.is_kept) ? census_add_slowly(block, size, origin_key) : block;
}

void census_enter(uintptr_t address, size_t size, bool has_origin);

/* Call one of these two before the block is freed. The first does nothing if it returns false. */
ALWAYS_INLINE bool census_remove_quickly(void *block) {
    mark *mark;
    if (!census_shortcut((uintptr_t)block, &mark)) {
        return false;
    }
    STORE(*mark, 0);
    return true;
}

/* Returns what census_restore() needs if the block turns out to live on. */
unsigned char census_remove(void *block);
void census_restore(void *block, unsigned char removed);

/* Of the block that starts there, rounded up to whole words; 0 if none does. */
size_t census_size_at(uintptr_t address);

typedef void census_visitor(uintptr_t address, size_t size, bool has_origin, void *context);

/* Sizes are rounded up to whole words. `page_map` is from used_pages_open(). */
void census_each(int page_map, census_visitor *visit, void *context);

/* Why some live blocks may be missing, or NULL. */
const char *census_gap(void);
void census_note_gap(const char *why);

/* For give_way.c. The census is then empty for good. */
void census_give_up(void);

#endif
