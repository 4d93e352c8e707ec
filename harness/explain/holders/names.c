#include "explain/holders/names.h"

#include "explain/holders/classes.h"
#include "stacks/queries.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_NAME = 80 };

location names_locate(uintptr_t code) {
    location found;
    modules_locate(&(void *){(void *)code}, 1, &found);
    return found;
}

bool names_is_users(const module *module) {
    return module && frame_is_users(&(frame){.file = "", .module = module->path});
}

static bool makes(const frame *frame, const char *type) {
    return type && frame->makes && !strcmp(frame->makes, type);
}

const frame *names_maker(const stack *stack, arena *arena) {
    trace trace = symbols_of(stack, arena);
    if (trace.depth == 0) {
        return NULL;
    }
    const frame *end = trace.frames + trace.depth, *maker = trace.frames + trace_best_place(trace);
    /* Every block comes from the same few wrappers and constructors. A wrapper returns void *, and
     * a constructor's callers hand on the type that it returns. */
    while (maker + 1 < end && frame_is_users(maker + 1) &&
           (maker->is_implicit || (maker->takes_out_pointer && !maker->makes) ||
            makes(maker, "void") || makes(maker + 1, maker->makes))) {
        maker++;
    }
    return maker;
}

static size_t length_without_parameters(const char *name) {
    const char *at = strrchr(name, ')');
    if (!at || strchr(at, ':')) {
        return strlen(name);
    }
    for (int depth = 1; depth > 0 && at > name;) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    return at > name ? (size_t)(at - name) : strlen(name);
}

/* Template arguments can run to hundreds of characters. */
static void add_without_arguments(text *out, const char *name) {
    for (int depth = 0; *name; name++) {
        depth += *name == '<';
        text_add_bytes(out, name, depth == 0);
        depth -= depth > 0 && *name == '>';
    }
}

/* Only a template's name starts with one. */
static const char *past_result_type(const char *name) {
    const char *start = name;
    bool is_template = *name && name[strlen(name) - 1] == '>';
    for (int depth = 0; is_template && *name && strncmp(name, "operator", strlen("operator")) != 0;
         name++) {
        depth += (*name == '<' || *name == '(') - (*name == '>' || *name == ')');
        start = *name == ' ' && depth == 0 ? name + 1 : start;
    }
    return start;
}

/* A name as the source has it, without what the compiler adds. */
static void add_plain_name(text *out, const char *name) {
    text bare = {0}, readable = {0};
    text_add_bytes(&bare, name, length_without_parameters(name));
    classes_add_readable(&readable, past_result_type(text_string(&bare)));
    bare.length = 0;
    (readable.length > LONGEST_NAME ? add_without_arguments : text_add)(&bare,
                                                                        text_string(&readable));
    text_add_shortened(out, text_string(&bare), LONGEST_NAME);
    text_release(&bare);
    text_release(&readable);
}

void names_add_frame(text *out, const frame *frame, bool with_place) {
    const char *module = frame->module ? base_name(frame->module) : "";
    if (!frame->function) {
        text_format(out, "%s+0x%" PRIxPTR, module, frame->offset);
        return;
    }
    add_plain_name(out, frame->is_lambda ? "a lambda" : frame->function);
    if (with_place && frame->file) {
        text_format(out, " (%s:%d)", base_name(frame->file), frame->line);
    } else if (with_place && frame->module) {
        text_format(out, " (%s)", module);
    }
}

/* Compilers number their statics as "name.0", and clang calls one in a function "function.name". */
static const char *variable_name(const char *symbol, arena *arena) {
    size_t length = strcspn(symbol, ".@");
    const char *rest = symbol + length;
    if (*rest == '.' && !strchr("0123456789", rest[1]) && strncmp(rest, ".lto_priv.", 10) != 0 &&
        strncmp(rest, ".llvm.", 6) != 0) {
        length += 1 + strcspn(rest + 1, ".@");
    }
    const char *bare = arena_copy(arena, symbol, length);
    text plain = {0};
    add_plain_name(&plain, readable_name(bare ? bare : symbol));
    const char *kept = arena_copy(arena, text_string(&plain), plain.length);
    text_release(&plain);
    return kept;
}

static const char *last_name_in(const char *variable) {
    const char *last = variable;
    for (const char *at = variable; *at; at++) {
        last = *at == ':' || *at == '.' ? at + 1 : last;
    }
    return last;
}

static symbol symbol_at(query_kind kind, module *module, uintptr_t offset) {
    answer answer;
    queries_ask_one(query_about(kind, module, offset), &answer);
    return answer.symbol;
}

variable names_variable(const root *root, arena *arena) {
    if (!root->file) {
        return (variable){root->variable, root->typed};
    }
    module *module = names_locate(root->file->code).module;
    symbol symbol = symbol_at(root->kind == ROOT_THREAD_LOCAL ? QUERY_THREAD_LOCAL : QUERY_GLOBAL,
                              module, root->offset);
    variable found = {.name = symbol.name ? variable_name(symbol.name, arena) : NULL};
    if (found.name && names_is_users(module)) {
        query query = query_about(QUERY_TYPE, module, symbol.start);
        query.name = last_name_in(found.name);
        query.size = symbol.size;
        answer answer;
        if (queries_ask_one(query, &answer)) {
            found.typed = (typed_root){answer.type, root->offset - symbol.start};
        }
    }
    return found;
}

const char *names_static_at(location place, arena *arena) {
    symbol symbol = symbol_at(QUERY_GLOBAL, place.module, place.offset - 1);
    return symbol.name ? variable_name(symbol.name, arena) : NULL;
}

static void add_variable_of_file(text *out, const root *root, const char *written) {
    bool is_thread_local = root->kind == ROOT_THREAD_LOCAL;
    module *module = names_locate(root->file->code).module;
    const char *file = module ? base_name(module->path) : "an unloaded library";
    if (!written) {
        text_format(out, "a %s without a symbol (%s+0x%" PRIxPTR ")",
                    is_thread_local ? "thread-local" : "global", file, root->offset);
        return;
    }
    text_format(out, "%s%s", is_thread_local ? "thread-local " : "", written);
    if (!module || *module->loaded_as) {
        text_format(out, " in %s", file);
    }
}

static void add_stack_slot(text *out, const root *root, const char *written, holder_step *step,
                           arena *arena) {
    if (root->variable) {
        step->function = root->function;
        text_format(out, "%s in %s", written,
                    !root->function ? "?"
                    : strncmp(root->function, "operator()", strlen("operator()"))
                        ? root->function
                        : "a lambda or functor");
        return;
    }
    location place = names_locate(root->code + 1);
    trace trace = symbols_of(&(stack){.depth = root->code != 0, .frames = &place}, arena);
    text_add(out, trace.depth ? "a stack slot of " : "a stack slot");
    if (trace.depth) {
        step->function = trace.frames[trace.depth - 1].function;
        names_add_frame(out, &trace.frames[trace.depth - 1], false);
    }
}

void names_add_root(text *out, const root *root, const char *written, holder_step *step,
                    arena *arena) {
    if (root->file) {
        add_variable_of_file(out, root, written);
    } else if (root->kind == ROOT_STACK) {
        add_stack_slot(out, root, written, step, arena);
    } else {
        static const char *const words[] = {
            [ROOT_THREAD_DATA] = "thread-specific data",
            [ROOT_UNJOINED] = "threads that have ended and were not joined",
            [ROOT_REGISTER] = "a register",
            [ROOT_MAPPING] = "memory that the program mapped",
        };
        text_add(out, words[root->kind]);
    }
    if (root->thread) {
        text_add(out, " on another thread");
    }
}
