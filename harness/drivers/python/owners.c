#include "drivers/python/owners.h"

#include "drivers/python/blocks.h"
#include "drivers/python/objects.h"
#include "hooks/heap/origins.h"

#include <stdlib.h>

/* Those that are known to grow go first, before a stale pointer can, and then those whose fields
 * are exact. Of those without a path, a tensor is likelier to keep the rest than to be kept. */
typedef enum turn { GROWING_GRAPHS, CONTAINERS, OTHERS, UNREACHED, TURNS } turn;

/* The path goes on into a child that has this much of its parent's share. */
static const double MOST = 0.6;

/* What was made in the first such part of the loop is no piece of the leak. */
enum { EARLY = 16, MEMBERS_TRIED = 32 };

typedef struct sharing {
    tree *tree;
    handles sites; /* their places, by stack */
    LIST(bool) is_taken;
    LIST(object_id) reserved_for; /* plus one, by node */
    LIST(node_id) pending;
    LIST(size_t) latest; /* by site: its last entry in `found`, plus one */
    owned_list *found;
    object_id owner;
    bool has_failed;
} sharing;

static bool index_sites(sharing *sharing, const finding *heap) {
    for (size_t site = 0; heap && site < heap->site_count; site++) {
        const stack *blamed = heap->sites[site].stack;
        uintptr_t key = (uintptr_t)(blamed->twin_of ? blamed->twin_of : blamed);
        size_t *place = handles_find(&sharing->sites, key);
        if (!place && !(place = handles_add(&sharing->sites, key))) {
            return false;
        }
        *place = site;
    }
    return LIST_MAKE(sharing->latest, heap ? heap->site_count : 0);
}

static void count_block(sharing *sharing, const node *block) {
    const size_t *site =
        block->stack ? handles_find(&sharing->sites, (uintptr_t)plain_stack(block->stack)) : NULL;
    if (!site || block->size == 0) {
        return;
    }
    size_t *latest = &sharing->latest.items[*site];
    if (*latest && sharing->found->items[*latest - 1].owner == sharing->owner) {
        sharing->found->items[*latest - 1].bytes += (int64_t)block->size;
    } else if (LIST_ADD(*sharing->found,
                        (owned_bytes){*site, sharing->owner, (int64_t)block->size})) {
        *latest = sharing->found->count;
    } else {
        sharing->has_failed = true;
    }
}

static bool is_programs(const sharing *sharing, node_id id) {
    return id != NO_NODE && sharing->tree->graph->nodes.items[id].site != NO_SITE;
}

static bool take(sharing *sharing, node_id id) {
    if (!is_programs(sharing, id) || sharing->is_taken.items[id]) {
        return false;
    }
    sharing->is_taken.items[id] = true;
    count_block(sharing, &sharing->tree->graph->nodes.items[id]);
    return true;
}

static void follow(sharing *sharing, edge edge) {
    object_id reserver = sharing->reserved_for.items[edge.target];
    if (!edge.is_far && (!reserver || reserver == sharing->owner + 1) &&
        take(sharing, edge.target)) {
        sharing->has_failed |= !LIST_ADD(sharing->pending, (node_id)edge.target);
    }
}

static void take_storage(sharing *sharing, const void *object, span fields) {
    const graph *graph = sharing->tree->graph;
    node_id own = graph_node_at(graph, (uintptr_t)object);
    take(sharing, own);
    if (is_programs(sharing, own) && fields.end >= fields.start) {
        sharing->has_failed |= !LIST_ADD(sharing->pending, own);
    }
    for (uintptr_t at = fields.start; at < fields.end; at += sizeof at) {
        uintptr_t word = *(const uintptr_t *)at;
        node_id target = graph_node_at(graph, word);
        if (target != NO_NODE) {
            follow(sharing, graph_edge_for(graph, NULL, target, word));
        }
    }
    /* The items of a list or a deque with a path are owners themselves, and its unused slots have
     * stale pointers. So only the links between a deque's blocks count, which are of one size. */
    bool has_known_items =
        sharing->owner < sharing->tree->reached && tree_is_sequence(sharing->tree, object);
    const node *nodes = graph->nodes.items;
    while (sharing->pending.count > 0) {
        node_id id = sharing->pending.items[--sharing->pending.count];
        for (const edge *each = graph_edges_begin(graph, id); each < graph_edges_end(graph, id);
             each++) {
            if (!has_known_items || nodes[each->target].size == nodes[id].size) {
                follow(sharing, *each);
            }
        }
    }
}

