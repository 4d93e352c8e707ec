#include "explain/holders/search.h"

#include "explain/holders/kinship.h"
#include "explain/holders/ranking.h"
#include "explain/holders/rivals.h"
#include "explain/holders/wording.h"
#include "hooks/heap/blocks.h"
#include "hooks/heap/origins.h"
#include "meters/meter.h"

#define NO_MEMORY "there was no memory left for the search"

/* Past so many elections, a minor site without kin gets no answer. */
enum { MOST_ELECTIONS = 256 };

typedef struct search {
    snapshot snapshot;
    memory memory;
    ranking ranking;
    reach reach;
    reach firm; /* the same without stray pointers, once it has been needed */
    bool has_firm, is_last;
    rivals rivals;
    voters voters;
    kinship kinship;
    struct precedent {
        uint64_t kin;
        const holder *holder;
    } precedents[MOST_ELECTIONS];
    size_t election_count;
} search;

/* Returns the paths that `elected` is about, or NULL when out of memory. */
static const reach *elect(search *search, elected *elected) {
    size_t root_count = search->snapshot.roots.found.count;
    if (!election_hold(&search->reach, &search->voters, root_count, elected)) {
        return NULL;
    }
    const visit *visit =
        elected->node == NO_NODE ? NULL : &search->reach.visits.items[elected->node];
    const reach *better = visit && visit->kind == HOLDER_HELD
                              ? rivals_challenge(&search->rivals, visit->source, &search->voters)
                              : NULL;
    struct elected again;
    if (better && election_hold(better, &search->voters, root_count, &again) &&
        again.node != NO_NODE) {
        *elected = again;
        return better;
    }
    return &search->reach;
}

static node_id head_of(const reach *reach, node_id node) {
    while (reach->visits.items[node].parent != NO_NODE) {
        node = reach->visits.items[node].parent;
    }
    return node;
}

/* What is dropped stops growing, so a loss comes in many pieces, each from a short stretch of the
 * loop. One of so few `pieces` that grew throughout was held, if by no pointer that counts. */
static bool has_grown_throughout(const reach *reach, const voters *voters, node_id elected,
                                 size_t pieces) {
    const node_id *at = reach->order.items, *end = at + reach->order.count;
    for (node_id head = head_of(reach, elected); *at != head; at++) {
    }
    births all = voters->births, piece = NO_BIRTHS;
    do {
        if (voters->by_node.items[*at]) {
            births_add(&piece, &reach->graph->nodes.items[*at]);
        }
    } while (++at < end && reach->visits.items[*at].parent != NO_NODE);
    return (piece.count > 1 || all.count == 1) && piece.count * pieces >= all.count &&
           piece.last - piece.first >= (all.last - all.first) / 4 * 3;
}

static bool hangs_from_unread_register(const search *search, node_id elected) {
    size_t threads = search->snapshot.roots.other_threads;
    return threads > 0 &&
           has_grown_throughout(&search->reach, &search->voters, elected, threads + 1);
}

/* Earlier calls leave copies of a register on the stack. */
static bool is_copy_of_unread_register(const roots *roots, const root *slot) {
    bool is_unnamed = slot->kind == ROOT_STACK && !slot->variable && roots->unread.variable;
    for (size_t i = 0; is_unnamed && i < roots->frames.count; i++) {
        if (roots->frames.items[i].thread == slot->thread && roots->frames.items[i].has_unread) {
            return true;
        }
    }
    return false;
}

/* Otherwise every later search would go through all that the earlier loops have lost. */
static void write_off(const search *search, uint16_t site) {
    const graph *graph = &search->snapshot.graph;
    for (node_id id = 0; site != NO_SITE && id < graph->nodes.count; id++) {
        const node *node = &graph->nodes.items[id];
        if (node->site == site && search->reach.visits.items[id].kind != HOLDER_HELD) {
            blocks_write_off(node->start);
        }
    }
}

/* `has_owner` tells whether some other block points to the start of what a stray leads to. */
static bool rests_on_stray(const standpoint *held, bool *has_owner) {
    const graph *graph = held->reach->graph;
    bool has_stray = false;
    for (node_id node = held->elected.node, parent; node != NO_NODE; node = parent) {
        parent = held->reach->visits.items[node].parent;
        if (parent == NO_NODE ? graph_is_stray(graph, held->root->pointer)
                              : graph_has_only_strays(graph, parent, node)) {
            has_stray = true;
            *has_owner |= graph->nodes.items[node].is_owned;
        }
    }
    return has_stray;
}

static const root *root_of(const search *search, const reach *paths, node_id node) {
    const visit *visit = &paths->visits.items[node];
    return visit->kind == HOLDER_HELD ? &search->snapshot.roots.found.items[visit->source] : NULL;
}

/* Weak evidence does not outrank strong, so the site is heard again without stray pointers. Returns
 * NULL if it takes another look to tell. */
