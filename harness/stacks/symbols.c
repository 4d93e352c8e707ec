#include "stacks/symbols.h"

#include "base/files.h"
#include "base/loaded.h"
#include "base/text.h"
#include "stacks/dwarf.h"
#include "stacks/python_frames.h"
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

static bool starts_with(const char *string, const char *prefix) {
    return string && strncmp(string, prefix, strlen(prefix)) == 0;
}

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

static const known_address *look_up(location location) {
    known_address **bucket = &known[location.offset % BUCKETS];
    for (const known_address *each = *bucket; each; each = each->same_bucket) {
        if (each->location.module == location.module && each->location.offset == location.offset) {
            return each;
        }
    }
    module *module = location.module;
    if (module && !module->debug_info) {
        module->debug_info = libdw_open(module->path, NULL);
    }
    /* A return address may already belong to the next line; one byte back is inside the call. */
    uintptr_t call = location.offset - 1;
    source_place places[MAX_INLINED] = {{0}};
    size_t depth =
        module && module->debug_info ? dwarf_places(module->debug_info, call, places) : 1;
    known_address *found = arena_take(&storage, sizeof *found + depth * sizeof(frame));
    if (!found) {
        return NULL;
    }
    for (size_t i = 0; i < depth; i++) {
        found->frames[i] = (frame){.function = readable_name(places[i].function),
                                   .file = full_path(places[i].folder, places[i].file),
                                   .line = places[i].line,
                                   .module = module ? module->path : NULL,
                                   .offset = call,
                                   .makes = places[i].makes,
                                   .takes = places[i].takes,
                                   .takes_out_pointer = places[i].takes_out_pointer,
                                   .is_lambda = places[i].is_lambda,
                                   .is_implicit = places[i].is_implicit};
    }
    found->location = location;
    found->depth = depth;
    found->same_bucket = *bucket;
    return *bucket = found;
}

/* clang links its sanitizers into the program, so there only their names give them away. */
static bool is_checker(const known_address *address) {
    static const char *const modules[] = {"/libasan.", "/libtsan.", "/liblsan.", "/libclang_rt.",
                                          "/vgpreload_"};
    static const char *const functions[] = {"__asan",          "__tsan",           "__lsan",
                                            "__msan",          "__sanitizer",      "__interceptor_",
                                            "___interceptor_", "asan_thread_start"};
    const frame *frame = &address->frames[address->depth - 1];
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

/* What leakloop's headers have put into the program to repeat its tests. */
static bool is_in_adapter(const frame *frame) {
    const char *slash = frame->file ? strrchr(frame->file, '/') : NULL;
    return slash && (!strcmp(slash, "/leakloop-check.h") || !strcmp(slash, "/leakloop-gtest.hpp"));
}

static trace name_frames(const stack *stack, arena *arena) {
    size_t room = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        const known_address *address = look_up(stack->frames[i]);
        room += address ? address->depth : 0;
    }
    frame *frames = arena_take(arena, (room + stack->python_depth) * sizeof *frames);
    size_t depth = 0;
    for (size_t i = 0; frames && i < stack->depth; i++) {
        const known_address *address = look_up(stack->frames[i]);
        for (size_t k = 0; address && !is_checker(address) && k < address->depth; k++) {
            if (depth < room && !is_in_adapter(&address->frames[k])) {
                frames[depth++] = address->frames[k];
            }
        }
    }
    for (size_t i = 0; frames && i < stack->python_depth; i++) {
        frames[depth++] = *stack->python_frames[i];
    }
    return (trace){frames, depth};
}

typedef struct errand {
    const stack *stack;
    arena *arena;
    trace trace;
} errand;

static void run_errand(void *context) {
    errand *errand = context;
    errand->trace = name_frames(errand->stack, errand->arena);
}

trace symbols_of(const stack *stack, arena *arena) {
    errand errand = {.stack = stack, .arena = arena};
    call_with_room(run_errand, &errand);
    return errand.trace;
}

bool frame_is_python(const frame *frame) {
    return frame->module && !strcmp(frame->module, PYTHON_MODULE);
}

bool frame_is_users(const frame *frame) {
    if (python_is_library(frame_is_python(frame) ? frame->file : frame->module)) {
        return false;
    }
    return frame->file && !is_system_path(frame->file) && !is_system_path(frame->module) &&
           !is_vendored(frame->file) && !is_vendored(frame->module);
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

typedef struct variable_quest {
    location place;
    GElf_Off before;
    size_t size;
} variable_quest;

static void find_variable(void *context) {
    variable_quest *quest = context;
    Dwfl *session;
    Dwfl_Module *file =
        quest->place.module ? libdw_open(quest->place.module->path, &session) : NULL;
    if (file) {
        GElf_Sym entry;
        bool is_found = libdw_load()->dwfl_module_addrinfo(
            file, quest->place.offset, &quest->before, &entry, NULL, NULL, NULL);
        quest->size = is_found && quest->before < entry.st_size ? entry.st_size : 0;
        libdw_load()->dwfl_end(session);
    }
}

size_t symbols_variable_around(uintptr_t address, size_t *before) {
    variable_quest quest = {0};
    modules_locate(&(void *){(void *)address}, 1, &quest.place);
    call_with_room(find_variable, &quest);
    *before = quest.before;
    return quest.size;
}

bool symbols_available(void) { return libdw_load() != NULL; }
