/* Python's objects, each by its shortest path from a variable. It borrows them, so it is good only
 * while Python is held still. What refers to nothing, and has no memory from the loop, is left out.
 */
#ifndef LEAKLOOP_DRIVERS_PYTHON_TREE_H
#define LEAKLOOP_DRIVERS_PYTHON_TREE_H

#include "base/address_set.h"
#include "base/handles.h"
#include "drivers/python/binding.h"
#include "drivers/python/variables.h"
#include "explain/holders/graph.h"

typedef uint32_t object_id;
#define NO_OBJECT UINT32_MAX

/* What the package has said of one object. */
typedef struct object_notes {
    const python_note *first; /* the others follow it */
    object_id id;             /* plus one, or 0 until it is in the tree */
} object_notes;

typedef struct put_off {
    const void *object;
    object_id parent;
} put_off;

typedef LIST(put_off) put_off_list;

typedef struct rooted {
    object_id id;
    python_variable variable; /* whose `globals` are the fixtures, for one of those */
} rooted;

/* Starts with only the first four set. */
typedef struct tree {
    const graph *graph;
    const char *only_roots;   /* the names of variables between tabs, or NULL for all */
    const python_note *notes; /* those of one object together */
    size_t note_count;
    span *reserves, *reserves_end; /* an object that points into one of these is kept too */

    LIST(const void *) objects;
    LIST(object_id) parents; /* each before its children; NO_OBJECT for a variable's value */
    size_t reached;          /* so many have a path; the rest are only known to the collector */
    LIST(rooted) roots;
    LIST(object_id) owners; /* those that lie in, or point to, the graph or a reserve */
    address_set seen;
    handles notes_by_object, types;
    put_off_list through_methods, through_classes;
    object_id parent;
    put_off_list *later; /* for the children of `parent`, or NULL */
    bool is_at_users;    /* The libraries' variables are still to come. */
    bool keeps_to_new, has_failed;
} tree;

/* From the user's variables first, with `fixtures` before all, and then from the libraries'. */
void tree_add_reachable(tree *tree, const void *fixtures);

/* Returns false if the tree has failed. */
bool tree_add_unreached(tree *tree);

/* Both are NULL if there is none. */
object_notes *tree_notes_on(const tree *tree, const void *object);
const python_note *tree_part_of(const tree *tree, const void *object, const void *part);

static inline bool note_is_on(const tree *tree, const python_note *note, const void *object) {
    return note && note < tree->notes + tree->note_count && note->object == (uintptr_t)object;
}

/* Where the object keeps its pointers to storage, and whether those are a container's. */
span tree_fields_of(tree *tree, const void *object, bool *is_container);

/* Whether it is a list or a deque. */
bool tree_is_sequence(tree *tree, const void *object);

/* NULL unless the object is a variable's value. */
const python_variable *tree_variable_of(const tree *tree, object_id id);

void tree_release(tree *tree);

#endif
