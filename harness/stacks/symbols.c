#include "stacks/symbols.h"

#include "base/files.h"
#include "base/loaded.h"
#include "base/text.h"
#include "stacks/python_frames.h"
#include "stacks/queries.h"
#include "stacks/room.h"
#include "stacks/vendored.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Stacks share most of their addresses, and loops share most of their stacks. */
typedef struct known_address {
    struct known_address *same_bucket;
    location location;
    size_t depth;
    frame frames[];
} known_address;

enum { BUCKETS = 4096 };

static known_address *known[BUCKETS];
static arena storage;

static const char *keep(const char *string) { return arena_copy(&storage, string, strlen(string)); }

const char *readable_name(const char *name) {
    static char *(*demangle)(const char *name, char *into, size_t *room, int *status);
    if (!starts_with(name, "_Z")) {
        return name;
    }
    if (!demangle) {
        demangle = program_definition("__cxa_demangle");
    }
    if (!demangle) {
        void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
        demangle = runtime ? dlsym(runtime, "__cxa_demangle") : NULL;
    }
    int status;
    char *demangled = demangle ? demangle(name, NULL, NULL, &status) : NULL;
    const char *kept = demangled ? keep(demangled) : name;
    free(demangled);
    return kept;
}

/* Resolves "." and ".." by the text alone: the sources need not be on this machine. */
static const char *full_path(const char *folder, const char *file) {
    if (!file) {
        return NULL;
    }
    text joined = {0}, path = {0};
    bool is_relative = *file != '/' && folder && *folder == '/';
    text_format(&joined, "%s%s%s", is_relative ? folder : "", is_relative ? "/" : "", file);
    const char *rest = text_string(&joined);
    bool is_absolute = *rest == '/';
    while (is_absolute && *rest) {
        rest += strspn(rest, "/");
        size_t length = strcspn(rest, "/");
        const char *parent = memrchr(text_string(&path), '/', path.length);
        if (length == 2 && starts_with(rest, "..") && parent) {
            path.length = (size_t)(parent - text_string(&path));
        } else if (length != 1 || *rest != '.') {
            text_format(&path, "/%.*s", (int)length, rest);
        }
        rest += length;
    }
    const text *result = is_absolute ? &path : &joined;
    const char *kept = arena_copy(&storage, text_string(result), result->length);
    text_release(&joined);
    text_release(&path);
    return kept;
}

static known_address **bucket_of(location location) { return &known[location.offset % BUCKETS]; }

static const known_address *look_up(location location) {
    const known_address *each = *bucket_of(location);
    while (each &&
           (each->location.module != location.module || each->location.offset != location.offset)) {
        each = each->same_bucket;
    }
    return each;
}

/* A return address may already belong to the next line; one byte back is inside the call. */
static frame bare_frame(location location) {
    return (frame){.module = location.module ? location.module->path : NULL,
                   .offset = location.offset - 1};
}

static void remember(location location, const answer *answers, size_t depth) {
    known_address *found = arena_take(&storage, sizeof *found + depth * sizeof(frame));
    if (!found) {
        return;
    }
    for (size_t i = 0; i < depth; i++) {
        const source_place *place = &answers[i].place;
        frame *frame = &found->frames[i];
        *frame = bare_frame(location);
        frame->function = readable_name(place->function);
        frame->file = full_path(place->folder, place->file);
        frame->line = place->line;
        frame->makes = place->makes;
        frame->takes = place->takes;
        frame->takes_out_pointer = place->takes_out_pointer;
        frame->is_lambda = place->is_lambda;
        frame->is_implicit = place->is_implicit;
        frame->is_operator = place->is_operator;
    }
    found->location = location;
    found->depth = depth;
    found->same_bucket = *bucket_of(location);
    *bucket_of(location) = found;
}

/* The addresses of one stack that are not known yet. */
typedef struct batch {
    LIST(location) locations;
    answer_list answers;
    bool is_whole; /* There was no fault. */
} batch;

static void remember_all(void *context) {
    const batch *batch = context;
    const answer *answers = batch->answers.items;
    for (size_t i = 0, first = 0, past = 0; i < batch->locations.count; i++, first = past) {
        while (past < batch->answers.count && answers[past].query == i) {
            past++;
        }
        if (look_up(batch->locations.items[i])) {
            continue; /* A recursive call is asked for twice. */
        }
        if (past > first) {
            remember(batch->locations.items[i], &answers[first], past - first);
        } else if (batch->is_whole) {
            remember(batch->locations.items[i], &(answer){0}, 1); /* The file cannot be read. */
        }
    }
}