static void reserve_first_blocks(sharing *sharing, object_id owner) {
    const tree *tree = sharing->tree;
    const void *object = tree->objects.items[owner];
    span fields = tree_fields_of(sharing->tree, object, &(bool){0});
    for (uintptr_t at = fields.start; owner < tree->reached && at < fields.end; at += sizeof at) {
        node_id target = graph_node_at(tree->graph, *(const uintptr_t *)at);
        if (target != NO_NODE && !sharing->reserved_for.items[target] &&
            !graph_edge_for(tree->graph, NULL, target, *(const uintptr_t *)at).is_far) {
            sharing->reserved_for.items[target] = owner + 1;
        }
    }
}

static bool has_growing_graph(const tree *tree, const void *object) {
    const object_notes *notes = tree_notes_on(tree, object);
    const python_note *each = notes ? notes->first : NULL;
    while (note_is_on(tree, each, object) && each->kind != NOTE_GRAPH) {
        each++;
    }
    return note_is_on(tree, each, object);
}

/* An object with a path keeps its own block; any other only if nothing else leads to it. */
static void share_out(sharing *sharing) {
    tree *tree = sharing->tree;
    const object_id *end = tree->owners.items + tree->owners.count;
    for (const object_id *each = tree->owners.items; each < end && *each < tree->reached; each++) {
        sharing->owner = *each;
        take(sharing, graph_node_at(tree->graph, (uintptr_t)tree->objects.items[*each]));
    }
    for (turn now = 0; now < TURNS; now++) {
        /* What is computed from a lazy array leads to its graph too, but only through its node. */
        for (const object_id *each = tree->owners.items; now == OTHERS && each < end; each++) {
            reserve_first_blocks(sharing, *each);
        }
        for (const object_id *each = tree->owners.items; each < end; each++) {
            const void *object = tree->objects.items[*each];
            const void *holder = tree->parents.items[*each] == NO_OBJECT
                                     ? NULL
                                     : tree->objects.items[tree->parents.items[*each]];
            bool is_container;
            span fields = tree_fields_of(tree, object, &is_container);
            turn own = has_growing_graph(tree, holder) && tree_part_of(tree, holder, object)
                           ? GROWING_GRAPHS
                       : is_container                                         ? CONTAINERS
                       : *each < tree->reached || tree_notes_on(tree, object) ? OTHERS
                                                                              : UNREACHED;
            sharing->owner = *each;
            if (own == now) {
                take_storage(sharing, object, fields);
            }
        }
    }
}

static int by_site_and_owner(const void *a, const void *b) {
    const owned_bytes *x = a, *y = b;
    return x->site != y->site ? (x->site > y->site) - (x->site < y->site)
                              : (x->owner > y->owner) - (x->owner < y->owner);
}

bool owners_find(tree *tree, const finding *heap, owned_list *found) {
    sharing sharing = {tree, .sites.record_size = sizeof(size_t), .found = found};
    sharing.has_failed = !index_sites(&sharing, heap) ||
                         !LIST_MAKE(sharing.is_taken, tree->graph->nodes.count) ||
                         !LIST_MAKE(sharing.reserved_for, tree->graph->nodes.count);
    if (!sharing.has_failed) {
        share_out(&sharing);
    }
    for (const python_note *each = tree->notes; each < tree->notes + tree->note_count; each++) {
        object_id id = tree_notes_on(tree, (const void *)each->object)->id;
        if (each->kind == NOTE_BYTES && id) {
            sharing.has_failed |=
                !LIST_ADD(*found, (owned_bytes){each->detail, id - 1, (int64_t)each->value});
        }
    }
    if (found->count > 0) {
        qsort(found->items, found->count, sizeof *found->items, by_site_and_owner);
    }
    handles_release(&sharing.sites);
    LIST_RELEASE(sharing.is_taken);
    LIST_RELEASE(sharing.reserved_for);
    LIST_RELEASE(sharing.pending);
    LIST_RELEASE(sharing.latest);
    return !sharing.has_failed;
}

static int by_id(const void *a, const void *b) {
    return (*(const object_id *)a > *(const object_id *)b) -
           (*(const object_id *)a < *(const object_id *)b);
}

