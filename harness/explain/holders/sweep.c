#include "explain/holders/sweep.h"

#include "explain/python_objects.h"
#include "hooks/heap/block_table.h"
#include "hooks/heap/blocks.h"
#include "hooks/heap/origins.h"
#include "hooks/mappings.h"

#include <limits.h>

enum { WORD = sizeof(uintptr_t), LARGE = 1 << 20, READ_AHEAD = 64 * 1024 };

typedef struct listing {
    bool with_older;
    node_visitor *visit;
    void *context;
} listing;

static void list_older_block(uintptr_t address, size_t size, bool has_origin, void *context) {
    const listing *to = context;
    to->visit(&(node){.start = address, .size = size, .site = NO_SITE, .has_origin = has_origin},
              to->context);
}

static void list_loop_block(uintptr_t address, const block_record *record, void *context) {
    const listing *to = context;
    to->visit(&(node){.start = address,
                      .size = record->size,
                      .birth = (uint32_t)record->birth,
                      .stack = record->stack,
                      .site = record->is_own_work ? NO_SITE : record->site,
                      .is_from_loop = true,
                      .has_origin = record->has_origin,
                      .is_own_work = record->is_own_work},
              to->context);
}

static void list_mapping(const range *range, bool is_from_loop, void *context) {
    const listing *to = context;
    if (is_from_loop || to->with_older) {
        to->visit(&(node){.start = range->start,
                          .size = range->end - range->start,
                          .stack = is_from_loop ? range->origin.stack : NO_STACK,
                          .site = NO_SITE,
                          .is_mapping = true,
                          .is_from_loop = is_from_loop,
                          .has_origin = range->has_origin},
                  to->context);
    }
}

void sweep_list_blocks(const memory *memory, bool with_older, node_visitor *visit, void *context) {
    listing to = {with_older, visit, context};
    blocks_each(memory->page_map, list_loop_block, &to);
    if (with_older) {
        block_table_each(memory->page_map, list_older_block, &to);
    }
}

void sweep_list_mappings(bool with_older, node_visitor *visit, void *context) {
    mappings_each(list_mapping, &(listing){with_older, visit, context});
}

typedef struct read_at {
    sweep *sweep;
    const node *source;
} read_at;

/* What is left of a Python object can make a later block in its place look like one. True links
 * point back, but it takes a system call to see that. */
static bool is_link(const read_at *at, const uintptr_t *words, size_t count, size_t index) {
    size_t links = python_objects_find_links(words, count);
    if (links == count || index < links || index >= links + COLLECTOR_LINKS) {
        return false;
    }
    return !at->sweep->is_wary ||
           python_objects_are_linked(at->sweep->memory, at->source->start + links * WORD);
}

ALWAYS_INLINE bool try_pointer(const read_at *at, const graph *graph, uintptr_t pointer) {
    node_id target = graph_node_at(graph, pointer);
    if (target != NO_NODE) {
        at->sweep->visit(at->sweep, at->source, target, pointer);
    }
    return target != NO_NODE;
}

/* One word can be both past the end of a block and just before the next. */
ALWAYS_INLINE void try_disguises(const read_at *at, const graph *graph, uintptr_t word,
                                 uintptr_t next_word) {
    enum { WORD_BITS = 64, DIGIT_BITS = 30 }; /* of a Python integer, in 32 each */
    const uintptr_t tagged = word & ((1ULL << SHADOW_ADDRESS_BITS) - 1), past_the_end = word - 1;
    const uintptr_t counted_from_one = word + sizeof(double);
    const uintptr_t integer = (word >> 32 << DIGIT_BITS) + (uint32_t)word;
    bool is_found = tagged != word && try_pointer(at, graph, tagged);
    is_found |= try_pointer(at, graph, past_the_end);
    is_found |= try_pointer(at, graph, counted_from_one);
    is_found |= try_pointer(at, graph, integer);
    /* In a packed record, as NumPy makes them. */
#pragma GCC unroll 7
    for (int shift = CHAR_BIT; shift < WORD_BITS; shift += CHAR_BIT) {
        is_found =
            is_found || try_pointer(at, graph, word >> shift | next_word << (WORD_BITS - shift));
    }
}

static void read_words(uintptr_t address, const uintptr_t *words, size_t count, void *context) {
    const read_at *at = context;
    const graph *graph = at->sweep->graph;
    bool is_wary = at->sweep->is_wary;
    size_t head = address == at->source->start ? LAST_LINK + 1 : 0;
    for (size_t i = 0; i < count; i++) {
        node_id target = graph_node_at(graph, words[i]);
        if (target != NO_NODE) {
            if (i >= head || !is_link(at, words, count, i)) {
                at->sweep->visit(at->sweep, at->source, target, words[i]);
            }
        } else if (is_wary) {
            uintptr_t next_word = i + 1 < count ? words[i + 1] : 0;
            if (words[i] | next_word) {
                try_disguises(at, graph, words[i], next_word);
            }
        }
    }
}

void sweep_read(sweep *sweep, const node *source) {
    /* A packed pointer may end in a last word that is not whole. */
    span wanted = {source->start, source->start + source->size + (sweep->is_wary ? WORD - 1 : 0)};
    if (!sweep->is_done) {
        memory_each_word(sweep->memory, wanted, source->start + READ_AHEAD, read_words,
                         &(read_at){sweep, source});
    }
}

static void note_mapping(const node *mapping, void *context) {
    sweep *sweep = context;
    sweep->lacks_memory |= !LIST_ADD(sweep->mappings, *mapping);
}

void sweep_note_mappings(sweep *sweep) { sweep_list_mappings(true, note_mapping, sweep); }

/* A mapping with blocks in it is an allocator's, and the rest of it is free memory. */
static void strike_mapping_around(node_list *mappings, uintptr_t block) {
    node *found = mappings->items;
    for (size_t count = mappings->count; count > 1; count -= count / 2) {
        found += found[count / 2].start <= block ? count / 2 : 0;
    }
    if (mappings->count > 0 && block - found->start < found->size) {
        found->size = 0;
    }
}

static void read_if_small(const node *block, void *context) {
    sweep *sweep = context;
    if (sweep->is_done) {
        return;
    }
    strike_mapping_around(&sweep->mappings, block->start);
    if (block->size < LARGE) {
        sweep_read(sweep, block);
    } else {
        sweep->lacks_memory |= !LIST_ADD(sweep->large, *block);
    }
}

void sweep_small(sweep *sweep) { sweep_list_blocks(sweep->memory, true, read_if_small, sweep); }

void sweep_large(sweep *sweep) {
    const node_list *lists[] = {&sweep->large, &sweep->mappings};
    for (size_t i = 0; i < sizeof lists / sizeof(node_list *); i++) {
        for (size_t k = 0; k < lists[i]->count; k++) {
            /* What has been unmapped meanwhile may have made room for the list. */
            if (!node_lies_on(&lists[i]->items[k], &sweep->large.storage)) {
                sweep_read(sweep, &lists[i]->items[k]);
            }
        }
    }
}

void sweep_release(sweep *sweep) {
    LIST_RELEASE(sweep->mappings);
    LIST_RELEASE(sweep->large);
}
