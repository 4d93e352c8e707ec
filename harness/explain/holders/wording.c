#include "explain/holders/wording.h"

#include "explain/holders/folding.h"
#include "explain/holders/names.h"
#include "stacks/room.h"

#include <inttypes.h>
#include <string.h>

/* No balanced tree is this deep. */
enum { LONG_CHAIN = 64 };

/* A ring, then what hangs off it, and one step for the root or the way back. */
enum { MOST_STEPS = 2 * MOST_FOLDS + 1 };

#define ARROW " -> "

#define LOST_HINT "free it, or release its reference, on every path that drops the pointer"
#define CYCLE_HINT "make one of these references weak, or clear it before the rest is dropped"
#define CHAIN_HINT                                                                                 \
    "each block keeps the next alive. Unlink what is done with; if this is an autograd graph, "    \
    "detach the value that is carried from one iteration to the next"
#define CONTAINER_HINT "remove entries that are done with, or put a bound on the container"

typedef struct draft {
    const reach *reach;
    arena *arena;
    uint32_t unseen_links;
    holder_step *steps;
    size_t step_count;
    text whole;
    uint64_t longest_chain;
    bool lacks_memory;
} draft;

static const char *keep(draft *draft, text *words) {
    const char *kept = arena_copy(draft->arena, text_string(words), words->length);
    draft->lacks_memory |= !kept || words->cut_short;
    text_release(words);
    return kept;
}

static void add_step(draft *draft, const char *joint, holder_step step, text *words) {
    text_add(&draft->whole, joint);
    text_add(&draft->whole, text_string(words));
    step.text = keep(draft, words);
    draft->steps[draft->step_count++] = step;
}

static void add_count(text *out, uint64_t count) {
    if (count >= 1000) {
        add_count(out, count / 1000);
    }
    text_format(out, count >= 1000 ? ",%03" PRIu64 : "%" PRIu64, count % 1000);
}

static void add_makers(text *out, const fold *fold) {
    if (!fold->makers[0]) {
        text_add(out, fold->is_all_from_loop   ? "the loop (site unknown)"
                      : fold->is_any_from_loop ? "unknown sites"
                                               : "before the loop (site unknown)");
    }
    for (size_t i = 0; i < MAKERS_NAMED && fold->makers[i]; i++) {
        bool is_last = !fold->has_more_makers && (i + 1 == MAKERS_NAMED || !fold->makers[i + 1]);
        text_add(out, i == 0 ? "" : is_last ? " and " : ", ");
        names_add_frame(out, fold->makers[i], true);
    }
    text_add(out, fold->has_more_makers ? " and elsewhere" : "");
}

/* `peers` is how many more there are like the last block, if that is worth saying. */
static void add_fold(draft *draft, const char *joint, const fold *fold, uint64_t peers) {
    holder_step step = {.count = fold->count == 1 && peers > 1 ? peers : fold->count};
    text words = {0};
    if (step.count > 1) {
        text_add(&words, fold->count > 1 ? "a chain of " : "at least ");
        add_count(&words, step.count);
        text_add(&words, " ");
    }
    text_format(&words, "%s%s from ", fold->is_all_mappings ? "mapping" : "block",
                step.count > 1 ? "s" : "");
    add_makers(&words, fold);
    if (fold->count > 1 && peers > 2 * fold->count) {
        text_add(&words, ", among at least ");
        add_count(&words, peers);
    }
    if (fold->makers[0]) {
        step.function = fold->makers[0]->function;
        step.file = fold->makers[0]->file;
        step.line = fold->makers[0]->line;
    }
    draft->longest_chain = fold->count > draft->longest_chain ? fold->count : draft->longest_chain;
    add_step(draft, joint, step, &words);
}

static void lengthen_chain(folded *folded, uint32_t links) {
    fold *longest = NULL;
    for (fold *each = folded->folds; each < folded->folds + folded->count; each++) {
        longest =
            each->is_any_from_loop && each->count > (longest ? longest->count : 1) ? each : longest;
    }
    if (longest) {
        longest->count += links;
    }
}