static bool sum_up(const tree *tree, weights *weights, const owned_bytes *owned, size_t count) {
    if (weights->bytes.count == 0 && !LIST_MAKE(weights->bytes, tree->reached)) {
        return false;
    }
    int64_t *bytes = weights->bytes.items;
    while (weights->involved.count > 0) {
        bytes[weights->involved.items[--weights->involved.count]] = 0;
    }
    /* Each starts at 1, which marks it and is taken off below. */
    for (const owned_bytes *each = owned; each < owned + count; each++) {
        for (object_id id = each->owner; id != NO_OBJECT && !bytes[id];
             id = tree->parents.items[id]) {
            if (!LIST_ADD(weights->involved, id)) {
                return false;
            }
            bytes[id] = 1;
        }
        bytes[each->owner] += each->bytes;
    }
    qsort(weights->involved.items, weights->involved.count, sizeof(object_id), by_id);
    for (size_t i = weights->involved.count; i-- > 0;) {
        object_id id = weights->involved.items[i], parent = tree->parents.items[id];
        bytes[id]--;
        if (parent != NO_OBJECT) {
            bytes[parent] += bytes[id];
        }
    }
    return true;
}

typedef struct item_births {
    ssize_t length;
    uint64_t first, last;
} item_births;

static bool note_birth(ssize_t index, const void *key, const void *item, void *context) {
    (void)key;
    item_births *births = context;
    uint64_t birth =
        index < MEMBERS_TRIED || index + MEMBERS_TRIED >= births->length ? birth_of(item) : 0;
    births->first = birth && (!births->first || birth < births->first) ? birth : births->first;
    births->last = birth > births->last ? birth : births->last;
    return true;
}

/* A new container may have an old block, from a free list. Its items tell. */
static bool is_old(const void *member, uint64_t iterations) {
    item_births births = {length_of(member), 0, 0};
    each_item(member, note_birth, &births);
    return birth_of(member) <= iterations / EARLY &&
           !(births.first == births.last && births.first > iterations / EARLY);
}

static int by_parent(const void *a, const void *b, void *parents) {
    const object_id *of = parents;
    int order = by_id(&of[*(const object_id *)a], &of[*(const object_id *)b]);
    return order ? order : by_id(a, b);
}

static const object_id *first_child(const tree *tree, const weights *weights, object_id parent) {
    const object_id *low = weights->involved.items, *high = low + weights->involved.count;
    while (low < high) {
        const object_id *middle = low + (high - low) / 2;
        if (tree->parents.items[*middle] < parent) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Its own items may all be new, beside an old container that has the growth. */
static bool has_old_holder(const tree *tree, const weights *weights, object_id member,
                           uint64_t iterations) {
    const object_id *child = first_child(tree, weights, member);
    return child < weights->involved.items + weights->involved.count &&
           tree->parents.items[*child] == member && length_of(tree->objects.items[*child]) > 0 &&
           !birth_of(tree->objects.items[member]) &&
           is_old(tree->objects.items[*child], iterations);
}

/* Whether a container has a fixed set of members, such as a list or an average for each key. */
static bool grow_themselves(const tree *tree, const weights *weights, const object_id *members,
                            size_t count, uint64_t iterations) {
    size_t tried = 0, old = 0, renewed = 0;
    for (size_t i = 0; i < count; i += count / MEMBERS_TRIED + 1, tried++) {
        const void *member = tree->objects.items[members[i]];
        old += is_old(member, iterations) || has_old_holder(tree, weights, members[i], iterations);
        renewed += birth_of(member) + 1 >= iterations;
    }
    return 2 * old > tried ||
           (renewed == tried && has_growing_graph(tree, tree->objects.items[*members]));
}

heaviest owners_heaviest(tree *tree, weights *weights, const owned_bytes *owned, size_t count,
                         uint64_t iterations) {
    heaviest found = {.last = NO_OBJECT};
    if (!sum_up(tree, weights, owned, count)) {
        return found;
    }
    const int64_t *bytes = weights->bytes.items;
    const object_id *end = weights->involved.items + weights->involved.count;
    qsort_r(weights->involved.items, weights->involved.count, sizeof(object_id), by_parent,
            tree->parents.items);
    for (;;) {
        const object_id *children = first_child(tree, weights, found.last), *best = children;
        size_t child_count = 0;
        int64_t below = 0;
        for (const object_id *each = children;
             each < end && tree->parents.items[*each] == found.last; each++, child_count++) {
            best = bytes[*each] > bytes[*best] ? each : best;
            below += bytes[*each];
        }
        double enough = MOST * (double)found.below_last;
        if (child_count == 0 ||
            ((double)bytes[*best] < enough &&
             !((double)below >= enough &&
               grow_themselves(tree, weights, children, child_count, iterations)))) {
            return found;
        }
        found =
            (heaviest){*best, found.below_first ? found.below_first : bytes[*best], bytes[*best]};
    }
}

void weights_release(weights *weights) {
    LIST_RELEASE(weights->bytes);
    LIST_RELEASE(weights->involved);
}
