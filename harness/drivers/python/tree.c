#include "drivers/python/tree.h"

#include "drivers/python/blocks.h"
#include "drivers/python/objects.h"
#include "drivers/python/tracked.h"
#include "hooks/heap/origins.h"

#include <string.h>

typedef struct type_facts {
    const void *type;
    traverser traverser;
    size_t size; /* 0 if its objects have no storage but their own block */
    bool is_container, is_sequence, is_method, is_runners, is_searchs, is_definition, has_notes;
} type_facts;

/* Its objects keep the tensors that it asks about, and a watch's hooks lead to them. */
#define SEARCH_PACKAGE "leakloop._holders."

enum { RECENT_TYPES = 1024, LOOK_AHEAD = 8 };

static const type_facts *recent_types[RECENT_TYPES];

static type_facts *learn(tree *tree, const void *type) {
    static type_facts of_failure;
    type_facts *facts = handles_find(&tree->types, (uintptr_t)type);
    if (facts || !(facts = handles_add(&tree->types, (uintptr_t)type))) {
        tree->has_failed |= !facts;
        return facts ? facts : &of_failure;
    }
    bool is_plain = py.is_subtype(type, py.string_type) || py.is_subtype(type, py.int_type) ||
                    py.is_subtype(type, py.bytes_type) || py.is_subtype(type, py.float_type);
    bool is_sequence =
        py.is_subtype(type, py.list_type) || base_named(type, "collections", "deque");
    *facts = (type_facts){
        type,
        traverser_of(type),
        is_plain ? 0 : basic_size_of(type),
        .is_container =
            is_sequence || py.is_subtype(type, py.dict_type) || py.is_subtype(type, py.set_type),
        .is_sequence = is_sequence,
        .is_method = type == py.method_type || py.is_subtype(type, py.builtin_type),
        .is_definition = type == py.function_type || is_metaclass(type),
        .is_searchs = !strncmp(module_of_type(type), SEARCH_PACKAGE, strlen(SEARCH_PACKAGE)),
        .is_runners = !strncmp(module_of_type(type), "_pytest.", strlen("_pytest."))};
    return facts;
}

static const type_facts *facts_of(tree *tree, const void *object) {
    const void *type = type_of_object(object);
    const type_facts **recent = &recent_types[(uintptr_t)type / 16 % (RECENT_TYPES - 3)];
    return *recent && (*recent)->type == type ? *recent : (*recent = learn(tree, type));
}

span tree_fields_of(tree *tree, const void *object, bool *is_container) {
    const type_facts *facts = facts_of(tree, object);
    *is_container = facts->is_container;
    return fields_of(object, facts->size);
}

bool tree_is_sequence(tree *tree, const void *object) {
    return facts_of(tree, object)->is_sequence;
}

static bool is_of_interest(const tree *tree, uintptr_t pointer) {
    for (const span *each = tree->reserves; each < tree->reserves_end; each++) {
        if (span_holds(*each, pointer)) {
            return true;
        }
    }
    node_id id = graph_node_at(tree->graph, pointer);
    return id != NO_NODE && tree->graph->nodes.items[id].site != NO_SITE;
}

static bool is_owner(const tree *tree, const void *object, const type_facts *facts) {
    bool owns = is_of_interest(tree, (uintptr_t)object);
    span fields = fields_of(object, facts->size);
    for (uintptr_t at = fields.start; !owns && at < fields.end; at += sizeof at) {
        owns = is_of_interest(tree, *(const uintptr_t *)at);
    }
    return owns;
}

object_notes *tree_notes_on(const tree *tree, const void *object) {
    return handles_find(&tree->notes_by_object, (uintptr_t)object);
}

const python_note *tree_part_of(const tree *tree, const void *object, const void *part) {
    const object_notes *notes = tree_notes_on(tree, object);
    const python_note *each = notes ? notes->first : NULL;
    while (note_is_on(tree, each, object) &&
           (each->kind != NOTE_PART || each->value != (uintptr_t)part)) {
        each++;
    }
    return note_is_on(tree, each, object) ? each : NULL;
}

