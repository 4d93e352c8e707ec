#include "explain/fix_location.h"

#include "base/text.h"
#include "explain/eviction.h"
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

bool fix_locations_have_one_caller(const fix_location *a, const fix_location *b) {
    size_t above = a->trace.depth - a->place;
    for (size_t i = 1; above == b->trace.depth - b->place && i < above; i++) {
        if (!frames_are_one_place(&a->trace.frames[a->place + i], &b->trace.frames[b->place + i])) {
            return false;
        }
    }
    return above == b->trace.depth - b->place;
}

static size_t next_of_users(trace trace, size_t place) {
    while (++place < trace.depth && !frame_is_users(&trace.frames[place])) {
    }
    return place;
}

static bool has_any(const char *string, const char *const *parts, size_t count) {
    for (size_t i = 0; string && i < count; i++) {
        if (strstr(string, parts[i])) {
            return true;
        }
    }
    return false;
}

static bool makes_bytes(const frame *frame) {
    static const char *const types[] = {"void",  "char",    "unsigned char",
                                        "uchar", "uint8_t", "byte"};
    for (size_t i = 0; i < COUNT(types); i++) {
        if (same_string(frame->makes, types[i])) {
            return true;
        }
    }
    return false;
}

/* It fills in an object of its caller's. */
static bool is_initializer(const frame *frame) {
    const char *suffix = frame->function ? strrchr(frame->function, '_') : NULL;
    return frame->takes && suffix && !strcmp(suffix, "_init");
}

/* Without the source it goes by types: a wrapper returns plain bytes, and a constructor the type
 * that its callee did. For what is held, a write through a parameter is the store. */
static bool is_wrapper(const frame *frame, const struct frame *callee, bool is_held) {
    if (frame->is_implicit || is_initializer(frame)) {
        return true;
    }
    if (!frame->makes && (!frame->takes_out_pointer || is_held)) {
        return false;
    }
    handing handing = source_hands_on(frame, makes_bytes(frame));
    if (handing != HANDING_UNKNOWN) {
        return handing == HANDED_TO_CALLER;
    }
    return frame->makes && (makes_bytes(frame) || !callee || makes_bytes(callee) ||
                            same_string(callee->makes, frame->makes));
}

static fix_location at_place(trace trace, size_t place, int line) {
    fix_location found = {trace, place,
                          .at = place < trace.depth ? trace.frames[place] : (frame){0}};
    found.at.line = line ? line : found.at.line;
    return found;
}

/* Every node of a graph goes through the same few operators and constructors. */
typedef enum passing { PAST_NOTHING, PAST_WRAPPERS, PAST_OPERATORS } passing;

static fix_location outside_wrappers(const stack *stack, bool is_held, passing passing,
                                     arena *arena) {
    trace trace = symbols_of(stack, arena);
    size_t place = trace_best_place(trace);
    const frame *callee = NULL;
    for (size_t caller; passing && (caller = next_of_users(trace, place)) < trace.depth &&
                        ((passing == PAST_OPERATORS && trace.frames[place].is_operator) ||
                         is_wrapper(&trace.frames[place], callee, is_held));
         place = caller) {
        callee = &trace.frames[place];
    }
    return at_place(trace, place, 0);
}

fix_location fix_location_of_stack(const stack *stack, arena *arena) {
    return outside_wrappers(stack, false, PAST_WRAPPERS, arena);
}

static const frame *users_python_frame(const stack *stack) {
    for (size_t i = 0; i < stack->python_depth; i++) {
        if (frame_is_users(stack->python_frames[i])) {
            return stack->python_frames[i];
        }
    }
    return NULL;
}

frame origin_of_stack(const stack *stack, bool may_name, arena *arena) {
    const frame *found = users_python_frame(stack);
    return found ? *found : may_name ? fix_location_of_stack(stack, arena).at : (frame){0};
}

enum { MOST_NAMES = 8 };

/* Of "model.layers[2].cache" they are "cache", "layers" and "model", and then NULL. */
typedef struct last_names {
    const char *all[MOST_NAMES];
} last_names;

static last_names last_names_in(const char *expression, arena *arena) {
    last_names names = {0};
    for (const char *at = expression; at && *at;) {
        size_t length = strcspn(at, ".->[]: ()*");
        if (length > 0) {
            memmove(names.all + 1, names.all, sizeof names.all - sizeof *names.all);
            names.all[0] = arena_copy(arena, at, length);
        }
        at += length ? length : *at == '[' ? strcspn(at, "]") : 1;
    }
    return names;
}

typedef enum extent_searched { OWN_LINES, LATER_LINES, WHOLE_FILES } extent_searched;

