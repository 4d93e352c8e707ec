#include "explain/holders/search.h"

#include "explain/holders/locals.h"
#include "explain/holders/rivals.h"
#include "explain/holders/wording.h"
#include "hooks/heap/blocks.h"
#include "hooks/heap/origins.h"
#include "meters/meter.h"

#define NO_MEMORY "there was no memory left for the search"

typedef enum rank { USERS_GLOBAL, NAMED_LOCAL, LIBRARY_GLOBAL, UNNAMED, MAPPED } rank;

/* A block is put down to the most telling root that holds it, however long the path. Stale words
 * that point somewhere into a block are far more common than ones that hit its start. */
static const struct round {
    rank rank;
    bool follows_interior;
} ROUNDS[] = {
    {USERS_GLOBAL, false},   {NAMED_LOCAL, false},   {USERS_GLOBAL, true}, {NAMED_LOCAL, true},
    {LIBRARY_GLOBAL, false}, {LIBRARY_GLOBAL, true}, {UNNAMED, true},      {MAPPED, true},
};

typedef struct search {
    snapshot snapshot;
    reach reach;
    rivals rivals;
    const question *questions;
    size_t question_count, reached_count;
    voters voters;
} search;

static rank rank_of(const root *root) {
    if (root->file) {
        return root->file->is_system ? LIBRARY_GLOBAL : USERS_GLOBAL;
    }
    return root->variable ? NAMED_LOCAL : root->kind == ROOT_MAPPING ? MAPPED : UNNAMED;
}

static bool all_are_reached(search *search) {
    voters *voters = &search->voters;
    for (; search->reached_count < search->question_count; search->reached_count++) {
        const question *question = &search->questions[search->reached_count];
        voters_call(voters, question->stack, question->meter);
        for (size_t i = 0; !question->holder && i < voters->nodes.count; i++) {
            if (!search->reach.visits.items[voters->nodes.items[i]].depth) {
                return false;
            }
        }
    }
    return true;
}

/* Where mappings are what leaks, those from the loop are suspects and not pools. */
static bool add_mapped_roots(search *search) {
    bool suspects_mappings = false;
    for (size_t i = 0; i < search->question_count; i++) {
        suspects_mappings |= search->questions[i].meter == &mmap_meter;
    }
    const graph *graph = &search->snapshot.graph;
    for (node_id id = 0; id < graph->nodes.count; id++) {
        const node *node = &graph->nodes.items[id];
        if (node->is_mapping && !(suspects_mappings && node->is_from_loop) &&
            !LIST_ADD(search->snapshot.roots.found, (root){ROOT_MAPPING, .node = id})) {
            return false;
        }
    }
    return true;
}

/* Returns false when out of memory, or if a glance was not enough. */
static bool find_paths(search *search) {
    const roots *roots = &search->snapshot.roots;
    if (!reach_open(&search->reach, &search->snapshot.graph) ||
        !voters_open(&search->voters, &search->snapshot.graph)) {
        return false;
    }
    for (const struct round *round = ROUNDS; round < ROUNDS + sizeof ROUNDS / sizeof *ROUNDS;
         round++) {
        if (round->rank == NAMED_LOCAL && !round->follows_interior) {
            locals_name(&search->snapshot);
        } else if (round->rank == MAPPED && !add_mapped_roots(search)) {
            return false;
        }
        reach_begin_round(&search->reach, round->follows_interior);
        for (uint32_t i = 0; i < roots->found.count; i++) {
            const root *root = &roots->found.items[i];
            if (rank_of(root) == round->rank && (root->is_to_start || round->follows_interior)) {
                reach_add_root(&search->reach, root->node, i);
            }
        }
        reach_spread(&search->reach);
        if (all_are_reached(search)) {
            return true;
        }
        /* Any later round could be outranked by a path through the blocks that were left out. */
        if (search->snapshot.graph.is_glance) {
            return false;
        }
    }
    /* A pointer that was missed could be the one that holds them. */
    return search->snapshot.gap.length > 0 || search->snapshot.is_tentative ||
           reach_class_the_rest(&search->reach);
}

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
 * loop. A piece that grew throughout was held, by one of the few pointers that cannot be read. */
static bool hangs_from_unread_register(const search *search, node_id elected) {
    const reach *reach = &search->reach;
    const voters *voters = &search->voters;
    const node_id *at = reach->order.items, *end = at + reach->order.count;
    for (node_id head = head_of(reach, elected); *at != head; at++) {
    }
    births all = voters->births, piece = NO_BIRTHS;
    do {
        if (voters->by_node.items[*at]) {
            births_add(&piece, &reach->graph->nodes.items[*at]);
        }
    } while (++at < end && reach->visits.items[*at].parent != NO_NODE);
    size_t threads = search->snapshot.roots.other_threads;
    return threads > 0 && (piece.count > 1 || all.count == 1) &&
           piece.count * (threads + 1) >= all.count &&
           piece.last - piece.first >= (all.last - all.first) / 4 * 3;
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

static void answer(search *search, question *question, arena *arena) {
    voters_call(&search->voters, question->stack, question->meter);
    elected elected;
    const reach *paths = elect(search, &elected);
    if (!paths) {
        question->note = NO_MEMORY;
    } else if (elected.node != NO_NODE) {
        const roots *roots = &search->snapshot.roots;
        const visit *visit = &paths->visits.items[elected.node];
        const root *root = visit->kind == HOLDER_HELD ? &roots->found.items[visit->source] : NULL;
        if (root ? is_copy_of_unread_register(roots, root)
                 : hangs_from_unread_register(search, elected.node)) {
            root = &roots->unread;
            question->note = "the start of the path is inferred, since not all registers of other "
                             "threads can be read";
        }
        question->holder = wording_of(paths, root, elected, arena);
        write_off(search, root ? NO_SITE : paths->graph->nodes.items[elected.node].site);
        question->note = question->holder ? question->note : NO_MEMORY;
    } else if (search->voters.nodes.count == 0 && !question->note) {
        question->note = question->meter->handles
                             ? "the driver's handles are not addresses that could be followed"
                             : "a site's blocks were all freed before the search";
    }
}

/* Returns whether another look could answer more. */
static bool take_look(look look, question *questions, size_t count, arena *arena) {
    search search = {.questions = questions, .question_count = count};
    search.rivals = (rivals){.all = &search.reach, .roots = &search.snapshot.roots};
    bool has_snapshot = snapshot_take(&search.snapshot, look);
    bool has_paths = has_snapshot && find_paths(&search), leaves_some = false;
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
    voters_release(&search.voters);
    rivals_release(&search.rivals);
    reach_release(&search.reach);
    snapshot_release(&search.snapshot);
    return leaves_some && is_tentative;
}

void holders_search(question *questions, size_t count, arena *arena) {
    /* A glance spares later searches what the earlier loops have left held. */
    static look first_look = LOOK_FIRST;
    for (look look = first_look; look <= LOOK_LAST && take_look(look, questions, count, arena);
         look++) {
    }
    first_look = LOOK_GLANCE;
}
