#include "hooks/heap/rebinding.h"

#include "arch/imports.h"
#include "base/files.h"
#include "base/list.h"
#include "hooks/heap/block_table.h"
#include "hooks/heap/blocks.h"
#include "hooks/heap/entry_points.h"
#include "hooks/next.h"
#include "stacks/queries.h"

#include <dlfcn.h>
#include <string.h>

/* An import that is bound to another entry point, or that the loader has yet to bind. */
typedef struct candidate {
import import;
    const entry_point *door; /* NULL once it is dealt with */
} candidate;

static LIST(candidate) candidates;
static extent libraries[PROVIDERS];
static bool is_default[PROVIDERS]; /* an import that is not bound yet will be bound to it */
static unsigned long long changes_seen;

static void *definition_in(void *handle, extent library, const char *name) {
    void *definition = dlsym(handle, name);
    return extent_holds(library, definition) ? definition : NULL;
}

static bool tensors_bypass_malloc(void *handle, extent library) {
    void *(*allocate)(size_t) = definition_in(handle, library, PYTORCH_ALLOCATE);
    void (*release)(void *) = definition_in(handle, library, PYTORCH_FREE);
    if (!allocate || !release || block_table_gap()) {
        return false;
    }
    void *planted = allocate(64);
    bool is_unseen = blocks_size_at((uintptr_t)planted) == 0;
    release(planted);
    return is_unseen;
}

/* By the symbol table, which a build may lack. Its tensors are then seen only by their pages. */
static void *hidden_definition_in(extent library, const char *name) {
    query query = {library.path, name, QUERY_ENTRIES, .is_brief = true,
                   .version = file_version(library.path)};
    answer_list answers = {0};
    queries_ask(&query, 1, &answers);
    uintptr_t found = answers.count == 1 ? library.base + answers.items[0].entry.start : 0;
    LIST_RELEASE(answers);
    return (void *)found;
}

static void *size_call_of(provider_id id, void *handle, extent library) {
    const char *name = providers[id].size_call;
    if (id != PYTORCH) {
        return definition_in(handle, library, name);
    }
    bool is_new = library.start != libraries[id].start;
    return is_new && tensors_bypass_malloc(handle, library) ? hidden_definition_in(library, name)
                                                            : NULL;
}

/* Its library stays open, since its calls may be needed at any time. */
static void look_for(provider_id id) {
    provider *provider = &providers[id];
    extent library =
        provider->file_prefix ? loaded_library_named(provider->file_prefix) : next.allocator;
    bool is_wanted = library.path && (id != PRELOADED || library.start != libraries[LIBC].start);
    void *handle = is_wanted ? dlopen(library.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    provider->size_of = handle ? size_call_of(id, handle, library) : NULL;
    libraries[id] = library;
    is_default[id] = true;
    for (entry_point *door = entry_points; provider->size_of && door->name; door++) {
        if (door->provider == id && (door->original = definition_in(handle, library, door->name))) {
            const void *chosen = program_definition(door->name);
            is_default[id] &= !chosen || chosen == door->original;
        }
    }
}

static void consider(const import *import, void *context) {
    (void)context;
    bool is_mangled = import->name[0] == '_' && import->name[1] == 'Z'; /* as nearly all are */
    if (is_mangled && !providers[PYTORCH].size_of) {
        return;
    }
    for (const entry_point *door = entry_points; door->name; door++) {
        if (door->original && is_mangled == (door->provider == PYTORCH) &&
            *door->name == *import->name && !strcmp(door->name, import->name)) {
            (void)LIST_ADD(candidates, (candidate){*import, door});
        }
    }
}

static int list_candidates(struct dl_phdr_info *file, size_t size, void *context) {
    (void)size;
    if (file->dlpi_adds + file->dlpi_subs != changes_seen) {
        return 1;
    }
    if (!extent_holds(extent_of_file(file), entry_points)) {
        /* PyTorch's allocator is called mostly from its own library. */
        bool with_own =
            providers[PYTORCH].size_of && extent_of_file(file).start == libraries[PYTORCH].start;
        imports_each(file, with_own, consider, context);
    }
    return 0;
}

static bool is_bound_to_door(const candidate *candidate) {
    return candidate->door && import_target(&candidate->import) == candidate->door->original;
}

/* A file's calls are rebound together, or a block could be counted and then freed unseen. */
static void rebind_file(candidate *first, const candidate *end) {
    bool takes_doors[PROVIDERS];
    memcpy(takes_doors, is_default, sizeof takes_doors);
    for (const candidate *each = first; each < end; each++) {
        if (is_bound_to_door(each)) {
            takes_doors[each->door->provider] = true;
        }
    }
    for (candidate *each = first; each < end; each++) {
        const entry_point *door = each->door;
        bool is_unbound = door && import_is_unbound(&each->import);
        if (is_bound_to_door(each) || (is_unbound && takes_doors[door->provider])) {
            if (libraries[door->provider].start != libraries[LIBC].start) {
                blocks_expect_small_ones();
                note_allocator(libraries[door->provider]);
            }
            import_rebind(&each->import, door->counting);
        } else if (is_unbound) {
            continue;
        }
        each->door = NULL;
    }
}

/* As a visitor, so that no file is unloaded meanwhile. */
static int rebind_all(struct dl_phdr_info *file, size_t size, void *is_current) {
    (void)size;
    *(bool *)is_current = file->dlpi_adds + file->dlpi_subs == changes_seen;
    for (size_t first = 0, end = 0; *(bool *)is_current && first < candidates.count; first = end) {
        while (end < candidates.count && candidates.items[end].import.file.start ==
                                             candidates.items[first].import.file.start) {
            end++;
        }
        rebind_file(candidates.items + first, candidates.items + end);
    }
    return 1;
}

void rebind_entry_points(void) {
    bool is_current = false;
    each_loaded_file(rebind_all, &is_current);
    if (is_current) {
        return;
    }
    changes_seen = loader_change_count();
    /* A look-up waits for any library that is still being loaded, whose imports are the loader's.
     */
    program_definition("malloc");
    for (provider_id id = 0; id < PROVIDERS; id++) {
        if (!providers[id].size_of) {
            look_for(id);
        }
    }
    candidates.count = 0;
    each_loaded_file(list_candidates, NULL);
    each_loaded_file(rebind_all, &is_current);
}