/* Moves to the innermost frame, from `first` on, that has such a store. */
static bool move_to_store(fix_location *found, size_t first, const char *name, unsigned forms,
                          extent_searched extent, arena *arena) {
    trace trace = found->trace;
    for (size_t place = first; name && place < trace.depth; place = next_of_users(trace, place)) {
        const frame *each = &trace.frames[place];
        int line = extent == WHOLE_FILES ? source_only_store_into(each, name)
                                         : source_store_into(each, name, forms);
        frame *elsewhere = line && extent == WHOLE_FILES ? arena_take(arena, sizeof *each) : NULL;
        if (elsewhere) {
            *elsewhere = (frame){.file = each->file, .line = line, .module = each->module};
            *found = at_place((struct trace){elsewhere, .depth = 1}, 0, 0);
            return true;
        }
        if (line && extent != WHOLE_FILES && (line == each->line || extent == LATER_LINES)) {
            *found = at_place(trace, place, line);
            return true;
        }
    }
    return false;
}

/* A graph's head is a field of the value that the user updates. */
static bool find_update(fix_location *found, last_names names, arena *arena) {
    size_t first = trace_best_place(found->trace);
    while (first < found->place && found->trace.frames[first].is_operator) {
        first = next_of_users(found->trace, first);
    }
    for (extent_searched extent = OWN_LINES; extent <= LATER_LINES; extent++) {
        for (size_t i = 0; i < MOST_NAMES; i++) {
            if (move_to_store(found, first, names.all[i],
                              BY_VERB | BY_ASSIGNMENT | (extent == LATER_LINES ? BY_ADDRESS : 0),
                              extent, arena)) {
                return true;
            }
        }
    }
    const frame *callee = fix_location_callee(found);
    return (callee && callee->is_operator && frame_is_users(callee)) ||
           move_to_store(found, first, names.all[0], BY_VERB, WHOLE_FILES, arena);
}

/* From the surest evidence down. An object whose name is not its own may be a container too. */
static bool find_store(fix_location *found, last_names names, arena *arena) {
    size_t first = trace_best_place(found->trace);
    const char *last = names.all[0];
    const char *container =
        names.all[2] && !same_string(names.all[1], "self") ? names.all[1] : NULL;
    return move_to_store(found, first, last, BY_VERB | BY_ASSIGNMENT, OWN_LINES, arena) ||
           move_to_store(found, first, last, BY_VERB | BY_ADDRESS, LATER_LINES, arena) ||
           move_to_store(found, first, last, BY_ASSIGNMENT, LATER_LINES, arena) ||
           move_to_store(found, first, container, BY_VERB, LATER_LINES, arena) ||
           move_to_store(found, first, last, BY_VERB, WHOLE_FILES, arena) ||
           move_to_store(found, first, container, BY_VERB, WHOLE_FILES, arena);
}

static fix_location of_store(const holder *holder, const stack *allocation_stack, arena *arena) {
    fix_location found = outside_wrappers(allocation_stack, true,
                                          holder->is_chain ? PAST_OPERATORS : PAST_WRAPPERS, arena);
    last_names names = last_names_in(holder->expression, arena);
    const char *last = names.all[0];
    bool is_found = (holder->is_chain ? find_update : find_store)(&found, names, arena);
    bool evicts = is_found && last && source_evicts_from(&found.at, last);
    /* A container of the user's own stores on behalf of whoever has called it. */
    while (move_to_store(&found, next_of_users(found.trace, found.place), names.all[1], BY_VERB,
                         OWN_LINES, arena)) {
        is_found = true;
    }
    const frame *callee = fix_location_callee(&found);
    is_found |= callee && !frame_is_python(&found.at) && !frame_is_users(callee);
    found.evicts = evicts;
    found.only_allocates =
        last && !is_found && found.at.file && !fix_location_inside_library(&found);
    return found;
}

/* Where two stacks part, the lower line has run first. */
static bool runs_later(const fix_location *a, const fix_location *b) {
    for (size_t x = a->trace.depth, y = b->trace.depth; x > 0 && y > 0;) {
        const frame *of_a = &a->trace.frames[--x], *of_b = &b->trace.frames[--y];
        if (!frames_are_one_place(of_a, of_b)) {
            return frames_are_one_function(of_a, of_b) && of_a->line > of_b->line;
        }
    }
    return false;
}

typedef struct closing {
    fix_location location;
    bool has_link, is_in_one_call;
} closing;

/* A ring is closed where its last member is made, unless a later line links the members. */
static closing closing_of(const holder *holder, passing passing, arena *arena) {
    fix_location members[MOST_ALLOCATION_STACKS], last = {0};
    frame beside[MOST_ALLOCATION_STACKS + 1];
    size_t count = 0, beside_count = 0;
    for (; count < MOST_ALLOCATION_STACKS && holder->allocation_stacks[count]; count++) {
        members[count] = outside_wrappers(holder->allocation_stacks[count], false, passing, arena);
        last = count == 0 || runs_later(&members[count], &last) ? members[count] : last;
    }
    bool is_in_one_call = true;
    for (size_t i = 0; i < count; i++) {
        is_in_one_call &= fix_locations_have_one_caller(&members[i], &last);
        if (frames_are_one_function(&members[i].at, &last.at) &&
            members[i].at.line <= last.at.line) {
            bool is_first = beside_count == 0 || members[i].at.line < beside[0].line;
            beside[beside_count] = is_first ? beside[0] : members[i].at;
            beside[0] = is_first ? members[i].at : beside[0];
            beside_count++;
        }
    }
    beside[beside_count++] = last.at;
    int link = source_link_among(beside, beside_count);
    return (closing){at_place(last.trace, last.place, link), link > 0, is_in_one_call};
}

