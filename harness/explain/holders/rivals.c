#include "explain/holders/rivals.h"

static bool reach_from(rivals *rivals, uint32_t root) {
    if (rivals->alone.order.count > 0 && rivals->lone_root == root) {
        return true;
    }
    if (!rivals->is_open && !reach_open(&rivals->alone, rivals->all->graph)) {
        return false;
    }
    rivals->is_open = true;
    rivals->lone_root = root;
    reach_clear(&rivals->alone);
    for (int follows_interior = 0; follows_interior <= 1; follows_interior++) {
        reach_begin_round(&rivals->alone, follows_interior);
        reach_add_root(&rivals->alone, rivals->roots->found.items[root].pointer.target, root);
        reach_spread(&rivals->alone);
    }
    return true;
}

/* Returns NULL when out of room. */
static const struct rival *rival_of(rivals *rivals, uint32_t root) {
    for (size_t i = 0; i < rivals->known_count; i++) {
        if (rivals->known[i].root == root) {
            return &rivals->known[i];
        }
    }
    struct rival *added = rivals->known + rivals->known_count;
    if (rivals->known_count == MOST_RIVALS || !reach_from(rivals, root) ||
        !LIST_MAKE(added->blocks_by_stack, UINT16_MAX + 1UL)) {
        return NULL;
    }
    added->root = root;
    rivals->known_count++;
    const node *nodes = rivals->all->graph->nodes.items;
    for (size_t i = 0; i < rivals->alone.order.count; i++) {
        added->blocks_by_stack.items[nodes[rivals->alone.order.items[i]].stack]++;
    }
    return added;
}

static uint64_t blocks_reached(rivals *rivals, uint32_t root, const voters *voters) {
    const struct rival *rival = rival_of(rivals, root);
    uint64_t count = 0;
    for (size_t id = 1, stacks = stacks_count(); rival && id <= stacks; id++) {
        count += voters->by_stack.items[id] ? rival->blocks_by_stack.items[id] : 0;
    }
    return count;
}

typedef struct standings {
    uint32_t of_oldest, of_newest; /* the winner, where no named root holds any voter */
    uint64_t winners_share;
} standings;

static standings standings_of(const rivals *rivals, uint32_t winner, const voters *voters) {
    standings found = {winner, winner, 0};
    uint32_t oldest = UINT32_MAX, newest = 0;
    for (size_t i = 0; i < voters->nodes.count; i++) {
        const visit *visit = &rivals->all->visits.items[voters->nodes.items[i]];
        if (!visit->depth || visit->kind != HOLDER_HELD) {
            continue;
        }
        uint32_t birth = voters->graph->nodes.items[voters->nodes.items[i]].birth;
        const root *root = &rivals->roots->found.items[visit->source];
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

const reach *rivals_challenge(rivals *rivals, uint32_t winner, const voters *voters) {
    standings standings = standings_of(rivals, winner, voters);
    if (standings.of_oldest == winner && standings.of_newest == winner) {
        return NULL;
    }
    const uint32_t candidates[] = {winner, standings.of_newest, standings.of_oldest};
    uint32_t best = winner;
    uint64_t most = standings.winners_share;
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        uint64_t reached = blocks_reached(rivals, candidates[i], voters);
        best = reached > most ? candidates[i] : best;
        most = reached > most ? reached : most;
    }
    return most > standings.winners_share && reach_from(rivals, best) ? &rivals->alone : NULL;
}

void rivals_release(rivals *rivals) {
    reach_release(&rivals->alone);
    for (size_t i = 0; i < rivals->known_count; i++) {
        LIST_RELEASE(rivals->known[i].blocks_by_stack);
    }
}