static const holder *word_without_strays(search *search, const question *question, standpoint held,
                                         arena *arena) {
    bool has_owner = false, points_to_record = false;
    const holder *first = wording_of(&held, &points_to_record, arena);
    if (!first || !rests_on_stray(&held, &has_owner) || (points_to_record && !has_owner)) {
        return first;
    }
    if (!search->firm.shuns_strays) {
        search->firm.shuns_strays = true;
        search->has_firm = ranking_find_paths(&search->ranking, &search->firm);
        voters_call(&search->voters, question->stack, question->meter);
    }
    standpoint firm = {&search->firm, &search->memory, .elected.node = NO_NODE};
    if (search->has_firm) {
        election_hold(firm.reach, &search->voters, search->snapshot.roots.found.count,
                      &firm.elected);
    }
    if (firm.elected.node == NO_NODE) {
        held.is_weak = true;
        return search->snapshot.is_tentative ? NULL : wording_of(&held, NULL, arena);
    }
    firm.root = root_of(search, firm.reach, firm.elected.node);
    firm.is_weak = firm.root ? root_is_weak(firm.root) : !has_owner;
    firm.stray_root = firm.root || has_owner ? NULL : first->steps->text;
    bool is_no_better =
        firm.root ? firm.is_weak
                  : has_grown_throughout(firm.reach, &search->voters, firm.elected.node, 2);
    /* What points to its start may be its own child. */
    is_no_better |=
        !firm.root &&
        search->snapshot.graph.nodes.items[head_of(firm.reach, firm.elected.node)].is_owned;
    return is_no_better ? first : wording_of(&firm, NULL, arena);
}

static void hold_election(search *search, question *question, arena *arena) {
    standpoint found = {.memory = &search->memory};
    found.reach = elect(search, &found.elected);
    if (!found.reach) {
        question->note = NO_MEMORY;
    } else if (found.elected.node != NO_NODE) {
        const roots *roots = &search->snapshot.roots;
        found.root = root_of(search, found.reach, found.elected.node);
        if (found.root ? is_copy_of_unread_register(roots, found.root)
                       : hangs_from_unread_register(search, found.elected.node)) {
            found.root = &roots->unread;
            question->note = "the start of the path is inferred, since not all registers of other "
                             "threads can be read";
        }
        found.is_weak = found.root && (found.root == &roots->unread || root_is_weak(found.root));
        question->holder = found.root && found.root != &roots->unread
                               ? word_without_strays(search, question, found, arena)
                               : wording_of(&found, NULL, arena);
        if (search->is_last && !found.root) {
            write_off(search, found.reach->graph->nodes.items[found.elected.node].site);
        }
        question->note =
            question->holder || search->snapshot.is_tentative ? question->note : NO_MEMORY;
    } else if (search->voters.nodes.count == 0 && !question->note) {
        question->note = question->meter->handles && !question->meter->has_older_handles
                             ? "the driver's handles are not addresses that could be followed"
                             : "a site's blocks were all freed before the search";
    }
}

static void answer(search *search, question *question, arena *arena) {
    voters_call(&search->voters, question->stack, question->meter);
    uint64_t kin = kinship_of(&search->kinship, &search->reach, &search->voters);
    for (size_t i = 0; question->is_minor && kin && i < search->election_count; i++) {
        if (search->precedents[i].kin == kin && search->precedents[i].holder) {
            question->holder = search->precedents[i].holder;
            return;
        }
    }
    if (search->election_count < MOST_ELECTIONS || !question->is_minor) {
        hold_election(search, question, arena);
    }
    if (search->election_count < MOST_ELECTIONS) {
        search->precedents[search->election_count++] = (struct precedent){kin, question->holder};
    }
}

/* Returns whether another look could answer more. */
static bool take_look(look look, question *questions, size_t count, bool is_last, arena *arena) {
    static search search; /* The loop's thread may have little stack. */
    memset(&search, 0, sizeof search);
    search.is_last = is_last;
    search.ranking =
        (ranking){&search.snapshot, &search.voters, questions, .question_count = count};
    search.rivals = (rivals){.all = &search.reach, .roots = &search.snapshot.roots};
    bool has_snapshot = snapshot_take(&search.snapshot, look), leaves_some = false;
    bool has_paths = has_snapshot && voters_open(&search.voters, &search.snapshot.graph) &&
                     ranking_find_paths(&search.ranking, &search.reach) &&
                     kinship_open(&search.kinship, &search.reach);
    bool reads_memory = has_paths;
    if (reads_memory) {
        memory_open(&search.memory); /* Without it there are only fewer names. */
    }
    const text *gap = &search.snapshot.gap;
    const char *note = gap->length ? arena_copy(arena, text_string(gap), gap->length) : NULL;
    if (gap->cut_short || (gap->length && !note) ||
        (has_snapshot && !has_paths && look != LOOK_GLANCE)) {
        has_paths = false;
        note = NO_MEMORY;
    }
    for (question *each = questions; each < questions + count; each++) {
        each->note = each->holder ? each->note : note;
        if (has_paths && !each->holder) {
            answer(&search, each, arena);
        }
        leaves_some |= !each->holder && (!has_paths || search.voters.nodes.count > 0);
    }
    bool is_tentative = search.snapshot.is_tentative;
    if (reads_memory) {
        memory_close(&search.memory);
    }
    kinship_release(&search.kinship);
    reach_release(&search.firm);
    voters_release(&search.voters);
    rivals_release(&search.rivals);
    reach_release(&search.reach);
    snapshot_release(&search.snapshot);
    return leaves_some && is_tentative;
}

void holders_search(question *questions, size_t count, bool is_last, arena *arena) {
    /* A glance spares later searches what the earlier loops have left held. */
    static look first_look = LOOK_FIRST;
    bool needs_older = false;
    for (size_t i = 0; i < count; i++) {
        needs_older |= questions[i].meter->has_older_handles;
    }
    for (look look = needs_older ? LOOK_FIRST : first_look;
         look <= LOOK_LAST && take_look(look, questions, count, is_last, arena); look++) {
    }
    first_look = is_last ? LOOK_GLANCE : first_look;
}
