#include "drivers/python/tracked.h"

#include "base/memory.h"
#include "drivers/python/binding.h"
#include "drivers/python/objects.h"
#include "explain/python_objects.h"

#include <string.h>

/* What stands before each tracked object, and at the head of each list. */
typedef struct links {
    uintptr_t next, previous;
} links;

static const links *heads[ALL_OBJECTS];

static const links *next_of(const links *at) {
    return (const links *)(at->next & ~(uintptr_t)LINK_FLAGS);
}

static const links *previous_of(const links *at) {
    return (const links *)(at->previous & ~(uintptr_t)LINK_FLAGS);
}

/* The newest object is the last of the youngest list. The other heads follow that one's, among
 * counts and pointers whose order changes with the release, and each is known by being in a ring.
 */
static bool find_heads(void) {
    enum { FURTHEST = 24 };
    void *newest = heads[ALL_OBJECTS - 1] ? NULL : py.new_list(0);
    if (newest) {
        const uintptr_t *youngest = (const uintptr_t *)next_of((const links *)newest - 1);
        memory memory;
        bool is_readable = memory_open_briefly(&memory);
        for (size_t word = 0, found = 0; is_readable && word < FURTHEST && found < ALL_OBJECTS;
             word++) {
            if (python_objects_are_linked(&memory, (uintptr_t)(youngest + word))) {
                heads[found++] = (const links *)(youngest + word++);
            }
        }
        memory_close(&memory);
        py.release(newest);
    }
    return heads[ALL_OBJECTS - 1] != NULL;
}

enum { REMEMBERED_TYPES = 4096 };

typedef struct walk {
    type_classifier *classify;
    tracked_visitor *visit;
    void *context;
    struct {
        const void *type;
        int class;
    } known[REMEMBERED_TYPES];
} walk;

static void visit_one(walk *walk, const links *at) {
    const void *object = at + 1, *type = type_of_object(object);
    size_t place = (uintptr_t)type / 16 * 0x9e3779b1U / REMEMBERED_TYPES % REMEMBERED_TYPES;
    if (walk->known[place].type != type) {
        walk->known[place].type = type;
        walk->known[place].class = walk->classify ? walk->classify(type, walk->context) : 1;
    }
    /* Another thread may have given up the GIL half way through freeing it. */
    if (walk->known[place].class && references_to(object) > 0) {
        walk->visit(object, walk->known[place].class, walk->context);
    }
}

bool each_tracked(generations generations, type_classifier *classify, tracked_visitor *visit,
                  void *context) {
    static walk walk;
    if (!find_heads()) {
        return false;
    }
    walk = (struct walk){classify, visit, .context = context};
    for (size_t list = 0; list < generations; list++) {
        /* From both ends, since nearly all the time goes on waiting for the next link. What the
         * visitor makes comes after the last. */
        const links *front = next_of(heads[list]), *back = previous_of(heads[list]);
        for (bool goes_on = front != heads[list]; goes_on;) {
            const links *second = next_of(front), *last_but_one = previous_of(back);
            __builtin_prefetch(second);
            __builtin_prefetch(last_but_one);
            visit_one(&walk, front);
            if (back != front) {
                visit_one(&walk, back);
            }
            goes_on = back != front && second != back;
            front = second;
            back = last_but_one;
        }
    }
    return true;
}

bool each_tracked_since(const void *mark, tracked_visitor *visit, void *context) {
    for (size_t list = 0; list < UNFROZEN_OBJECTS && find_heads(); list++) {
        for (const links *at = previous_of(heads[list]); at != heads[list]; at = previous_of(at)) {
            if (at + 1 == mark) {
                return true;
            }
            if (references_to(at + 1) > 0) {
                visit(at + 1, 1, context);
            }
        }
    }
    return find_heads();
}

typedef struct selection {
    const void *base;
    void *found;
    uint64_t count;
} selection;

static int is_selected(const void *type, void *context) {
    return py.is_subtype(type, ((const selection *)context)->base);
}

static void add_made(selection *selection, void *made) {
    if (!made || py.append(selection->found, made) != 0) {
        py.clear_error();
    }
    py.release(made);
}

static void *select_by(generations generations, selection selection, tracked_visitor *add) {
    python_hold hold = python_hold_still();
    selection.found = py.new_list(0);
    if (selection.found) {
        each_tracked(generations, is_selected, add, &selection);
    }
    python_let_go(hold);
    return selection.found;
}

static void add_weakly(const void *object, int class, void *selection) {
    (void)class;
    add_made(selection, py.new_weak_reference(object, NULL));
}

void *leakloop_python_weak_instances(const void *base, int generations) {
    return select_by(generations, (selection){.base = base}, add_weakly);
}

static void add_code(const void *function, int class, void *selection) {
    (void)class;
    const void *code = py.code_of(function);
    if (python_call_is_users((python_call){code, 0})) {
        add_made(selection, py.build("O", code));
    }
}

void *leakloop_python_users_code(void) {
    return select_by(ALL_OBJECTS, (selection){.base = py.function_type}, add_code);
}

static void count(const void *object, int class, void *context) {
    (void)class;
    selection *selection = context;
    selection->count += !selection->base || object == selection->base;
}

uint64_t leakloop_python_count_unfrozen(const void *only) {
    selection selection = {.base = only};
    python_hold hold = python_hold_still();
    each_tracked(UNFROZEN_OBJECTS, NULL, count, &selection);
    python_let_go(hold);
    return selection.count;
}

static void *before_listing;

/* Frozen objects are missing from the collector's listings, so they are thawed when the program
 * asks for one. An audit hook can never be removed, and one in Python would slow every id() down.
 */
static int on_audit(const char *event, void *arguments, void *context) {
    (void)arguments;
    (void)context;
    bool lists =
        before_listing && (!strcmp(event, "gc.get_objects") || !strcmp(event, "gc.get_referrers"));
    return lists ? python_call_for_effect(before_listing) : 0;
}

void leakloop_python_call_before_listings(void *callable) {
    static bool is_hooked;
    if (!is_hooked) {
        is_hooked = true;
        py.add_audit_hook(on_audit, NULL);
    }
    before_listing = callable;
}