/* Adds the last `length` blocks of the path to `end`. */
static void add_path(draft *draft, const char *joint, node_id end, size_t length, uint64_t peers) {
    LIST(node_id) path = {0};
    folded folded = {0};
    draft->lacks_memory |= !LIST_MAKE(path, length);
    for (size_t i = path.count; i > 0; i--, end = draft->reach->visits.items[end].parent) {
        path.items[i - 1] = end;
    }
    draft->lacks_memory |=
        !fold_path(draft->reach->graph, path.items, path.count, draft->arena, &folded);
    lengthen_chain(&folded, draft->unseen_links);
    text_add(&draft->whole, joint);
    text_add(&draft->whole, strcmp(joint, ARROW) != 0 && folded.folds[0].count == 1 ? "a " : "");
    for (size_t i = 0; i < folded.count; i++) {
        add_fold(draft, i == 0 ? "" : ARROW, &folded.folds[i], i + 1 == folded.count ? peers : 0);
    }
    LIST_RELEASE(path);
}

static const char *word_held(draft *draft, const root *root, elected elected) {
    holder_step step = {0};
    text words = {0};
    names_add_root(&words, root, &step, draft->arena);
    add_step(draft, "held by ", step, &words);
    add_path(draft, ARROW, elected.node, draft->reach->visits.items[elected.node].depth,
             elected.peers);
    /* A long way in may also lead to a single container. */
    bool grows_as_chain = draft->longest_chain >= LONG_CHAIN && elected.peers > 1;
    return grows_as_chain ? CHAIN_HINT : CONTAINER_HINT;
}

static const char *word_cycle(draft *draft, node_id node) {
    const visit *visits = draft->reach->visits.items;
    node_id closer = visits[node].source;
    draft->unseen_links = 0; /* The way round a ring is whole as it is. */
    add_path(draft, "lost in a cycle: ", closer, visits[closer].depth, 0);
    text words = {0};
    text_add(&words, visits[closer].depth == 1 ? "itself" : "back to the first");
    add_step(draft, ARROW, (holder_step){0}, &words);
    /* Both paths start at the same head, and the block's leaves the ring where they part. */
    node_id fork = node;
    while (fork != closer) {
        node_id *deeper = visits[fork].depth > visits[closer].depth ? &fork : &closer;
        *deeper = visits[*deeper].parent;
    }
    if (fork != node) {
        add_path(draft, "; the cycle holds ", node, visits[node].depth - visits[fork].depth, 0);
    }
    return CYCLE_HINT;
}

static const holder *word(const reach *reach, const root *root, elected elected, arena *arena) {
    holder *holder = arena_take(arena, sizeof *holder);
    draft draft = {reach, arena, elected.unseen_links,
                   .steps = arena_take(arena, MOST_STEPS * sizeof(holder_step))};
    if (!holder || !draft.steps) {
        return NULL;
    }
    const visit *visit = &reach->visits.items[elected.node];
    holder->kind = root ? HOLDER_HELD : visit->kind;
    if (root) {
        holder->hint = word_held(&draft, root, elected);
    } else if (visit->kind == HOLDER_CYCLE) {
        holder->hint = word_cycle(&draft, elected.node);
    } else {
        add_path(&draft, "lost: nothing points to ", elected.node, visit->depth, 0);
        holder->hint = LOST_HINT;
    }
    holder->steps = draft.steps;
    holder->step_count = draft.step_count;
    holder->text = keep(&draft, &draft.whole);
    return draft.lacks_memory ? NULL : holder;
}

typedef struct errand {
    const reach *reach;
    const root *root;
    elected elected;
    arena *arena;
    const holder *holder;
} errand;

static void run_errand(void *context) {
    errand *errand = context;
    errand->holder = word(errand->reach, errand->root, errand->elected, errand->arena);
}

const holder *wording_of(const reach *reach, const root *root, elected elected, arena *arena) {
    errand errand = {reach, root, elected, arena, NULL};
    call_with_room(run_errand, &errand);
    return errand.holder;
}
