#include "explain/holders/ancestors.h"

#include "base/hash.h"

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
