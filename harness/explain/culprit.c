#include "explain/culprit.h"

#include "base/text.h"
#include "explain/source.h"
#include "stacks/vendored.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

bool frames_are_one_place(const frame *a, const frame *b) {
    if (a->file && a->line) {
        return a->line == b->line && same_string(a->file, b->file);
    }
    return a->module && a->offset == b->offset && same_string(a->module, b->module);
}

bool frames_are_one_function(const frame *a, const frame *b) {
    return a->function && same_string(a->function, b->function) && same_string(a->file, b->file);
}

static size_t next_of_users(trace trace, size_t place) {
    while (++place < trace.depth && !frame_is_users(&trace.frames[place])) {
    }
    return place;
}

static bool makes_bytes(const frame *frame) {
    return same_string(frame->makes, "void") || same_string(frame->makes, "char");
}

/* Without the source it goes by types: a wrapper returns plain bytes, and a constructor the type
 * that its callee did. For what is held, a write through a parameter is the store. */
static bool is_wrapper(const frame *frame, const struct frame *callee, bool is_held) {
    if (frame->is_implicit) {
        return true;
    }
    handing handing = frame_is_python(frame) ? NOT_HANDED_ON : source_hands_on(frame);
    if (handing != HANDING_UNKNOWN) {
        return handing == HANDED_TO_CALLER &&
               (frame->makes || (frame->takes_out_pointer && !is_held));
    }
    return frame->makes && (makes_bytes(frame) || !callee || makes_bytes(callee) ||
                            same_string(callee->makes, frame->makes));
}

static culprit at_place(trace trace, size_t place, int line) {
    culprit found = {trace, place, place < trace.depth ? trace.frames[place] : (frame){0}};
    found.at.line = line ? line : found.at.line;
    return found;
}

static culprit outside_wrappers(const stack *stack, bool is_held, arena *arena) {
    trace trace = symbols_of(stack, arena);
    size_t place = trace_best_place(trace);
    const frame *callee = NULL;
    for (size_t caller; (caller = next_of_users(trace, place)) < trace.depth &&
                        is_wrapper(&trace.frames[place], callee, is_held);
         place = caller) {
        callee = &trace.frames[place];
    }
    return at_place(trace, place, 0);
}

culprit culprit_of_stack(const stack *stack, arena *arena) {
    return outside_wrappers(stack, false, arena);
}

/* The last two names in "model.layers[2].cache" are "cache" and "layers". A key that is a
 * string is a name too. */
static void find_last_names(const char *expression, const char *names[2], arena *arena) {
    int depth = 0;
    for (const char *at = expression; *at;) {
        bool is_key = *at == '\'';
        at += is_key;
        size_t length = strcspn(at, is_key ? "'" : ".->[]: ()*");
        if (length > 0 && (depth == 0 || is_key)) {
            names[1] = names[0];
            names[0] = arena_copy(arena, at, length);
        }
        depth += is_key ? 0 : (*at == '[') - (*at == ']');
        at += is_key ? length + (at[length] != '\0') : length ? length : 1;
    }
}

/* The innermost frame whose own line stores there, or else the innermost with a later one. */
static void move_to_store(culprit *found, const char *name, bool may_be_later) {
    trace trace = found->trace;
    for (size_t place = trace_best_place(trace); place < trace.depth;
         place = next_of_users(trace, place)) {
        int line = source_store_into(&trace.frames[place], name).line;
        if (line && line == trace.frames[place].line) {
            *found = at_place(trace, place, 0);
            return;
        }
        if (line && may_be_later) {
            *found = at_place(trace, place, line);
            may_be_later = false;
        }
    }
}

/* A container of the user's own stores on behalf of whoever has called it. */
static void move_out_of_container(culprit *found, const char *name) {
    trace trace = found->trace;
    for (size_t place = found->place; (place = next_of_users(trace, place)) < trace.depth;) {
        store store = source_store_into(&trace.frames[place], name);
        if (store.is_call && store.line == trace.frames[place].line) {
            *found = at_place(trace, place, 0);
        }
    }
}

