#include "hooks/heap/block_table.h"

#include "base/loaded.h"
#include "base/pages.h"
#include "base/used_pages.h"
#include "hooks/heap/give_way.h"
#include "hooks/heap/profile.h"
#include "hooks/reserves.h"

#include <string.h>

enum { MARKS = 1 << (BLOCK_TABLE_LEAF_BITS - BLOCK_TABLE_GRAIN), DIGITS = 7, DIGIT_BITS = 7 };

/* Neighbours fill runs of places, which a search should leap out of. */
enum { LEAP = 10125 };

typedef struct leaf {
    mark marks[MARKS + DIGITS];
    uintptr_t tag;
    retired_pages retired;
} leaf;

#define NO_ROOM                                                                                    \
    "there was no memory to record every block from before the loop. Raise `ulimit -v` or `-d`"

block_table heap_block_table;

/* A hash table that only grows. A leaf in its first choice of place also has a shortcut. */
static leaf *_Atomic leaves[BLOCK_TABLE_LEAVES];
static const char *_Atomic gap;
static _Atomic bool lacks_room; /* so that not every malloc asks for it again */

static uintptr_t first_address(const leaf *leaf) { return leaf->tag - block_table_tag(0); }

static leaf *create(size_t place, uintptr_t address) {
    leaf *created = pages_map(sizeof *created), *rival = NULL;
    if (!created) {
        lacks_room = true;
        return NULL;
    }
    created->tag = block_table_tag(address);
    if (!atomic_compare_exchange_strong(&leaves[place], &rival, created)) {
        pages_unmap(created, sizeof *created);
        return rival;
    }
    if (place == (address >> BLOCK_TABLE_LEAF_BITS) % BLOCK_TABLE_LEAVES && address % 16 == 0) {
        heap_block_table.shortcuts[place].mark_of_zero =
            (uintptr_t)created->marks - (first_address(created) >> BLOCK_TABLE_GRAIN);
        heap_block_table.shortcuts[place].tag = created->tag;
    }
    return created;
}

static mark *mark_of(uintptr_t address, bool may_create) {
    /* The rare leaves for odd addresses keep away from the places of their neighbours. */
    size_t first = (address >> BLOCK_TABLE_LEAF_BITS) + (address % 16 ? BLOCK_TABLE_LEAVES / 2 : 0);
    for (size_t i = 0; i < BLOCK_TABLE_LEAVES; i++) {
        size_t place = (first + i * LEAP) % BLOCK_TABLE_LEAVES;
        leaf *leaf = leaves[place];
        if (!leaf && may_create && !lacks_room && tables_hold()) {
            leaf = lacks_room ? NULL : create(place, address);
            tables_let_go();
        }
        if (!leaf) {
            return NULL;
        }
        if (leaf->tag == block_table_tag(address)) {
            return &leaf->marks[(address >> BLOCK_TABLE_GRAIN) % MARKS];
        }
    }
    return NULL;
}

void block_table_enter(uintptr_t address, size_t size, bool has_origin) {
    mark *mark = mark_of(address, true);
    if (!mark) {
        block_table_note_gap(NO_ROOM);
        return;
    }
    bool is_large = size > LARGEST_SMALL_BLOCK;
    for (size_t i = 0; is_large && i < DIGITS; i++) {
        STORE(mark[1 + i], (unsigned char)(size >> (i * DIGIT_BITS) | MARK_DIGIT));
    }
    STORE(*mark, (is_large ? MARK_LARGE : small_mark(size)) | (has_origin ? MARK_HAS_ORIGIN : 0));
}

void *block_table_add_slowly(void *block, size_t size, size_t origin_key) {
    if (block) {
        bool has_origin = origin_is_wanted(origin_key) && origin_take(block, origin_key, NO_SITE);
        block_table_enter((uintptr_t)block, size, has_origin);
        reserves_add_block(block, size, origin_key);
        if (!doing_own_work() && profile_wants(size)) {
            profile_enter(block, size);
        }
    }
    return block;
}

