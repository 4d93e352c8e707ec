#include "explain/holders/search.h"

#include "explain/holders/competing_roots.h"
#include "explain/holders/losses.h"
#include "explain/holders/older.h"
#include "explain/holders/ranking.h"
#include "explain/holders/representative.h"
#include "explain/holders/wording.h"
#include "hooks/heap/blocks.h"
#include "hooks/heap/origins.h"
#include "meters/meter.h"

/* Past so many picks, a minor site that shares no ancestor gets no answer. */
enum { MOST_PICKS = 256 };

typedef struct search {
    snapshot *snapshot;
    const older_blocks *older;
    memory memory;
    ranking ranking;
    reach reach;
    reach firm; /* the same without stray pointers, once it has been needed */
    bool has_firm, is_last, has_major_left;
    bool has_path, lacks_path; /* for this question, and for any major one that is left */
    competing_roots competing_roots;
    site_blocks site_blocks;
    ancestors ancestors;
    struct precedent {
        uint64_t ancestor;
        const holder *holder;
    } precedents[MOST_PICKS];
    size_t pick_count;
} search;

/* Returns the paths that `representative` is about, or NULL when out of memory. */
static const reach *pick(search *search, representative *representative) {
    size_t root_count = search->snapshot->roots.found.count;
    if (!representative_pick(&search->reach, &search->site_blocks, root_count, representative)) {
        return NULL;
    }
    const visit *visit =
        representative->node == NO_NODE ? NULL : &search->reach.visits.items[representative->node];
    const reach *better =
        visit && visit->kind == HOLDER_HELD
            ? competing_roots_try(&search->competing_roots, visit->source, &search->site_blocks)
            : NULL;
    struct representative again;
    if (better && representative_pick(better, &search->site_blocks, root_count, &again) &&
        again.node != NO_NODE) {
        *representative = again;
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
static bool has_grown_throughout(const reach *reach, const site_blocks *site_blocks,
                                 node_id representative, size_t pieces) {
    const node_id *at = reach->order.items, *end = at + reach->order.count;
    for (node_id head = head_of(reach, representative); *at != head; at++) {
    }
    births all = site_blocks->births, piece = NO_BIRTHS;
    do {
        if (site_blocks->by_node.items[*at]) {
            births_add(&piece, &reach->graph->nodes.items[*at]);
        }
    } while (++at < end && reach->visits.items[*at].parent != NO_NODE);
    return (piece.count > 1 || all.count == 1) && piece.count * pieces >= all.count &&
           piece.last - piece.first >= (all.last - all.first) / 4 * 3;
}

static bool hangs_from_unread_register(const search *search, node_id representative) {
    size_t threads = search->snapshot->roots.other_threads;
    return threads > 0 &&
           has_grown_throughout(&search->reach, &search->site_blocks, representative, threads + 1);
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
    const graph *graph = &search->snapshot->graph;
    for (node_id id = 0; site != NO_SITE && id < graph->nodes.count; id++) {
        const node *node = &graph->nodes.items[id];
        if (node->site == site && node->is_lost) {
            blocks_write_off(node->start);
        }
    }
}

/* `has_owner` tells whether some other block points to the start of what a stray leads to. */
static bool rests_on_stray(const standpoint *held, bool *has_owner) {
    const graph *graph = held->reach->graph;
    bool has_stray = false;
    for (node_id node = held->representative.node, parent; node != NO_NODE; node = parent) {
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
    return visit->kind == HOLDER_HELD ? &search->snapshot->roots.found.items[visit->source] : NULL;
}

/* Weak evidence does not outrank strong, so the site is heard again without stray pointers. Returns
 * NULL if it takes more of the older blocks to tell. */
static const holder *word_without_strays(search *search, const question *question, standpoint held,
                                         arena *arena) {
    bool has_owner = false, points_to_record = false;
    const holder *first = wording_of(&held, &points_to_record, arena);
    if (!first || !rests_on_stray(&held, &has_owner) || (points_to_record && !has_owner)) {
        return first;
    }
    if (!search->older->is_last) {
        return NULL;
    }
    if (!search->firm.shuns_strays) {
        search->firm.shuns_strays = true;
        bool is_whole = search->older->has_all && !search->snapshot->gap;
        search->has_firm = ranking_find_paths(&search->ranking, &search->firm) &&
                           reach_class_the_rest(&search->firm, is_whole);
        site_blocks_select(&search->site_blocks, question->stack, question->meter);
    }
    standpoint firm = {&search->firm, &search->memory, .representative.node = NO_NODE};
    if (search->has_firm) {
        representative_pick(firm.reach, &search->site_blocks, search->snapshot->roots.found.count,
                            &firm.representative);
    }
    if (firm.representative.node == NO_NODE) {
        held.is_weak = true;
        return wording_of(&held, NULL, arena);
    }
    firm.root = root_of(search, firm.reach, firm.representative.node);
    firm.is_weak = firm.root ? root_is_weak(firm.root) : !has_owner;
    firm.stray_root = firm.root || has_owner ? NULL : first->steps->text;
    bool is_no_better = firm.root ? firm.is_weak
                                  : has_grown_throughout(firm.reach, &search->site_blocks,
                                                         firm.representative.node, 2);
    /* What points to its start may be its own child, as it is in any ring. */
    is_no_better |=
        !firm.root &&
        (firm.reach->visits.items[firm.representative.node].kind == HOLDER_CYCLE ||
         search->snapshot->graph.nodes.items[head_of(firm.reach, firm.representative.node)]
             .is_owned);
    return is_no_better ? first : wording_of(&firm, NULL, arena);
}

static void pick_representative(search *search, question *question, arena *arena) {
    standpoint found = {.memory = &search->memory};
    found.reach = pick(search, &found.representative);
    if (!found.reach) {
        question->note = NO_MEMORY_FOR_SEARCH;
    } else if (found.representative.node != NO_NODE) {
        const roots *roots = &search->snapshot->roots;
        found.root = root_of(search, found.reach, found.representative.node);
        bool reaches_all = found.representative.peers == search->site_blocks.nodes.count;
        if (found.root && !search->older->is_last &&
            !root_is_unrivalled(roots, found.root, reaches_all)) {
            search->has_path = !root_is_weak(found.root);
            return;
        }
        if (found.root ? is_copy_of_unread_register(roots, found.root)
                       : hangs_from_unread_register(search, found.representative.node)) {
            found.root = &roots->unread;
            question->note = "the start of the path is inferred, since not all registers of other "
                             "threads can be read";
        }
        found.is_weak = found.root && (found.root == &roots->unread || root_is_weak(found.root));
        question->holder = found.root && found.root != &roots->unread
                               ? word_without_strays(search, question, found, arena)
                               : wording_of(&found, NULL, arena);
        if (search->is_last && !found.root) {
            write_off(search, found.reach->graph->nodes.items[found.representative.node].site);
        }
        question->note =
            question->holder || !search->older->is_last ? question->note : NO_MEMORY_FOR_SEARCH;
    } else if (search->site_blocks.nodes.count == 0 && !question->note) {
        question->note = question->meter->handles && !question->meter->has_older_handles
                             ? "the driver's handles are not addresses that could be followed"
                             : "a site's blocks were all freed before the search";
    }
}

static void answer(search *search, question *question, arena *arena) {
    site_blocks_select(&search->site_blocks, question->stack, question->meter);
    uint64_t ancestor =
        common_ancestor_of(&search->ancestors, &search->reach, &search->site_blocks);
    for (size_t i = 0; question->is_minor && ancestor && i < search->pick_count; i++) {
        if (search->precedents[i].ancestor == ancestor && search->precedents[i].holder) {
            question->holder = search->precedents[i].holder;
            return;
        }
    }
    if (search->pick_count < MOST_PICKS || !question->is_minor) {
        pick_representative(search, question, arena);
    }
    if (search->pick_count < MOST_PICKS) {
        search->precedents[search->pick_count++] = (struct precedent){ancestor, question->holder};
    }
}

/* Marks in `open` the blocks of the questions that are left. Returns whether there are any. */
static bool answer_all(search *search, question *questions, size_t count, bool *open,
                       arena *arena) {
    bool leaves_some = false;
    ancestors_release(&search->ancestors);
    search->pick_count = 0;
    bool has_paths = reach_class_the_rest(&search->reach, false) &&
                     ancestors_open(&search->ancestors, &search->reach);
    for (question *each = questions; each < questions + count; each++) {
        if (each->holder) {
            continue;
        }
        each->note = has_paths ? search->snapshot->gap : NO_MEMORY_FOR_SEARCH;
        search->has_path = false;
        if (has_paths) {
            answer(search, each, arena);
        }
        for (size_t i = 0; has_paths && !each->holder && i < search->site_blocks.nodes.count; i++) {
            open[search->site_blocks.nodes.items[i]] = true;
            leaves_some = true;
            search->has_major_left |= !each->is_minor;
            search->lacks_path |= !each->is_minor && !search->has_path;
        }
    }
    return leaves_some;
}

/* Returns why the nodes that have no path may be held all the same. */
static const char *find_losses(search *search, bool *suspects) {
    snapshot *snapshot = search->snapshot;
    for (node_id id = 0; id < snapshot->graph.nodes.count; id++) {
        const visit *visit = &search->reach.visits.items[id];
        suspects[id] = !visit->depth || visit->kind != HOLDER_HELD;
        snapshot->graph.nodes.items[id].is_lost = false;
    }
    const char *doubt = losses_confirm(snapshot, suspects, NULL, NULL);
    return doubt                  ? doubt
           : snapshot->is_blurred ? "other threads kept running, and may have moved its pointers"
           : search->older->has_all
               ? "it is held, by a pointer that is tagged or otherwise disguised"
               : "it is held, by way of more older blocks than are followed";
}

/* Returns whether more of the older blocks could answer more. */
static bool ask(search *search, question *questions, size_t count, bool *open, arena *arena) {
    if (!site_blocks_open(&search->site_blocks, &search->snapshot->graph) ||
        !ranking_find_paths(&search->ranking, &search->reach)) {
        search->snapshot->gap = NO_MEMORY_FOR_SEARCH;
        return false;
    }
    bool leaves_some = answer_all(search, questions, count, open, arena);
    if (leaves_some && search->older->is_last) {
        const char *why_not = find_losses(search, open);
        reach_forget_losses(&search->reach);
        answer_all(search, questions, count, open, arena);
        for (question *each = questions; each < questions + count; each++) {
            each->note = each->holder || each->note ? each->note : why_not;
        }
    }
    return leaves_some && !search->older->is_last;
}

void holders_search(question *questions, size_t count, bool is_last, arena *arena) {
    static search search; /* The loop's thread may have little stack. */
    snapshot *snapshot = snapshot_why_no_roots() ? NULL : snapshot_current();
    older_blocks older = {0};
    bool goes_on = snapshot && snapshot_find_roots(snapshot), needs_older = false;
    for (size_t i = 0; i < count; i++) {
        needs_older |= questions[i].meter->has_older_handles;
    }
    goes_on = goes_on && (!needs_older || older_blocks_add_all(&older, snapshot));
    while (goes_on) {
        memset(&search, 0, sizeof search);
        search.snapshot = snapshot;
        search.older = &older;
        search.is_last = is_last;
        search.ranking =
            (ranking){snapshot, &search.site_blocks, questions, .question_count = count};
        search.competing_roots = (competing_roots){.all = &search.reach, .roots = &snapshot->roots};
        LIST(bool) open = {0};
        memory_open(&search.memory); /* Without it there are only fewer names. */
        goes_on = LIST_MAKE(open, snapshot->graph.nodes.count) &&
                  ask(&search, questions, count, open.items, arena);
        memory_close(&search.memory);
        ancestors_release(&search.ancestors);
        reach_release(&search.firm);
        site_blocks_release(&search.site_blocks);
        competing_roots_release(&search.competing_roots);
        reach_release(&search.reach);
        goes_on =
            goes_on && older_blocks_add(&older, snapshot, search.has_major_left ? open.items : NULL,
                                        search.lacks_path);
        LIST_RELEASE(open);
    }
    for (question *each = questions; each < questions + count; each++) {
        if (!each->holder && !each->note) {
            each->note = snapshot ? snapshot->gap : snapshot_why_no_roots();
        }
    }
}
