#include "explain/holders/competing_roots.h"

static bool reach_from(competing_roots *competing_roots, uint32_t root) {
    if (competing_roots->alone.order.count > 0 && competing_roots->lone_root == root) {
        return true;
    }
    if (!competing_roots->is_open &&
        !reach_open(&competing_roots->alone, competing_roots->all->graph)) {
        return false;
    }
    competing_roots->is_open = true;
    competing_roots->lone_root = root;
    reach_clear(&competing_roots->alone);
    for (int follows_interior = 0; follows_interior <= 1; follows_interior++) {
        reach_begin_round(&competing_roots->alone, follows_interior);
        reach_add_root(&competing_roots->alone,
                       competing_roots->roots->found.items[root].pointer.target, root);
        reach_spread(&competing_roots->alone);
    }
    return true;
}

/* Returns NULL when out of room. */
static const struct competitor *competitor_of(competing_roots *competing_roots, uint32_t root) {
    for (size_t i = 0; i < competing_roots->known_count; i++) {
        if (competing_roots->known[i].root == root) {
            return &competing_roots->known[i];
        }
    }
    struct competitor *added = competing_roots->known + competing_roots->known_count;
    if (competing_roots->known_count == MOST_COMPETITORS || !reach_from(competing_roots, root) ||
        !LIST_MAKE(added->blocks_by_stack, UINT16_MAX + 1UL)) {
        return NULL;
    }
    added->root = root;
    competing_roots->known_count++;
    const node *nodes = competing_roots->all->graph->nodes.items;
    for (size_t i = 0; i < competing_roots->alone.order.count; i++) {
        added->blocks_by_stack.items[nodes[competing_roots->alone.order.items[i]].stack]++;
    }
    return added;
}

static uint64_t blocks_reached(competing_roots *competing_roots, uint32_t root,
                               const site_blocks *site_blocks) {
    const struct competitor *competitor = competitor_of(competing_roots, root);
    uint64_t count = 0;
    for (size_t id = 1, stacks = stacks_count(); competitor && id <= stacks; id++) {
        count += site_blocks->by_stack.items[id] ? competitor->blocks_by_stack.items[id] : 0;
    }
    return count;
}

typedef struct shares {
    uint32_t of_oldest, of_newest; /* the winner, where no named root holds any block */
    uint64_t winners_share;
} shares;

static shares shares_of(const competing_roots *competing_roots, uint32_t winner,
                        const site_blocks *site_blocks) {
    shares found = {winner, winner, 0};
    uint32_t oldest = UINT32_MAX, newest = 0;
    for (size_t i = 0; i < site_blocks->nodes.count; i++) {
        const visit *visit = &competing_roots->all->visits.items[site_blocks->nodes.items[i]];
        if (!visit->depth || visit->kind != HOLDER_HELD) {
            continue;
        }
        uint32_t birth = site_blocks->graph->nodes.items[site_blocks->nodes.items[i]].birth;
        const root *root = &competing_roots->roots->found.items[visit->source];
        found.winners_share += visit->source == winner;
        if ((root->file || root->variable) && birth < oldest) {
            oldest = birth;
            found.of_oldest = visit->source;
        }
        if ((root->file || root->variable) && birth > newest) {
            newest = birth;
            found.of_newest = visit->source;
        }
    }
    return found;
}

const reach *competing_roots_try(competing_roots *competing_roots, uint32_t winner,
                                 const site_blocks *site_blocks) {
    shares shares = shares_of(competing_roots, winner, site_blocks);
    if (shares.of_oldest == winner && shares.of_newest == winner) {
        return NULL;
    }
    const uint32_t candidates[] = {winner, shares.of_newest, shares.of_oldest};
    uint32_t best = winner;
    uint64_t most = shares.winners_share;
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        uint64_t reached = blocks_reached(competing_roots, candidates[i], site_blocks);
        best = reached > most ? candidates[i] : best;
        most = reached > most ? reached : most;
    }
    return most > shares.winners_share && reach_from(competing_roots, best)
               ? &competing_roots->alone
               : NULL;
}

void competing_roots_release(competing_roots *competing_roots) {
    reach_release(&competing_roots->alone);
    for (size_t i = 0; i < competing_roots->known_count; i++) {
        LIST_RELEASE(competing_roots->known[i].blocks_by_stack);
    }
}