/* An operator is to blame only if it makes the whole ring, and links it too. */
static fix_location of_ring(const holder *holder, arena *arena) {
    closing outside = closing_of(holder, PAST_WRAPPERS, arena);
    closing inside = outside.has_link ? outside : closing_of(holder, PAST_NOTHING, arena);
    return outside.has_link || (inside.has_link && inside.is_in_one_call)
               ? inside.location
               : closing_of(holder, PAST_OPERATORS, arena).location;
}

static bool is_in_namespace(const frame *frame, const char *namespace) {
    const char *found = frame->function ? strstr(frame->function, namespace) : NULL;
    return found && found < frame->function + strcspn(frame->function, "(<");
}

/* A library's headers may pass for the user's. */
static fix_location outside_library(const char *namespace, const stack *stack, arena *arena) {
    trace trace = symbols_of(stack, arena);
    size_t place = trace_best_place(trace);
    while (next_of_users(trace, place) < trace.depth &&
           is_in_namespace(&trace.frames[place], namespace)) {
        place = next_of_users(trace, place);
    }
    return at_place(trace, place, 0);
}

fix_location fix_location_of_holder(const holder *holder, const stack *site, arena *arena) {
    const stack *allocation_stack =
        holder && holder->allocation_stacks[0] ? holder->allocation_stacks[0] : site;
    if (holder && holder->fix) {
        fix_location found = fix_location_of_stack(holder->fix, arena);
        found.evicts = holder->evicts;
        found.only_allocates = holder->only_allocates && !fix_location_inside_library(&found);
        return found;
    }
    if (holder && holder->kind == HOLDER_CYCLE && holder->allocation_stacks[0]) {
        return of_ring(holder, arena);
    }
    if (holder && holder->tape) {
        return outside_library(holder->tape->owner, allocation_stack, arena);
    }
    return holder && holder->kind == HOLDER_HELD ? of_store(holder, allocation_stack, arena)
                                                 : fix_location_of_stack(allocation_stack, arena);
}

const frame *fix_location_callee(const fix_location *location) {
    const frame *callee = location->place > 0 ? &location->trace.frames[location->place - 1] : NULL;
    return callee && callee->function ? callee : NULL;
}

bool frame_is_framework(const frame *frame) {
    static const char *const folders[] = {"/torch/", "/jax/", "/jaxlib/", "/numpy/"};
    const char *path = frame_is_python(frame) ? frame->file : frame->module;
    return !path || has_any(path, folders, COUNT(folders)) ||
           !(strstr(path, "-packages/") || is_vendored(path));
}

static bool is_runtime(const frame *frame) {
    static const char *const modules[] = {"/libc.so", "/libstdc++.", "/libc++.", "/ld-linux"};
    return !frame->function || has_any(frame->module, modules, COUNT(modules)) ||
           (frame->file && strstr(frame->file, "/include/c++/"));
}

/* It was compiled into the library from the headers of C++ or of Python. */
static bool is_from_header(const frame *frame) {
    return (frame->file && strstr(frame->file, "/include/")) || is_in_namespace(frame, "std::");
}

const frame *fix_location_extension(const fix_location *location) {
    const frame *found = NULL;
    for (size_t i = 0; i < location->place && !frame_is_python(&location->trace.frames[i]); i++) {
        const frame *each = &location->trace.frames[i];
        bool says_more = !found || (!found->function && each->function);
        found = says_more && !frame_is_framework(each) && !is_from_header(each) ? each : found;
    }
    return found;
}

/* The backward pass has no Python frame for the node that it runs. */
static bool is_autograd_node(const frame *frame) {
    return frame->function && !strncmp(frame->function, "torch::autograd::", 17) &&
           strstr(frame->function, "::apply(");
}

const frame *fix_location_inside_library(const fix_location *location) {
    if (location->place == 0) {
        return NULL;
    }
    const frame *first = location->trace.frames, *users = first, *in_framework = NULL;
    while (users < first + location->place && !frame_is_users(users)) {
        users++;
    }
    if (users == first || !frame_is_python(users)) {
        return users == first || is_runtime(users - 1) ? NULL : users - 1;
    }
    for (const frame *each = first; each < users; each++) {
        if (frame_is_python(each) && !frame_is_framework(each)) {
            return each;
        }
        bool tells = frame_is_python(each) ? strstr(each->file, "-packages/") != NULL
                                           : is_autograd_node(each);
        in_framework = in_framework || !tells ? in_framework : each;
    }
    return in_framework ? in_framework : fix_location_extension(location);
}