static bool is_new(tree *tree, const void *object) {
    int added = address_set_add(&tree->seen, (uintptr_t)object);
    tree->has_failed |= added < 0;
    return added > 0;
}

static bool add(tree *tree, const void *object, object_id parent) {
    const type_facts *facts = facts_of(tree, object);
    bool is_plain = !facts->size && !facts->traverser.traverse;
    if (facts->is_searchs || (is_plain && !is_of_interest(tree, (uintptr_t)object)) ||
        !is_new(tree, object)) {
        return false;
    }
    object_id id = (object_id)tree->objects.count;
    object_notes *notes = facts->has_notes ? tree_notes_on(tree, object) : NULL;
    bool owns = is_owner(tree, object, facts);
    if (!owns && !notes && !can_traverse(facts->traverser, object)) {
        return false;
    }
    tree->has_failed |= id == NO_OBJECT - 1 || !LIST_ADD(tree->parents, parent) ||
                        !LIST_ADD(tree->objects, object) || (owns && !LIST_ADD(tree->owners, id));
    if (notes && !tree->has_failed) {
        notes->id = id + 1;
    }
    return !tree->has_failed;
}

/* A person would go through a method, a class or a library's function only if there were no other
 * way. What a class or a library keeps has a name of its own. */
static int add_child(const void *child, void *context) {
    tree *tree = context;
    /* Functions and classes from before the loop lead nearly everywhere. */
    if (tree->only_roots && (tree->keeps_to_new || facts_of(tree, child)->is_definition) &&
        !is_of_interest(tree, (uintptr_t)child)) {
        return 0;
    }
    put_off_list *later =
        is_metaclass(type_of_object(child)) ? &tree->through_classes : tree->later;
    if (!later) {
        add(tree, child, tree->parent);
    } else if (!address_set_has(&tree->seen, (uintptr_t)child) &&
               (later->count == 0 || later->items[later->count - 1].object != child)) {
        tree->has_failed |= !LIST_ADD(*later, (put_off){child, tree->parent});
    }
    return tree->has_failed;
}

static int is_from_loop(const void *child, void *tree) {
    return is_of_interest(tree, (uintptr_t)child);
}

/* A flagged container has all that the earlier loops have leaked, which is none of this one's. */
static bool is_long_and_gains(tree *tree, const void *object, const type_facts *facts) {
    enum { MORE_THAN_ATTRIBUTES = 128 };
    return tree->only_roots && facts->is_container && length_of(object) > MORE_THAN_ATTRIBUTES &&
           facts->traverser.traverse(object, is_from_loop, tree);
}

static void walk(tree *tree) {
    for (; !tree->has_failed && tree->reached < tree->objects.count; tree->reached++) {
        if (tree->reached + LOOK_AHEAD < tree->objects.count) {
            __builtin_prefetch(tree->objects.items[tree->reached + LOOK_AHEAD]);
        }
        const void *object = tree->objects.items[tree->reached];
        const type_facts *facts = facts_of(tree, object);
        tree->parent = (object_id)tree->reached;
        tree->later =
            facts->is_method ? &tree->through_methods
            : tree->is_at_users && facts->type == py.function_type && !is_users_function(object)
                ? &tree->through_classes
                : NULL;
        if (can_traverse(facts->traverser, object)) {
            tree->keeps_to_new = is_long_and_gains(tree, object, facts);
            facts->traverser.traverse(object, add_child, tree);
            tree->keeps_to_new = false;
        }
        const object_notes *notes = facts->has_notes ? tree_notes_on(tree, object) : NULL;
        for (const python_note *each = notes ? notes->first : NULL; note_is_on(tree, each, object);
             each++) {
            if (each->kind == NOTE_PART) {
                add_child((const void *)each->value, tree);
            }
        }
    }
}

static void walk_on(tree *tree, put_off_list *later) {
    while (later->count > 0 && !tree->has_failed) {
        for (size_t i = 0; i < later->count; i++) {
            add(tree, later->items[i].object, later->items[i].parent);
        }
        later->count = 0;
        walk(tree);
    }
}

