#include "explain/holders/wording.h"

#include "base/hash.h"
#include "explain/holders/classes.h"
#include "explain/holders/folding.h"
#include "explain/holders/hints.h"
#include "explain/holders/names.h"
#include "explain/python_objects.h"
#include "stacks/python_frames.h"
#include "stacks/room.h"

#include <inttypes.h>
#include <string.h>

/* No balanced tree is as deep as the first. What a smart pointer leads to is no standard one. */
enum { LONG_CHAIN = 64, SHORT_CHAIN = 8 };

/* A ring, then what hangs off it, and one step for the root or the way back. */
enum { MOST_STEPS = 2 * MOST_FOLDS + 1 };

#define ARROW " -> "

/* So many blocks of a step are asked for their class, and so many classes are named. */
enum { BLOCKS_ASKED = 32, CLASSES_NAMED = 4, LONGEST_CLASS = 80 };

typedef LIST(node_id) path;

typedef struct draft {
    const standpoint *found;
    const reach *reach;
    arena *arena;
    holder *holder;
    uint32_t unseen_links;
    holder_step *steps;
    size_t step_count;
    text whole, key;
    uint64_t longest_chain;
    bool points_to_record, lacks_memory;
} draft;

static const node *node_at(const draft *draft, node_id id) {
    return &draft->reach->graph->nodes.items[id];
}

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

static void add_classes(const draft *draft, text *out, const node_id *blocks, size_t count) {
    text all = {0};
    for (size_t i = 0, named = 0; i < count && i < BLOCKS_ASKED && named < CLASSES_NAMED; i++) {
        text one = {0}, quoted = {0};
        if (classes_add_of_block(&one, draft->found->memory, node_at(draft, blocks[i]))) {
            text_limit(&one, LONGEST_CLASS);
            text_format(&quoted, "`%s`", text_string(&one));
        }
        if (!strstr(text_string(&all), text_string(&quoted))) {
            text_format(&all, "%s%s", named++ ? ", " : "", text_string(&quoted));
        }
        text_release(&one);
        text_release(&quoted);
    }
    if (all.length > 0) {
        text_format(out, ", of class %s", text_string(&all));
    }
    text_release(&all);
}

