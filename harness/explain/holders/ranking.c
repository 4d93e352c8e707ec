#include "explain/holders/ranking.h"

#include "explain/holders/locals.h"
#include "explain/holders/names.h"
#include "stacks/python_frames.h"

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

static rank rank_of(const root *root) {
    if (root->file) {
        return root->file->is_system ? LIBRARY_GLOBAL : USERS_GLOBAL;
    }
    return root->variable ? NAMED_LOCAL : root->kind == ROOT_MAPPING ? MAPPED : UNNAMED;
}

bool root_is_weak(const root *root) {
    const module *module = root->file ? names_locate(root->file->code).module : NULL;
    if (module && python_is_interpreter(module->path)) {
        return true;
    }
    return !root->variable && (root->kind == ROOT_STACK || root->kind == ROOT_REGISTER);
}

bool root_is_unrivalled(const roots *roots, const root *root, bool reaches_all) {
    bool has_users_code = false;
    for (size_t i = 0; i < roots->files.count; i++) {
        has_users_code |= !roots->files.items[i].is_system;
    }
    return has_users_code
               ? rank_of(root) == USERS_GLOBAL && root->pointer.is_to_start && reaches_all
               : rank_of(root) == LIBRARY_GLOBAL && !root_is_weak(root);
}

/* `next` is the first question that may still have a block without a path. */
static bool all_are_reached(const ranking *ranking, const reach *reach, size_t *next) {
    site_blocks *site_blocks = ranking->site_blocks;
    for (; *next < ranking->question_count; ++*next) {
        const question *question = &ranking->questions[*next];
        site_blocks_select(site_blocks, question->stack, question->meter);
        for (size_t i = 0; !question->holder && i < site_blocks->nodes.count; i++) {
            if (!reach->visits.items[site_blocks->nodes.items[i]].depth) {
                return false;
            }
        }
    }
    return true;
}

/* Where mappings are what leaks, those from the loop are suspects and not pools. */
static bool add_mapped_roots(ranking *ranking) {
    bool suspects_mappings = false;
    for (size_t i = 0; i < ranking->question_count; i++) {
        suspects_mappings |= ranking->questions[i].meter == &mmap_meter;
    }
    const graph *graph = &ranking->snapshot->graph;
    for (node_id id = 0; id < graph->nodes.count; id++) {
        const node *node = &graph->nodes.items[id];
        if (node->is_mapping && !(suspects_mappings && node->is_from_loop) &&
            !LIST_ADD(ranking->snapshot->roots.found,
                      (root){ROOT_MAPPING, .pointer = {id, .is_to_start = true}})) {
            return false;
        }
    }
    return true;
}

static bool add_roots_of_rank(ranking *ranking, rank rank) {
    if (rank == NAMED_LOCAL && !ranking->has_named_locals) {
        ranking->has_named_locals = true;
        locals_name(ranking->snapshot);
    } else if (rank == MAPPED && !ranking->has_mapped_roots) {
        ranking->has_mapped_roots = true;
        return add_mapped_roots(ranking);
    }
    return true;
}

bool ranking_find_paths(ranking *ranking, reach *reach) {
    const snapshot *snapshot = ranking->snapshot;
    const roots *roots = &snapshot->roots;
    size_t next_question = 0;
    if (!reach_open(reach, &snapshot->graph)) {
        return false;
    }
    for (const struct round *round = ROUNDS; round < ROUNDS + sizeof ROUNDS / sizeof *ROUNDS;
         round++) {
        if (!add_roots_of_rank(ranking, round->rank)) {
            return false;
        }
        reach_begin_round(reach, round->follows_interior);
        for (uint32_t i = 0; i < roots->found.count; i++) {
            const root *root = &roots->found.items[i];
            if (rank_of(root) == round->rank && reach_follows(reach, root->pointer)) {
                reach_add_root(reach, root->pointer.target, i);
            }
        }
        reach_spread(reach);
        if (all_are_reached(ranking, reach, &next_question)) {
            return true;
        }
    }
    return true;
}