/* pytest's `request` leads everywhere, and never by the way that a person would go. */
static void add_variable(python_variable variable, void *context) {
    tree *tree = context;
    if (!facts_of(tree, variable.value)->is_runners && add(tree, variable.value, NO_OBJECT)) {
        object_id id = (object_id)tree->objects.count - 1;
        tree->has_failed |= !LIST_ADD(tree->roots, (rooted){id, variable});
    }
}

static void add_if_sought(python_variable variable, void *context) {
    const tree *tree = context;
    const char *name = tree->only_roots ? text_of(variable.name) : "";
    const char *at = *name ? strstr(tree->only_roots, name) : NULL;
    while (at && (at[-1] != '\t' || at[strlen(name)] != '\t')) {
        at = strstr(at + 1, name);
    }
    if (at || !tree->only_roots) {
        add_variable(variable, context);
    }
}

/* A module's variables are roots, so no path needs to lead through a module. */
static void pass_over(const void *object, void *tree) { is_new(tree, object); }

static void index_notes(tree *tree) {
    for (const python_note *each = tree->notes; each < tree->notes + tree->note_count; each++) {
        if (!tree_notes_on(tree, (const void *)each->object)) {
            object_notes *added = handles_add(&tree->notes_by_object, each->object);
            tree->has_failed |= !added;
            if (added) {
                added->first = each;
            }
            learn(tree, type_of_object((const void *)each->object))->has_notes = true;
        }
    }
}

void tree_add_reachable(tree *tree, const void *fixtures) {
    memset(recent_types, 0, sizeof recent_types);
    tree->types.record_size = sizeof(type_facts);
    tree->notes_by_object.record_size = sizeof(object_notes);
    index_notes(tree);
    pass_over(py.from_sys("modules"), tree);
    each_namespace(pass_over, tree);
    if (fixtures) {
        each_variable_in(fixtures, add_variable, tree);
    }
    tree->is_at_users = true;
    each_variable(true, add_if_sought, tree);
    walk(tree);
    walk_on(tree, &tree->through_methods);
    tree->is_at_users = false;
    each_variable(false, add_if_sought, tree);
    walk(tree);
    while (!tree->has_failed && tree->through_methods.count + tree->through_classes.count > 0) {
        walk_on(tree,
                tree->through_methods.count ? &tree->through_methods : &tree->through_classes);
    }
}

/* The search's own objects point to all that it has been asked about. */
static void add_unreached(const void *object, int class, void *context) {
    (void)class;
    tree *tree = context;
    if (address_set_has(&tree->seen, (uintptr_t)object)) {
        return;
    }
    node_id block = graph_node_at(tree->graph, (uintptr_t)object);
    if (block == NO_NODE || tree->graph->nodes.items[block].site != NO_SITE) {
        object_id id = (object_id)tree->objects.count;
        object_notes *notes = tree_notes_on(tree, object);
        if (notes) {
            notes->id = id + 1;
        }
        tree->has_failed |=
            !LIST_ADD(tree->parents, NO_OBJECT) || !LIST_ADD(tree->objects, object) ||
            (is_owner(tree, object, facts_of(tree, object)) && !LIST_ADD(tree->owners, id));
    }
}

bool tree_add_unreached(tree *tree) {
    bool is_listed = each_tracked(ALL_OBJECTS, NULL, add_unreached, tree);
    tree->has_failed |= !is_listed;
    return !tree->has_failed;
}

const python_variable *tree_variable_of(const tree *tree, object_id id) {
    const rooted *found = tree->roots.items;
    for (size_t count = tree->roots.count; count > 1; count -= count / 2) {
        found += found[count / 2].id <= id ? count / 2 : 0;
    }
    return found && found->id == id ? &found->variable : NULL;
}

void tree_release(tree *tree) {
    LIST_RELEASE(tree->objects);
    LIST_RELEASE(tree->parents);
    LIST_RELEASE(tree->roots);
    LIST_RELEASE(tree->owners);
    LIST_RELEASE(tree->through_methods);
    LIST_RELEASE(tree->through_classes);
    address_set_release(&tree->seen);
    handles_release(&tree->notes_by_object);
    handles_release(&tree->types);
}
