#include "explain/holders/library_caches.h"

#include "base/address_set.h"
#include "explain/holders/names.h"
#include "hooks/heap/blocks.h"
#include "stacks/python_frames.h"
#include "stacks/symbols.h"

#include <string.h>

/* A variable leads to an array of buckets, and that to the entries. */
enum { STEPS_TO_ENTRIES = 2 };

typedef struct table_block {
    uintptr_t start;
    size_t size;
    unsigned steps;
} table_block;

typedef struct table {
    LIST(table_block) blocks;
    address_set seen;
    table_block at_hand;
} table;

static bool is_of_library(const known_holder *row, const module *module) {
    return (row->kind == KNOWN_NATIVE_VARIABLE || row->kind == KNOWN_NATIVE_ENTRIES) && module &&
           strstr(base_name(module->path), row->owner);
}

/* Whether one of the innermost `depth` functions has both parts in its name. */
static bool passes_through(const stack *stack, size_t depth, const char *part, const char *other) {
    arena scratch = {0};
    trace trace = symbols_of(stack, &scratch);
    bool passes = false;
    for (size_t i = 0; !passes && i < trace.depth && i < depth; i++) {
        const char *function = trace.frames[i].function;
        passes = function && strstr(function, part) && strstr(function, other);
    }
    arena_release(&scratch);
    return passes;
}

static bool passes_through_file(const stack *stack, const char *part) {
    size_t i = 0;
    while (i < stack->depth &&
           !(stack->frames[i].module && strstr(base_name(stack->frames[i].module->path), part))) {
        i++;
    }
    return i < stack->depth;
}

static bool is_beneath(const known_holder *row, const stack *stack) {
    return row->kind == KNOWN_NATIVE_CALL && passes_through_file(stack, row->owner) &&
           (!row->caller || passes_through_file(stack, row->caller)) &&
           (!row->name || passes_through(stack, SIZE_MAX, row->name, ""));
}

const known_holder *library_call_of(const stack *stack) {
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        if (is_beneath(row, stack)) {
            return row;
        }
    }
    return NULL;
}

const known_holder *library_cache_of(const stack *stack) {
    const module *module = stack->depth > 0 ? stack->frames->module : NULL;
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        if (is_beneath(row, stack)) {
            return row;
        }
        if (is_of_library(row, module) &&
            (row->kind == KNOWN_NATIVE_VARIABLE || passes_through(stack, 1, row->name, ""))) {
            return row;
        }
    }
    return NULL;
}

bool is_of_thread_pool(const stack *stack) {
    const module *module = stack->depth > 0 ? stack->frames->module : NULL;
    bool is = stack->python_depth == 0 && module && python_is_interpreter(module->path) &&
              passes_through(stack, SIZE_MAX, "Py", "");
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        for (size_t i = 0; row->kind == KNOWN_THREAD_POOL && i < stack->python_depth; i++) {
            is |= strstr(stack->python_frames[i]->file, row->owner) &&
                  !strcmp(stack->python_frames[i]->function, row->name);
        }
    }
    return is;
}

bool is_thread_local_storage(const stack *stack) {
    enum { LOADERS_FRAMES = 4 };
    const module *module = stack->depth > 0 ? stack->frames->module : NULL;
    bool is = false;
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        is |= row->kind == KNOWN_THREAD_STORAGE && module &&
              starts_with(base_name(module->path), row->owner) &&
              passes_through(stack, LOADERS_FRAMES, row->name, "");
    }
    return is;
}

bool is_known_reserve(const stack *stack, bool is_filling) {
    bool is = false;
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        size_t depth = row->kind == KNOWN_NATIVE_ARRAYS && is_filling
                           ? stack->depth
                           : row->kind == KNOWN_NATIVE_MAPPINGS;
        for (size_t i = 0; i < depth && i < stack->depth; i++) {
            is |= stack->frames[i].module &&
                  strstr(base_name(stack->frames[i].module->path), row->owner);
        }
    }
    return is || (is_filling && library_call_of(stack));
}

const known_holder *framework_records_of(const stack *stack) {
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        if (row->kind == KNOWN_FRAMEWORK_RECORDS &&
            passes_through(stack, SIZE_MAX, row->owner, row->name)) {
            return row;
        }
    }
    return NULL;
}

bool library_cache_is_ruled_out(const known_holder *row, const stack *stack) {
    if (row->kind == KNOWN_FRAMEWORK_RECORDS) {
        return row->unless && passes_through(stack, SIZE_MAX, row->unless, "");
    }
    for (size_t i = 0; row->unless && i < stack->python_depth; i++) {
        if (strstr(stack->python_frames[i]->file, row->unless)) {
            return true;
        }
    }
    return false;
}

static bool is_cache_variable(const root *root, const module *module, arena *scratch) {
    const char *name = NULL;
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        if (row->kind == KNOWN_NATIVE_VARIABLE && is_of_library(row, module) &&
            (name || (name = names_variable(root, scratch).name)) && strstr(name, row->name)) {
            return true;
        }
    }
    return false;
}

static void add_block(table *table, uintptr_t start, size_t size, unsigned steps) {
    if (size > 0 && address_set_add(&table->seen, start) > 0) {
        (void)LIST_ADD(table->blocks, (table_block){start, size, steps});
    }
}

/* Entries are of one size and link to each other, also those from before the loop. */
static void add_linked(uintptr_t address, const uintptr_t *words, size_t count, void *context) {
    (void)address;
    table *table = context;
    table_block from = table->at_hand;
    for (size_t i = 0; i < count; i++) {
        size_t size = words[i] % sizeof *words == 0 ? blocks_size_at(words[i]) : 0;
        if (from.steps < STEPS_TO_ENTRIES || size == from.size) {
            add_block(table, words[i], size, from.steps + 1);
        }
    }
}

static void add_roots(table *table, const snapshot *snapshot) {
    arena scratch = {0};
    const loaded_file *file = NULL;
    const module *module = NULL;
    for (size_t i = 0; i < snapshot->roots.found.count; i++) {
        const root *each = &snapshot->roots.found.items[i];
        if (each->file != file) {
            file = each->file;
            module = file ? names_locate(file->code).module : NULL;
        }
        if (is_cache_variable(each, module, &scratch)) {
            const node *target = &snapshot->graph.nodes.items[each->pointer.target];
            add_block(table, target->start, target->size, 1);
        }
    }
    arena_release(&scratch);
}

void library_caches_each_block(const snapshot *snapshot, void (*visit)(node_id id, void *context),
                               void *context) {
    static table table;
    memory memory;
    add_roots(&table, snapshot);
    if (table.blocks.count == 0) {
        return;
    }
    for (size_t i = memory_open(&memory) ? 0 : SIZE_MAX; i < table.blocks.count; i++) {
        table_block each = table.at_hand = table.blocks.items[i];
        memory_each_word(&memory, (span){each.start, each.start + each.size}, 0, add_linked,
                         &table);
        if (graph_node_at(&snapshot->graph, each.start) != NO_NODE) {
            visit(graph_node_at(&snapshot->graph, each.start), context);
        }
    }
    memory_close(&memory);
    LIST_RELEASE(table.blocks);
    address_set_release(&table.seen);
}
