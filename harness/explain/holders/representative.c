#include "explain/holders/representative.h"

#include "base/hash.h"

enum { ERAS = 16, LEVELS = 64, KINDS = HOLDER_HELD + 1 };

/* A path this long is a chain, and is shown to its end. */
enum { SHORTEST_CHAIN = 8 };

/* Each stretch of the loop has one vote, which its blocks share by size. A leak has blocks from all
 * of them, while a ring or a batch from the same stack has only recent ones, however many. */
typedef struct weights {
    const reach *reach;
    const site_blocks *site_blocks;
    double bytes[ERAS];
    holder_kind kind;
    uint32_t root;
} weights;

static const node *node_of(const weights *weights, node_id id) {
    return &weights->reach->graph->nodes.items[id];
}

static size_t era_of(const weights *weights, const node *node) {
    births births = weights->site_blocks->births;
    return (size_t)(node->birth - births.first) * ERAS / (births.last - births.first + 1);
}

static double weight_of(const weights *weights, node_id id) {
    const node *node = node_of(weights, id);
    return (double)(node->size + 1) / weights->bytes[era_of(weights, node)];
}

static void weigh_eras(weights *weights) {
    const site_blocks *site_blocks = weights->site_blocks;
    for (size_t i = 0; i < site_blocks->nodes.count; i++) {
        const node *node = node_of(weights, site_blocks->nodes.items[i]);
        weights->bytes[era_of(weights, node)] += (double)(node->size + 1);
    }
}

/* Returns the winner's votes, or 0 if those without a path have more. */
static double pick_kind(weights *weights, double *by_root, uint64_t *peers) {
    double votes[KINDS] = {0}, without_path = 0;
    uint64_t counts[KINDS] = {0};
    for (size_t i = 0; i < weights->site_blocks->nodes.count; i++) {
        node_id id = weights->site_blocks->nodes.items[i];
        const visit *visit = &weights->reach->visits.items[id];
        if (!visit->depth) {
            without_path += weight_of(weights, id);
        } else {
            votes[visit->kind] += weight_of(weights, id);
            counts[visit->kind]++;
            if (visit->kind == HOLDER_HELD) {
                by_root[visit->source] += weight_of(weights, id);
            }
        }
    }
    weights->kind = votes[HOLDER_HELD] >= votes[HOLDER_LOST] + votes[HOLDER_CYCLE] ? HOLDER_HELD
                    : votes[HOLDER_CYCLE] > votes[HOLDER_LOST]                     ? HOLDER_CYCLE
                                                                                   : HOLDER_LOST;
    *peers = counts[weights->kind];
    return votes[weights->kind] >= without_path ? votes[weights->kind] : 0;
}

static uint32_t median_of(const double *votes, size_t count, double total) {
    uint32_t median = 0;
    double sum = 0;
    for (uint32_t i = 0; i < count && sum < total / 2; i++) {
        sum += votes[i];
        median = votes[i] > 0 ? i : median;
    }
    return median;
}

static bool is_on_winning_side(const weights *weights, const visit *visit) {
    return visit->depth && visit->kind == weights->kind &&
           (visit->kind != HOLDER_HELD || visit->source == weights->root);
}

static uint32_t level_of(const visit *visit) {
    return visit->depth < LEVELS ? visit->depth : LEVELS - 1;
}

/* A stale pointer gives the odd block a longer or a shorter path. `votes` becomes the level's. */
static uint32_t median_level(const weights *weights, double *votes) {
    double by_level[LEVELS] = {0};
    for (size_t i = 0; i < weights->site_blocks->nodes.count; i++) {
        node_id id = weights->site_blocks->nodes.items[i];
        const visit *visit = &weights->reach->visits.items[id];
        by_level[level_of(visit)] +=
            is_on_winning_side(weights, visit) ? weight_of(weights, id) : 0;
    }
    uint32_t level = median_of(by_level, LEVELS, *votes);
    *votes = by_level[level];
    return level;
}

/* A container's blocks come together in the order of the search, so the fullest has the median. */
static node_id median_node(const weights *weights, double votes) {
    const reach *reach = weights->reach;
    uint32_t level = median_level(weights, &votes);
    node_id median = NO_NODE;
    double sum = 0;
    for (size_t i = 0; i < reach->order.count && sum < votes / 2; i++) {
        node_id id = reach->order.items[i];
        const visit *visit = &reach->visits.items[id];
        if (weights->site_blocks->by_node.items[id] && is_on_winning_side(weights, visit) &&
            level_of(visit) == level) {
            sum += weight_of(weights, id);
            median = id;
        }
    }
    return median;
}

