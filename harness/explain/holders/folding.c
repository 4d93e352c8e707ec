#include "explain/holders/folding.h"

#include "explain/holders/names.h"
#include "hooks/heap/ledger.h"
#include "hooks/heap/origins.h"

#include <string.h>

/* Label 0 is for blocks whose site is unknown. */
enum { UNKNOWN = 0, MOST_LABELS = 256, MOST_ORIGINS_NAMED = 256 };

/* A site that a path comes back to only once is not repetition. */
enum { FEWEST_REPEATS = 3 };

typedef struct label {
    const frame *maker;
    size_t count, last_place;
} label;

/* Too large for the stack of a small thread. */
typedef struct labelling {
    const node *nodes;
    arena *arena;
    label labels[MOST_LABELS];
    size_t label_count, origins_named;
    uint16_t by_stack[UINT16_MAX + 1]; /* each a label plus one, or 0 until it is asked for */
    uint16_t by_site[SITES];
    const node *traced_at[SITES]; /* a block on the path that has a stack */
} labelling;

static bool read_the_same(const frame *a, const frame *b) {
    return same_string(a->function, b->function) && same_string(a->file, b->file) &&
           a->line == b->line && (a->function || a->offset == b->offset);
}

static uint8_t label_of_stack(labelling *labelling, const stack *stack) {
    const frame *maker = names_maker(stack, labelling->arena);
    size_t found = UNKNOWN + 1;
    while (maker && found < labelling->label_count &&
           !read_the_same(labelling->labels[found].maker, maker)) {
        found++;
    }
    if (!maker || found == MOST_LABELS) {
        return UNKNOWN;
    }
    labelling->labels[found].maker = maker;
    labelling->label_count += found == labelling->label_count;
    return (uint8_t)found;
}

static uint8_t label_of_origin(labelling *labelling, void *const *addresses, size_t depth) {
    location frames[ORIGIN_DEPTH];
    modules_locate(addresses, depth, frames);
    return label_of_stack(labelling, &(stack){.depth = depth, .frames = frames});
}

static size_t site_place(const node *node) { return node->site % SITES; }

static uint8_t label_of_node(labelling *labelling, const node *node) {
    const struct node *alike = labelling->traced_at[site_place(node)];
    if (!node->stack && node->is_from_loop && alike && alike->site == node->site &&
        alike->size == node->size && alike->is_mapping == node->is_mapping) {
        node = alike;
    }
    void *addresses[ORIGIN_DEPTH];
    if (node->stack) {
        uint16_t *known = &labelling->by_stack[node->stack];
        *known = *known ? *known : 1 + label_of_stack(labelling, plain_stack(node->stack));
        return (uint8_t)(*known - 1);
    }
    if (node->has_origin && labelling->origins_named++ < MOST_ORIGINS_NAMED) {
        return label_of_origin(labelling, addresses, origin_of_block(node->start, addresses));
    }
    if (node->site == NO_SITE) {
        return UNKNOWN;
    }
    uint16_t *known = &labelling->by_site[node->site];
    if (!*known) {
        *known = 1 + label_of_origin(labelling, addresses, origin_of_site(node->site, addresses));
    }
    return (uint8_t)(*known - 1);
}

static void label_path(labelling *labelling, const node_id *path, size_t length, uint8_t *labels) {
    for (size_t i = 0; i < length; i++) {
        const node *node = &labelling->nodes[path[i]];
        if (node->stack) {
            labelling->traced_at[site_place(node)] = node;
        }
    }
    for (size_t i = 0; i < length; i++) {
        labels[i] = label_of_node(labelling, &labelling->nodes[path[i]]);
        labelling->labels[labels[i]].count++;
        labelling->labels[labels[i]].last_place = i;
    }
}

/* A fold runs on to the last block of every site that repeats in it, so it takes in any pattern. */
static size_t end_of_fold(const labelling *labelling, const uint8_t *labels, size_t first,
                          size_t length) {
    size_t last = first;
    for (size_t i = first; i <= last; i++) {
        const label *label = &labelling->labels[labels[i]];
        if (labels[i] != UNKNOWN && label->count >= FEWEST_REPEATS && label->last_place > last) {
            last = label->last_place;
        }
        last += i == last && last + 1 < length && labels[last + 1] == labels[last];
    }
    return last + 1;
}

static fold fold_of(const labelling *labelling, const node_id *path, const uint8_t *labels,
                    size_t count) {
    fold fold = {.count = count, .is_all_mappings = true, .is_all_from_loop = true};
    uint32_t counts[MOST_LABELS] = {0};
    for (size_t i = 0; i < count; i++) {
        const node *node = &labelling->nodes[path[i]];
        fold.is_all_mappings &= node->is_mapping;
        fold.is_all_from_loop &= node->is_from_loop;
        fold.is_any_from_loop |= node->is_from_loop;
        counts[labels[i]] += labels[i] != UNKNOWN;
    }
    for (size_t rank = 0; rank <= MAKERS_NAMED; rank++) {
        size_t most = UNKNOWN;
        for (size_t label = 0; label < MOST_LABELS; label++) {
            most = counts[label] > counts[most] ? label : most;
        }
        if (rank < MAKERS_NAMED) {
            fold.makers[rank] = labelling->labels[most].maker;
        }
        fold.has_more_makers = most != UNKNOWN;
        counts[most] = 0;
    }
    return fold;
}

/* Where there are too many steps, the two ends matter most, and the middle becomes one. */
static void cut_into_folds(const labelling *labelling, const node_id *path, const uint8_t *labels,
                           size_t length, folded *result) {
    enum { MIDDLE = MOST_FOLDS / 2 };
    size_t starts[MOST_FOLDS + 1], count = 0;
    for (size_t at = 0; at < length; at = end_of_fold(labelling, labels, at, length)) {
        if (count == MOST_FOLDS) {
            memmove(starts + MIDDLE + 1, starts + MIDDLE + 2,
                    (--count - MIDDLE - 1) * sizeof *starts);
        }
        starts[count++] = at;
    }
    starts[count] = length;
    for (result->count = 0; result->count < count; result->count++) {
        size_t first = starts[result->count];
        result->folds[result->count] =
            fold_of(labelling, path + first, labels + first, starts[result->count + 1] - first);
        result->folds[result->count].first = first;
    }
}

bool fold_path(const graph *graph, const node_id *path, size_t length, arena *arena,
               folded *result) {
    labelling *labelling = pages_map(sizeof *labelling);
    LIST(uint8_t) labels = {0};
    bool has_memory = labelling && LIST_MAKE(labels, length);
    if (has_memory) {
        labelling->nodes = graph->nodes.items;
        labelling->arena = arena;
        labelling->label_count = UNKNOWN + 1;
        label_path(labelling, path, length, labels.items);
        cut_into_folds(labelling, path, labels.items, length, result);
    }
    LIST_RELEASE(labels);
    pages_unmap(labelling, sizeof *labelling);
    return has_memory;
}