unsigned char block_table_remove(void *block) {
    mark *mark = block ? mark_of((uintptr_t)block, false) : NULL;
    unsigned char removed = mark ? LOAD(*mark) : 0;
    /* A loop's blocks come here too, and a store would make their untouched page resident. */
    if (removed) {
        STORE(*mark, 0);
    }
    return removed;
}

void block_table_restore(void *block, unsigned char removed) {
    mark *mark = removed ? mark_of((uintptr_t)block, false) : NULL;
    if (mark) {
        STORE(*mark, removed);
    }
}

static size_t size_at(const mark *mark, unsigned code) {
    if (code != MARK_LARGE) {
        return (size_t)(code - 1) * 8;
    }
    size_t size = 0;
    for (size_t i = 0; i < DIGITS; i++) {
        size |= (size_t)(LOAD(mark[1 + i]) & ~MARK_DIGIT) << (i * DIGIT_BITS);
    }
    return (size + 7) / 8 * 8;
}

size_t block_table_size_at(uintptr_t address) {
    const mark *mark = mark_of(address, false);
    unsigned value = mark ? LOAD(*mark) : 0;
    return value && !(value & MARK_DIGIT) ? size_at(mark, value & MARK_LARGE) : 0;
}

typedef struct walk {
    const leaf *leaf;
    block_table_visitor *visit;
    void *context;
} walk;

static void visit_mark(const walk *walk, const mark *at) {
    unsigned value = LOAD(*at);
    uintptr_t address =
        first_address(walk->leaf) + ((uintptr_t)(at - walk->leaf->marks) << BLOCK_TABLE_GRAIN);
    /* The quick way marks a failed allocation like any other. */
    if (value && !(value & MARK_DIGIT) && address) {
        walk->visit(address, size_at(at, value & MARK_LARGE), value & MARK_HAS_ORIGIN,
                    walk->context);
    }
}

/* Most marks are empty, so they are looked at a word at a time. */
static void visit_marks(uintptr_t start, uintptr_t end, void *walk) {
    for (uintptr_t at = start; at < end; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const void *)at, sizeof word);
        for (size_t i = 0; word && i < sizeof word; i++) {
            visit_mark(walk, (const mark *)at + i);
        }
    }
}

void block_table_each(int page_map, block_table_visitor *visit, void *context) {
    if (!tables_hold()) {
        return;
    }
    for (size_t i = 0; i < BLOCK_TABLE_LEAVES; i++) {
        walk walk = {leaves[i], visit, context};
        if (walk.leaf) {
            uintptr_t marks = (uintptr_t)walk.leaf->marks;
            used_pages_each(page_map, marks, marks + MARKS, visit_marks, &walk);
        }
    }
    tables_let_go();
}

void block_table_give_up(void) {
    lacks_room = true;
    for (size_t i = 0; i < BLOCK_TABLE_LEAVES; i++) {
        leaf *leaf = leaves[i];
        if (leaf) {
            block_table_note_gap(NO_ROOM);
            heap_block_table.shortcuts[i].tag = 0;
            leaves[i] = NULL;
            tables_retire(&leaf->retired, leaf, sizeof *leaf);
        }
    }
}

const char *block_table_gap(void) { return gap; }

void block_table_note_gap(const char *why) { gap = why; }

/* A program that loads leakloop late has blocks that never passed through here. */
__attribute__((constructor)) static void check_sight(void) {
    void *(*acquire)(size_t) = program_definition("malloc");
    void (*release)(void *) = program_definition("free");
    if (is_leakloop_code(acquire) || under_sanitizer()) {
        return;
    }
    void *planted = acquire(1);
    if (!block_table_remove(planted)) {
        block_table_note_gap(
            "leakloop was loaded after the program had begun to allocate. Start it "
            "with `leakloop run`");
    }
    release(planted);
}