static void learn_addresses(const stack *stack) {
    batch batch = {0};
    LIST(query) queries = {0};
    for (const location *each = stack->frames; each < stack->frames + stack->depth; each++) {
        if (each->module && !look_up(*each) &&
            !(LIST_ADD(batch.locations, *each) &&
              LIST_ADD(queries, query_about(QUERY_PLACES, each->module, each->offset - 1)))) {
            break;
        }
    }
    batch.locations.count = queries.count;
    if (queries.count > 0) {
        batch.is_whole = queries_ask(queries.items, queries.count, &batch.answers);
        call_with_room(remember_all, &batch); /* for the demangler */
    }
    LIST_RELEASE(batch.locations);
    LIST_RELEASE(batch.answers);
    LIST_RELEASE(queries);
}

/* clang links its sanitizers into the program, so there only their names give them away. */
static bool is_checker(const frame *frame) {
    static const char *const modules[] = {"/libasan.", "/libtsan.", "/liblsan.", "/libclang_rt.",
                                          "/vgpreload_"};
    static const char *const functions[] = {"__asan",          "__tsan",           "__lsan",
                                            "__msan",          "__sanitizer",      "__interceptor_",
                                            "___interceptor_", "asan_thread_start"};
    if (under_sanitizer() && !frame->file && starts_with(frame->function, "operator new")) {
        return true;
    }
    for (size_t i = 0; i < sizeof modules / sizeof *modules; i++) {
        if (frame->module && strstr(frame->module, modules[i])) {
            return true;
        }
    }
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (starts_with(frame->function, functions[i])) {
            return true;
        }
    }
    return false;
}

/* What leakloop's headers and mains have put into the program to repeat its tests. */
static bool is_in_adapter(const frame *frame) {
    static const char *const places[] = {"/leakloop-check.h",    "/leakloop-gtest.hpp",
                                         "/leakloop-catch2.hpp", "/leakloop-doctest.hpp",
                                         "share/leakloop/",      "harness/mains/"};
    bool is_in_one = false;
    for (size_t i = 0; frame->file && i < sizeof places / sizeof *places; i++) {
        is_in_one |= strstr(frame->file, places[i]) != NULL;
    }
    return is_in_one;
}

trace symbols_of(const stack *stack, arena *arena) {
    learn_addresses(stack);
    bool lacks_names = false;
    size_t room = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        const known_address *address = look_up(stack->frames[i]);
        room += address ? address->depth : 1;
        lacks_names |= !address && stack->frames[i].module;
    }
    frame *frames = arena_take(arena, (room + stack->python_depth) * sizeof *frames);
    size_t depth = 0;
    for (size_t i = 0; frames && i < stack->depth; i++) {
        const known_address *address = look_up(stack->frames[i]);
        frame bare = bare_frame(stack->frames[i]);
        const frame *named = address ? address->frames : &bare;
        size_t count = address ? address->depth : 1;
        for (size_t k = 0; k < count && !is_checker(&named[count - 1]); k++) {
            if (!is_in_adapter(&named[k])) {
                frames[depth++] = named[k];
            }
        }
    }
    for (size_t i = 0; frames && i < stack->python_depth; i++) {
        frames[depth++] = *stack->python_frames[i];
    }
    return (trace){frames, depth, lacks_names};
}

bool frame_is_python(const frame *frame) {
    return frame->module && !strcmp(frame->module, PYTHON_MODULE);
}

bool frame_is_users(const frame *frame) {
    if (python_is_library(frame_is_python(frame) ? frame->file : frame->module)) {
        return false;
    }
    bool is_installed = !python_is_audited(frame_is_python(frame) ? frame->file : frame->module) &&
                        (is_system_path(frame->file) || is_system_path(frame->module));
    return frame->file && !is_installed && !is_vendored(frame->file) && !is_vendored(frame->module);
}

bool frame_may_be_users(const frame *frame) {
    return frame_is_users(frame) ||
           (frame->module && !frame->file && !same_string(frame->function, "_start") &&
            frame_is_users(&(struct frame){.file = "", .module = frame->module}));
}

static bool is_named(const frame *frame) { return frame->function != NULL; }

size_t trace_best_place(trace trace) {
    static bool (*const preferences[])(const frame *) = {frame_is_users, frame_may_be_users,
                                                         frame_is_python, is_named};
    for (size_t i = 0; i < sizeof preferences / sizeof *preferences; i++) {
        for (size_t place = 0; place < trace.depth; place++) {
            if (preferences[i](&trace.frames[place])) {
                return place;
            }
        }
    }
    return 0;
}

size_t symbols_variable_around(uintptr_t address, size_t *before) {
    location place;
    modules_locate(&(void *){(void *)address}, 1, &place);
    query query = query_about(QUERY_GLOBAL, place.module, place.offset);
    query.is_brief = !server_is_named();
    answer answer;
    *before = queries_ask_one(query, &answer) ? place.offset - answer.symbol.start : 0;
    return answer.symbol.size;
}

bool symbols_available(void) {
    return queries_ask(&(query){.kind = QUERY_NOTHING}, 1, &(answer_list){0});
}