/* `peers` is how many more there are like the last block, if that is worth saying. */
static void add_fold(draft *draft, const char *joint, const fold *fold, const node_id *blocks,
                     size_t block_count, uint64_t peers) {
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
    add_classes(draft, &words, blocks, block_count);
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

/* The last `length` blocks on the way to `end`. */
static path path_to(draft *draft, node_id end, size_t length) {
    path path = {0};
    draft->lacks_memory |= !LIST_MAKE(path, length);
    for (size_t i = path.count; i > 0; i--, end = draft->reach->visits.items[end].parent) {
        path.items[i - 1] = end;
    }
    return path;
}

static void add_path(draft *draft, const char *joint, const node_id *blocks, size_t count,
                     uint64_t peers) {
    folded folded = {0};
    draft->lacks_memory |= !fold_path(draft->reach->graph, blocks, count, draft->arena, &folded);
    lengthen_chain(&folded, draft->unseen_links);
    text_add(&draft->whole, joint);
    text_add(&draft->whole, strcmp(joint, ARROW) != 0 && folded.folds[0].count == 1 ? "a " : "");
    bool is_fixture = draft->holder->kind == HOLDER_HELD;
    for (size_t i = 0; i < folded.count; i++) {
        const fold *fold = &folded.folds[i];
        bool is_last = i + 1 == folded.count;
        add_fold(draft, i == 0 ? "" : ARROW, fold, blocks + fold->first,
                 (is_last ? count : fold[1].first) - fold->first, is_last ? peers : 0);
        is_fixture &= !is_last && !fold->is_any_from_loop;
        if (is_fixture && fold->makers[0]) {
            text_add(&draft->key, ARROW);
            names_add_frame(&draft->key, fold->makers[0], true);
        }
    }
}

static void add_allocation_stacks(draft *draft, path path, size_t most) {
    const stack **allocation_stacks = draft->holder->allocation_stacks;
    for (size_t i = 0, count = 0; i < path.count && count < most; i++) {
        stack_id id = node_at(draft, path.items[i])->stack;
        size_t place = 0;
        while (id && place < count && allocation_stacks[place] != plain_stack(id)) {
            place++;
        }
        if (id && place == count) {
            allocation_stacks[count++] = plain_stack(id);
        }
    }
}

/* One slot of an array is as good as another. */
static void add_without_indexes(text *out, const char *words) {
    for (const char *at = words; *at; at += 1 + (*at == '[' ? strspn(at + 1, "0123456789") : 0)) {
        text_add_bytes(out, at, 1);
    }
}

static void add_root(draft *draft, const char *expression, const char *container,
                     holder_step step) {
    text words = {0}, written = {0};
    text_format(&written, "`%s`", expression ? expression : "");
    names_add_root(&words, draft->found->root, expression ? text_string(&written) : NULL, &step,
                   draft->arena);
    add_without_indexes(&draft->key, text_string(&words));
    if (container) {
        written.length = 0;
        classes_add_readable(&written, container);
        text_limit(&written, LONGEST_CLASS);
        text_format(&words, ", a `std::%s`", text_string(&written));
    }
    add_step(draft, draft->found->is_weak ? "perhaps held by " : "held by ", step, &words);
    text_release(&written);
}

/* The steps have every block, which the text leaves to the variable's fields where it can. */
static void add_steps_and_text(draft *draft, path path, variable variable, const members *members) {
    holder_step scratch[MOST_STEPS];
    struct draft for_steps = *draft, for_text = *draft;
    for_steps.key = (text){0};
    add_root(&for_steps, variable.name, NULL, (holder_step){.symbol = variable.name});
    add_path(&for_steps, ARROW, path.items, path.count, draft->found->representative.peers);
    text_release(&for_steps.whole);
    text_release(&for_steps.key);
    for_text.steps = scratch;
    add_root(&for_text, draft->holder->expression, members->container, (holder_step){0});
    add_path(&for_text, ARROW, path.items + members->passed, path.count - members->passed,
             draft->found->representative.peers);
    *draft = for_text;
    draft->steps = for_steps.steps;
    draft->step_count = for_steps.step_count;
    draft->lacks_memory |= for_steps.lacks_memory;
}

/* Where fields do not lead all the way, the first of the loop's blocks has to tell containers
 * apart. */
static uint64_t identity_of(const draft *draft, path path, variable variable, size_t passed) {
    const root *root = draft->found->root;
    size_t first = passed;
    while (first + 1 < path.count && !node_at(draft, path.items[first])->is_from_loop) {
        first++;
    }
    if (!variable.typed.type || !draft->holder->expression || first > passed) {
        return node_at(draft, path.items[first])->start;
    }
    uint64_t identity = root->file ? root->file->base + root->offset - variable.typed.offset
                                   : hash_add_string(0, root->function ? root->function : "");
    return hash_add_string(identity, draft->holder->expression);
}

static uint64_t references_to(const draft *draft, node_id id, text *class) {
    return python_objects_add_class(class, draft->found->memory, node_span(node_at(draft, id)));
}

/* Python's variables lie in its own structures and mappings, and in the C stack beneath them. */
static bool starts_in_interpreter(const draft *draft, path path, const module *owner) {
    const root *root = draft->found->root;
    text class = {0};
    bool does = (owner && python_is_interpreter(owner->path)) ||
                (!root->file && !root->variable && references_to(draft, *path.items, &class));
    text_release(&class);
    return does;
}

static void word_held(draft *draft, path path) {
    const root *root = draft->found->root;
    variable variable = names_variable(root, draft->arena);
    members members = {0};
    if (variable.name && root->pointer.target == *path.items) {
        members_along(&members, variable.typed, root->into, draft->reach->graph,
                      draft->found->memory, path.items, path.count);
    }
    if (variable.name) {
        text expression = {0};
        text_format(&expression, "%s%s", variable.name, text_string(&members.suffix));
        draft->holder->expression = keep(draft, &expression);
    }
    uintptr_t code = root->file ? root->file->code : root->code;
    const module *owner = code ? names_locate(code).module : NULL;
    draft->holder->root = variable.name;
    draft->holder->is_global =
        root->file && draft->holder->expression && !strchr(draft->holder->expression, '[');
    draft->holder->module = owner ? owner->path : NULL;
    text_release(&members.suffix);
    add_steps_and_text(draft, path, variable, &members);
    text_add(&draft->whole, draft->found->is_weak
                                ? "; that is weak evidence, and the real holder may be another"
                                : "");
    add_allocation_stacks(draft, path, 1);
    draft->holder->identity = identity_of(draft, path, variable, members.passed);
    draft->points_to_record = members.points_to_record;
    draft->holder->is_interpreters = starts_in_interpreter(draft, path, owner);
    /* A long way in may also lead to a single container. */
    const char *container = members.container;
    bool is_pointer = container && !strncmp(container + strcspn(container, "_<"), "_ptr<", 5);
    draft->holder->is_chain = draft->longest_chain >= (is_pointer ? SHORT_CHAIN : LONG_CHAIN) &&
                              draft->found->representative.peers > 1 && (!container || is_pointer);
}

static void word_cycle(draft *draft, path whole, node_id closer) {
    path ring = path_to(draft, closer, draft->reach->visits.items[closer].depth);
    draft->unseen_links = 0; /* The way round a ring is whole as it is. */
    add_path(draft, "lost in a cycle: ", ring.items, ring.count, 0);
    add_allocation_stacks(draft, ring, MOST_ALLOCATION_STACKS);
    text words = {0};
    text_add(&words, ring.count == 1 ? "itself" : "back to the first");
    add_step(draft, ARROW, (holder_step){0}, &words);
    /* Both paths start at the same head, and the block's leaves the ring where they part. */
    size_t shared = 0;
    while (shared < ring.count && shared < whole.count &&
           ring.items[shared] == whole.items[shared]) {
        shared++;
    }
    if (shared < whole.count) {
        add_path(draft, "; the cycle holds ", whole.items + shared, whole.count - shared, 0);
    }
    LIST_RELEASE(ring);
}

/* A ring of Python's objects looks lost too, since each is pointed to on the inside. */
static bool has_spare_reference(const draft *draft, node_id head, text *class) {
    const graph *graph = draft->reach->graph;
    uint64_t left = references_to(draft, head, class);
    for (size_t i = 0; left > 0 && i < graph->edges.count; i++) {
        left -= graph->edges.items[i].target == head;
    }
    return left > 0;
}

static void word_loss(draft *draft, path path) {
    const char *stray_root = draft->found->stray_root;
    text class = {0}, words = {0};
    draft->holder->is_object = !stray_root && has_spare_reference(draft, *path.items, &class);
    if (draft->holder->is_object) {
        text_format(&words,
                    "an object of type `%s` has a reference count that nothing accounts for",
                    text_string(&class));
        add_step(draft, "lost: ", (holder_step){0}, &words);
    } else {
        add_path(draft,
                 stray_root ? "probably lost: nothing points to the start of "
                            : "lost: nothing points to ",
                 path.items, path.count, 0);
    }
    text_release(&class);
    if (stray_root) {
        text_format(&draft->whole, "; only %s points into it, which is weak evidence of a holder",
                    stray_root);
    }
    add_allocation_stacks(draft, path, 1);
}

/* Nobody drops a shared_ptr without its count going down, unless the object holds one itself. */
static bool owns_itself(const draft *draft, node_id head) {
    return !graph_has_only_strays(draft->reach->graph, head, head) &&
           classes_is_shared(draft->found->memory, node_at(draft, head));
}

static void word(void *context) {
    draft *draft = context;
    holder *holder = draft->holder;
    const visit *visit = &draft->reach->visits.items[draft->found->representative.node];
    path path = path_to(draft, draft->found->representative.node, visit->depth);
    if (draft->lacks_memory) {
        return;
    }
    holder->is_weak = draft->found->is_weak;
    holder->kind = draft->found->root                                              ? HOLDER_HELD
                   : visit->kind == HOLDER_LOST && owns_itself(draft, *path.items) ? HOLDER_CYCLE
                                                                                   : visit->kind;
    text_format(&draft->key, "%s%s", holder_kind_name(holder->kind),
                draft->found->root ? " by " : "");
    if (draft->found->root) {
        word_held(draft, path);
    } else if (holder->kind == HOLDER_CYCLE) {
        word_cycle(draft, path, visit->kind == HOLDER_CYCLE ? visit->source : *path.items);
    } else {
        word_loss(draft, path);
    }
    holder->has_descriptors =
        classes_is_stream(draft->found->memory, node_at(draft, draft->found->representative.node));
    holder->steps = draft->steps;
    holder->step_count = draft->step_count;
    holder->text = keep(draft, &draft->whole);
    holder->key = keep(draft, &draft->key);
    holder->hint =
        hint_for(holder, draft->found->root, node_at(draft, *path.items)->is_mapping, draft->arena);
    LIST_RELEASE(path);
}

const holder *wording_of(const standpoint *standpoint, bool *points_to_record, arena *arena) {
    draft draft = {standpoint,
                   standpoint->reach,
                   arena,
                   arena_take(arena, sizeof(holder)),
                   standpoint->representative.unseen_links,
                   .steps = arena_take(arena, MOST_STEPS * sizeof(holder_step))};
    if (!draft.holder || !draft.steps) {
        return NULL;
    }
    call_with_room(word, &draft);
    if (points_to_record) {
        *points_to_record = draft.points_to_record;
    }
    return draft.lacks_memory || !draft.holder->text ? NULL : draft.holder;
}
