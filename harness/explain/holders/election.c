#include "explain/holders/election.h"

enum { ERAS = 16, LEVELS = 64, KINDS = HOLDER_HELD + 1 };

/* A path this long is a chain, and is shown to its end. */
enum { SHORTEST_CHAIN = 8 };

/* Each stretch of the loop has one vote, which its blocks share by size. A leak has blocks from all
 * of them, while a ring or a batch from the same stack has only recent ones, however many. */
typedef struct ballot {
    const reach *reach;
    const voters *voters;
    double bytes[ERAS];
    holder_kind kind;
    uint32_t root;
} ballot;

static const node *node_of(const ballot *ballot, node_id id) {
    return &ballot->reach->graph->nodes.items[id];
}

static size_t era_of(const ballot *ballot, const node *node) {
    births births = ballot->voters->births;
    return (size_t)(node->birth - births.first) * ERAS / (births.last - births.first + 1);
}

static double weight_of(const ballot *ballot, node_id id) {
    const node *node = node_of(ballot, id);
    return (double)(node->size + 1) / ballot->bytes[era_of(ballot, node)];
}

static void weigh_eras(ballot *ballot) {
    const voters *voters = ballot->voters;
    for (size_t i = 0; i < voters->nodes.count; i++) {
        const node *node = node_of(ballot, voters->nodes.items[i]);
        ballot->bytes[era_of(ballot, node)] += (double)(node->size + 1);
    }
}

/* Returns the winner's votes, or 0 if those without a path have more. */
static double elect_kind(ballot *ballot, double *by_root, uint64_t *peers) {
    double votes[KINDS] = {0}, without_path = 0;
    uint64_t counts[KINDS] = {0};
    for (size_t i = 0; i < ballot->voters->nodes.count; i++) {
        node_id id = ballot->voters->nodes.items[i];
        const visit *visit = &ballot->reach->visits.items[id];
        if (!visit->depth) {
            without_path += weight_of(ballot, id);
        } else {
            votes[visit->kind] += weight_of(ballot, id);
            counts[visit->kind]++;
            if (visit->kind == HOLDER_HELD) {
                by_root[visit->source] += weight_of(ballot, id);
            }
        }
    }
    ballot->kind = votes[HOLDER_HELD] >= votes[HOLDER_LOST] + votes[HOLDER_CYCLE] ? HOLDER_HELD
                   : votes[HOLDER_CYCLE] > votes[HOLDER_LOST]                     ? HOLDER_CYCLE
                                                                                  : HOLDER_LOST;
    *peers = counts[ballot->kind];
    return votes[ballot->kind] >= without_path ? votes[ballot->kind] : 0;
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

static bool is_on_winning_side(const ballot *ballot, const visit *visit) {
    return visit->depth && visit->kind == ballot->kind &&
           (visit->kind != HOLDER_HELD || visit->source == ballot->root);
}

static uint32_t level_of(const visit *visit) {
    return visit->depth < LEVELS ? visit->depth : LEVELS - 1;
}

/* A stale pointer gives the odd block a longer or a shorter path. `votes` becomes the level's. */
static uint32_t median_level(const ballot *ballot, double *votes) {
    double by_level[LEVELS] = {0};
    for (size_t i = 0; i < ballot->voters->nodes.count; i++) {
        node_id id = ballot->voters->nodes.items[i];
        const visit *visit = &ballot->reach->visits.items[id];
        by_level[level_of(visit)] += is_on_winning_side(ballot, visit) ? weight_of(ballot, id) : 0;
    }
    uint32_t level = median_of(by_level, LEVELS, *votes);
    *votes = by_level[level];
    return level;
}

/* A container's blocks come together in the order of the search, so the fullest has the median. */
static node_id median_node(const ballot *ballot, double votes) {
    const reach *reach = ballot->reach;
    uint32_t level = median_level(ballot, &votes);
    node_id median = NO_NODE;
    double sum = 0;
    for (size_t i = 0; i < reach->order.count && sum < votes / 2; i++) {
        node_id id = reach->order.items[i];
        const visit *visit = &reach->visits.items[id];
        if (ballot->voters->by_node.items[id] && is_on_winning_side(ballot, visit) &&
            level_of(visit) == level) {
            sum += weight_of(ballot, id);
            median = id;
        }
    }
    return median;
}

/* Stacks start only once growth is suspected, and a chain goes back further than that. */
static bool looks_alike(const node *early, const node *voter) {
    return early->is_from_loop && !early->stack && early->site == voter->site &&
           early->size == voter->size && early->is_mapping == voter->is_mapping;
}

static void follow_chain(const ballot *ballot, elected *result, bool *is_below) {
    const reach *reach = ballot->reach;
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
        if (is_below[id] && ballot->voters->by_node.items[id] &&
            visits[id].depth > visits[result->node].depth) {
            result->node = id;
        } else if (is_below[id] && visits[id].depth > deepest &&
                   looks_alike(node_of(ballot, id), node_of(ballot, median))) {
            deepest = visits[id].depth;
        }
    }
    uint32_t depth = visits[result->node].depth;
    result->unseen_links = deepest > depth ? deepest - depth : 0;
}

bool election_hold(const reach *reach, const voters *voters, size_t root_count, elected *result) {
    ballot ballot = {.reach = reach, .voters = voters};
    weigh_eras(&ballot);
    *result = (elected){.node = NO_NODE};
    LIST(double) by_root = {0};
    LIST(bool) is_below = {0};
    bool has_memory = LIST_MAKE(by_root, root_count) && LIST_MAKE(is_below, reach->visits.count);
    double votes = has_memory ? elect_kind(&ballot, by_root.items, &result->peers) : 0;
    if (votes > 0 && ballot.kind == HOLDER_HELD) {
        /* A variable's pointers come one after another, so the one with most has the median. */
        ballot.root = median_of(by_root.items, root_count, votes);
        votes = by_root.items[ballot.root];
    }
    result->node = votes > 0 ? median_node(&ballot, votes) : NO_NODE;
    if (result->node != NO_NODE && reach->visits.items[result->node].depth >= SHORTEST_CHAIN) {
        follow_chain(&ballot, result, is_below.items);
    }
    LIST_RELEASE(by_root);
    LIST_RELEASE(is_below);
    return has_memory;
}
