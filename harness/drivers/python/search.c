/* Searches Python's objects for the package. Each search is one call with Python held still, so no
 * thread of the program, no signal handler and no child ever sees one under way. */
#include "drivers/python/binding.h"
#include "drivers/python/blocks.h"
#include "drivers/python/callbacks.h"
#include "drivers/python/objects.h"
#include "drivers/python/owners.h"
#include "drivers/python/records.h"
#include "drivers/python/sites.h"
#include "explain/holders/snapshot.h"

#include <stdlib.h>

enum { OWNERS_TRIED = 8, LONGEST_RING = 512 };

/* An owner points to a reserve's start, or as far past it as an alignment or a header takes. */
enum { NEAR_THE_START = 4096 };

typedef struct search {
    const python_question *question;
    tree tree;
    weights weights;
    handles paths;     /* records, by their last object */
    handles referrers; /* one for each unreached object that has any */
    const void *referrer;
    bool has_unreached_owner;
} search;

static void *path_to(search *search, object_id last) {
    void **known = handles_find(&search->paths, last);
    if (!known && (known = handles_add(&search->paths, last))) {
        *known = record_of_path(&search->tree, last, search->question->fixtures);
    }
    return known && *known ? py.build("O", *known) : NULL;
}

static void release_path(uint64_t last, void *record, void *context) {
    (void)last;
    (void)context;
    py.release(*(void **)record);
}

static int note_referrer(const void *referent, void *context) {
    search *search = context;
    bool is_new = !address_set_has(&search->tree.seen, (uintptr_t)referent) &&
                  !handles_find(&search->referrers, (uintptr_t)referent);
    const void **added = is_new ? handles_add(&search->referrers, (uintptr_t)referent) : NULL;
    if (added) {
        *added = search->referrer;
    }
    return 0;
}

static const void *referrer_of(const search *search, const void *object) {
    const void **found = handles_find(&search->referrers, (uintptr_t)object);
    return found ? *found : NULL;
}

/* Garbage is kept by other garbage, so climbing from it must come round again. Each member is
 * followed by the one that refers to it. */
static void *ring_above(search *search, const void *object) {
    const tree *tree = &search->tree;
    for (size_t i = search->referrer ? tree->objects.count : tree->reached; i < tree->objects.count;
         i++) {
        each_referent(search->referrer = tree->objects.items[i], note_referrer, search);
    }
    for (size_t climbed = 0; object && climbed < search->referrers.count; climbed++) {
        object = referrer_of(search, object);
    }
    void *ring = py.new_list(0);
    const void *member = object;
    for (size_t count = 0; member && count < LONGEST_RING && (member != object || !count);
         count++) {
        ring = records_add(ring, record_of(tree, referrer_of(search, member), member));
        member = referrer_of(search, member);
    }
    return ring;
}

static int by_birth(const void *a, const void *b, void *objects) {
    uint64_t x = birth_of(((const void **)objects)[((const owned_bytes *)a)->owner]);
    uint64_t y = birth_of(((const void **)objects)[((const owned_bytes *)b)->owner]);
    return (x > y) - (x < y);
}

/* From the middle, where neither start-up nor the last iteration is. */
static void *describe_unreached(search *search, owned_bytes *owned, size_t count) {
    const void **objects = search->tree.objects.items;
    qsort_r(owned, count, sizeof *owned, by_birth, objects);
    void *owners = py.new_list(0);
    for (size_t i = count / 2; i < count && i < count / 2 + OWNERS_TRIED; i++) {
        owners = records_add(owners, record_of(&search->tree, NULL, objects[owned[i].owner]));
    }
    search->has_unreached_owner = true;
    return py.build("(NN)", owners,
                    search->question->has_garbage
                        ? ring_above(search, objects[owned[count / 2].owner])
                        : py.new_list(0));
}

static void *answer_for(search *search, owned_bytes *owned, size_t count) {
    size_t held_count = 0;
    int64_t held = 0, unreached = 0;
    for (size_t i = 0; i < count; i++) {
        bool has_path = owned[i].owner < search->tree.reached;
        *(has_path ? &held : &unreached) += owned[i].bytes;
        held_count += has_path;
    }
    if (held < unreached) {
        return py.build("(nLON)", owned->site, unreached, py.none,
                        describe_unreached(search, owned + held_count, count - held_count));
    }
    heaviest end = owners_heaviest(&search->tree, &search->weights, owned, held_count,
                                   search->question->iterations);
    return end.last == NO_OBJECT
               ? NULL
               : py.build("(nL(NLL)O)", owned->site, held, path_to(search, end.last),
                          end.below_first, end.below_last, py.none);
}

static bool leaves_much(const finding *heap, const owned_list *owned) {
    const owned_bytes *next = owned->items, *end = next + owned->count;
    for (size_t site = 0; heap && site < heap->site_count; site++) {
        int64_t left = tally_read(&heap->sites[site].stack->counted).size / 2;
        for (; next < end && next->site == site; next++) {
            left -= next->bytes;
        }
        if (left > 0) {
            return true;
        }
    }
    return false;
}