/* Stacks start only once growth is suspected, and a chain goes back further than that. */
static bool looks_alike(const node *early, const node *site_block) {
    return early->is_from_loop && !early->stack && early->site == site_block->site &&
           early->size == site_block->size && early->is_mapping == site_block->is_mapping;
}

static void follow_chain(const weights *weights, representative *result, bool *is_below) {
    const reach *reach = weights->reach;
    const visit *visits = reach->visits.items;
    node_id median = result->node, top = median;
    uint32_t deepest = 0;
    while (visits[top].depth > visits[median].depth / 2) {
        top = visits[top].parent;
    }
    is_below[top] = true;
    for (size_t i = 0; i < reach->order.count; i++) {
        node_id id = reach->order.items[i];
        is_below[id] |= visits[id].parent != NO_NODE && is_below[visits[id].parent];
        if (is_below[id] && weights->site_blocks->by_node.items[id] &&
            visits[id].depth > visits[result->node].depth) {
            result->node = id;
        } else if (is_below[id] && visits[id].depth > deepest &&
                   looks_alike(node_of(weights, id), node_of(weights, median))) {
            deepest = visits[id].depth;
        }
    }
    uint32_t depth = visits[result->node].depth;
    result->unseen_links = deepest > depth ? deepest - depth : 0;
}

bool representative_pick(const reach *reach, const site_blocks *site_blocks, size_t root_count,
                         representative *result) {
    weights weights = {.reach = reach, .site_blocks = site_blocks};
    weigh_eras(&weights);
    *result = (representative){.node = NO_NODE};
    LIST(double) by_root = {0};
    LIST(bool) is_below = {0};
    bool has_memory = LIST_MAKE(by_root, root_count) && LIST_MAKE(is_below, reach->visits.count);
    double votes = has_memory ? pick_kind(&weights, by_root.items, &result->peers) : 0;
    if (votes > 0 && weights.kind == HOLDER_HELD) {
        /* A variable's pointers come one after another, so the one with most has the median. */
        weights.root = median_of(by_root.items, root_count, votes);
        votes = by_root.items[weights.root];
    }
    result->node = votes > 0 ? median_node(&weights, votes) : NO_NODE;
    if (result->node != NO_NODE && reach->visits.items[result->node].depth >= SHORTEST_CHAIN) {
        follow_chain(&weights, result, is_below.items);
    }
    LIST_RELEASE(by_root);
    LIST_RELEASE(is_below);
    return has_memory;
}

bool ancestors_open(ancestors *ancestors, const reach *reach) {
    if (!LIST_MAKE(ancestors->ancestors, reach->visits.count)) {
        return false;
    }
    for (size_t i = 0; i < reach->order.count; i++) {
        node_id id = reach->order.items[i];
        const visit *visit = &reach->visits.items[id];
        node_id above =
            visit->parent == NO_NODE ? NO_NODE : ancestors->ancestors.items[visit->parent];
        bool may_be_first = reach->graph->nodes.items[id].stack || visit->kind != HOLDER_HELD;
        ancestors->ancestors.items[id] = above == NO_NODE && may_be_first ? id : above;
    }
    return true;
}

void ancestors_release(ancestors *ancestors) { LIST_RELEASE(ancestors->ancestors); }

static uint64_t place_of(const ancestors *ancestors, const reach *reach, node_id site_block) {
    node_id first =
        reach->visits.items[site_block].depth ? ancestors->ancestors.items[site_block] : NO_NODE;
    if (first == NO_NODE) {
        return 0;
    }
    const visit *visit = &reach->visits.items[first];
    stack_id stack = reach->graph->nodes.items[first].stack;
    uint64_t place =
        hash_add(hash_add(visit->kind, visit->parent), stack ? plain_stack_id(stack) : 0);
    return hash_add(place, visit->kind == HOLDER_HELD ? visit->source : 0) | 1;
}

uint64_t common_ancestor_of(const ancestors *ancestors, const reach *reach,
                            const site_blocks *site_blocks) {
    uint64_t leader = 0;
    size_t lead = 0, votes = 0;
    for (size_t i = 0; i < site_blocks->nodes.count; i++) {
        uint64_t place = place_of(ancestors, reach, site_blocks->nodes.items[i]);
        leader = lead == 0 ? place : leader;
        lead = place == leader ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < site_blocks->nodes.count; i++) {
        votes += place_of(ancestors, reach, site_blocks->nodes.items[i]) == leader;
    }
    return 2 * votes > site_blocks->nodes.count ? leader : 0;
}