static culprit of_store(const holder *holder, const stack *witness, arena *arena) {
    culprit found = outside_wrappers(witness, true, arena);
    const char *names[2] = {NULL, NULL};
    find_last_names(holder->expression ? holder->expression : "", names, arena);
    if (names[0]) {
        move_to_store(&found, names[0], !holder->is_witness_the_store);
    }
    for (size_t i = 0; i < COUNT(names) && names[i]; i++) {
        move_out_of_container(&found, names[i]);
    }
    return found;
}

/* Where two stacks part, the lower line has run first. */
static bool runs_later(const culprit *a, const culprit *b) {
    for (size_t x = a->trace.depth, y = b->trace.depth; x > 0 && y > 0;) {
        const frame *of_a = &a->trace.frames[--x], *of_b = &b->trace.frames[--y];
        if (!frames_are_one_place(of_a, of_b)) {
            return frames_are_one_function(of_a, of_b) && of_a->line > of_b->line;
        }
    }
    return false;
}

/* A ring is closed where its last member is made, unless a later line links the members. */
static culprit of_ring(const holder *holder, arena *arena) {
    culprit members[MOST_WITNESSES], last = {0};
    frame beside[MOST_WITNESSES + 1];
    size_t count = 0, beside_count = 0;
    for (; count < MOST_WITNESSES && holder->witnesses[count]; count++) {
        members[count] = culprit_of_stack(holder->witnesses[count], arena);
        last = count == 0 || runs_later(&members[count], &last) ? members[count] : last;
    }
    for (size_t i = 0; i < count; i++) {
        if (frames_are_one_function(&members[i].at, &last.at) &&
            members[i].at.line <= last.at.line) {
            bool is_first = beside_count == 0 || members[i].at.line < beside[0].line;
            beside[beside_count] = is_first ? beside[0] : members[i].at;
            beside[0] = is_first ? members[i].at : beside[0];
            beside_count++;
        }
    }
    beside[beside_count++] = last.at;
    return at_place(last.trace, last.place, source_link_among(beside, beside_count));
}

culprit culprit_of_holder(const holder *holder, const stack *site, arena *arena) {
    const stack *witness = holder && holder->witnesses[0] ? holder->witnesses[0] : site;
    if (holder && holder->kind == HOLDER_CYCLE && holder->witnesses[0]) {
        return of_ring(holder, arena);
    }
    return holder && holder->kind == HOLDER_HELD ? of_store(holder, witness, arena)
                                                 : culprit_of_stack(witness, arena);
}

const frame *culprit_callee(const culprit *culprit) {
    const frame *callee = culprit->place > 0 ? &culprit->trace.frames[culprit->place - 1] : NULL;
    return callee && callee->function ? callee : NULL;
}

static bool has_any(const char *string, const char *const *parts, size_t count) {
    for (size_t i = 0; string && i < count; i++) {
        if (strstr(string, parts[i])) {
            return true;
        }
    }
    return false;
}

/* Through these goes whatever any library above them does. */
static bool is_framework(const frame *frame) {
    static const char *const folders[] = {"/torch/", "/jax/", "/jaxlib/", "/numpy/"};
    return has_any(frame->file, folders, COUNT(folders)) ||
           !(strstr(frame->file, "-packages/") || is_vendored(frame->file));
}

static bool is_runtime(const frame *frame) {
    static const char *const modules[] = {"/libc.so", "/libstdc++.", "/libc++.", "/ld-linux"};
    return !frame->function || has_any(frame->module, modules, COUNT(modules)) ||
           (frame->file && strstr(frame->file, "/include/c++/"));
}

/* The backward pass has no Python frame for the node that it runs. */
static bool is_autograd_node(const frame *frame) {
    return frame->function && !strncmp(frame->function, "torch::autograd::", 17) &&
           strstr(frame->function, "::apply(");
}

const frame *culprit_inside_library(const culprit *culprit) {
    const frame *first = culprit->trace.frames, *users = first, *in_framework = NULL;
    while (users < first + culprit->place && !frame_is_users(users)) {
        users++;
    }
    if (users == first || !frame_is_python(users)) {
        return users == first || is_runtime(users - 1) ? NULL : users - 1;
    }
    for (const frame *each = first; each < users; each++) {
        if (frame_is_python(each) && !is_framework(each)) {
            return each;
        }
        bool tells = frame_is_python(each) ? strstr(each->file, "-packages/") != NULL
                                           : is_autograd_node(each);
        in_framework = in_framework || !tells ? in_framework : each;
    }
    return in_framework;
}