static void *answer_sites(search *search, const finding *heap) {
    tree *tree = &search->tree;
    owned_list owned = {0};
    bool is_shared_out = owners_find(tree, heap, &owned);
    if (is_shared_out && !tree->only_roots && leaves_much(heap, &owned)) {
        owned.count = 0;
        is_shared_out = tree_add_unreached(tree) && owners_find(tree, heap, &owned);
    }
    void *answers = is_shared_out ? py.new_list(0) : NULL;
    for (size_t first = 0, end = 0; answers && first < owned.count; first = end) {
        while (end < owned.count && owned.items[end].site == owned.items[first].site) {
            end++;
        }
        answers = records_add(answers, answer_for(search, owned.items + first, end - first));
    }
    LIST_RELEASE(owned);
    return answers;
}

/* The address of each, and its path if it has a growing graph. */
static void *answer_notes(search *search) {
    const tree *tree = &search->tree;
    void *reached = py.new_list(0);
    for (const python_note *each = tree->notes; each < tree->notes + tree->note_count; each++) {
        object_id id = tree_notes_on(tree, (const void *)each->object)->id;
        if (id > 0 && id <= tree->reached) {
            void *path = each->kind == NOTE_GRAPH && each->value ? path_to(search, id - 1)
                                                                 : py.build("O", py.none);
            reached = records_add(reached, py.build("(kIN)", each->object, id, path));
        }
    }
    return reached;
}

static object_id owner_of_reserve(tree *tree, span start) {
    object_id found = NO_OBJECT;
    for (const python_note *each = tree->notes; each < tree->notes + tree->note_count; each++) {
        object_id id = tree_notes_on(tree, (const void *)each->object)->id - 1;
        found =
            each->kind == NOTE_POINTER && span_holds(start, each->value) && id < found ? id : found;
    }
    for (size_t i = 0; i < tree->owners.count && tree->owners.items[i] < found; i++) {
        const void *object = tree->objects.items[tree->owners.items[i]];
        span fields = tree_fields_of(tree, object, &(bool){0});
        bool points = span_holds(start, (uintptr_t)object);
        for (uintptr_t at = fields.start; at < fields.end; at += sizeof at) {
            points |= span_holds(start, *(const uintptr_t *)at);
        }
        found = points ? tree->owners.items[i] : found;
    }
    return found < tree->reached ? found : NO_OBJECT;
}

static void *answer_reserves(search *search) {
    void *paths = py.new_list(0);
    for (const span *each = search->tree.reserves; each < search->tree.reserves_end; each++) {
        object_id owner = owner_of_reserve(&search->tree, *each);
        paths = records_add(paths,
                            owner == NO_OBJECT ? py.build("O", py.none) : path_to(search, owner));
    }
    return paths;
}

/* Their addresses, or those of them that are tensors. */
static void *list_unreached(const search *search, bool as_tensors) {
    const tree *tree = &search->tree;
    void *list = py.new_list(0);
    for (size_t i = tree->reached; search->has_unreached_owner && i < tree->objects.count; i++) {
        const void *object = tree->objects.items[i];
        if (!as_tensors ||
            (birth_of(object) && base_named(type_of_object(object), "torch", "Tensor"))) {
            list = records_add(list, py.build(as_tensors ? "O" : "k", object));
        }
    }
    return list;
}

static bool grow_tree(tree *tree, const python_question *question) {
    tree->graph = &snapshot_current()->graph;
    tree->only_roots = sought_roots();
    tree->notes = question->notes;
    tree->note_count = question->note_count;
    tree_add_reachable(tree, question->fixtures);
    return !tree->has_failed;
}

static void *or_out_of_memory(void *result, python_hold hold) {
    python_let_go(hold);
    return result ? result : py.raise_no_memory();
}

void *leakloop_python_search(const leakloop_run *run, const python_question *question) {
    static search search; /* The program's thread may have little stack. */
    LIST(span) reserves = {0};
    python_hold hold = python_hold_still();
    search = (struct search){question, .paths.record_size = sizeof(void *),
                             .referrers.record_size = sizeof(void *)};
    for (const uintptr_t *each = question->reserves;
         each < question->reserves + question->reserve_count; each++) {
        search.tree.has_failed |= !LIST_ADD(reserves, (span){*each, *each + NEAR_THE_START});
    }
    search.tree.reserves = reserves.items;
    search.tree.reserves_end = reserves.count ? reserves.items + reserves.count : NULL;
    void *sites =
        grow_tree(&search.tree, question) ? answer_sites(&search, heap_finding(run)) : NULL;
    void *result = sites
                       ? py.build("(NNNNN)", sites, answer_notes(&search), answer_reserves(&search),
                                  list_unreached(&search, false), list_unreached(&search, true))
                       : NULL;
    handles_each(&search.paths, release_path, NULL);
    handles_release(&search.paths);
    handles_release(&search.referrers);
    weights_release(&search.weights);
    tree_release(&search.tree);
    LIST_RELEASE(reserves);
    return or_out_of_memory(result, hold);
}

void *leakloop_python_arrays(const python_question *question, const char *class_name) {
    static tree tree;
    python_hold hold = python_hold_still();
    tree = (struct tree){0};
    bool is_grown = grow_tree(&tree, question) && (tree.only_roots || tree_add_unreached(&tree));
    void *arrays = is_grown ? py.new_list(0) : NULL;
    const void *type = NULL;
    bool is_array = false;
    for (size_t i = 0; arrays && i < tree.objects.count; i++) {
        if (type != type_of_object(tree.objects.items[i])) {
            is_array = base_named(type = type_of_object(tree.objects.items[i]), NULL, class_name);
        }
        arrays = is_array ? records_add(arrays, py.build("O", tree.objects.items[i])) : arrays;
    }
    tree_release(&tree);
    return or_out_of_memory(arrays, hold);
}
