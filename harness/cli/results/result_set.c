#include "cli/results/result_set.h"

#include "base/files.h"
#include "cli/results/digest.h"
#include "cli/results/document.h"
#include "cli/results/readers.h"
#include "cli/results/source_paths.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/run_id.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

void result_set_add_fault(result_set *set, result_fault fault) {
    set->faults = store_grow(set->arena, set->faults, set->fault_count, sizeof fault);
    fault.path = store_printable(set->arena, fault.path);
    fault.cause = store_printable(set->arena, fault.cause);
    set->faults[set->fault_count++] = fault;
}

static void add_unreadable(result_set *set, const char *path, const char *why) {
    const char *cause = store_format(set->arena, "the file cannot be read: %s", why);
    result_set_add_fault(set, (result_fault){path, cause, .is_unreadable = true});
}

static const char *name_of(const result_set *set, result_file file) {
    return store_printable(set->arena, base_name(file.path));
}

static const char *add_loop(result_set *set, result_file file) {
    loop_result loop;
    const char *fault = read_loop_result(file.content, file.length, set->arena, &loop);
    if (!fault) {
        loop.file_name = name_of(set, file);
        loop.content = set->keeps_files ? file.content : NULL;
        loop.digest = digest_of_loop(&loop);
        set->loops = store_grow(set->arena, set->loops, set->loop_count, sizeof loop);
        set->loops[set->loop_count++] = loop;
    }
    return fault;
}

static const char *add_unchecked(result_set *set, result_file file) {
    loop_result test;
    const char *fault = read_unchecked_test(file.content, file.length, set->arena, &test);
    if (!fault) {
        test.file_name = name_of(set, file);
        test.content = set->keeps_files ? file.content : NULL;
        set->unchecked = store_grow(set->arena, set->unchecked, set->unchecked_count, sizeof test);
        set->unchecked[set->unchecked_count++] = test;
    }
    return fault;
}

static const char *add_command(result_set *set, result_file file) {
    command_outcome outcome;
    const char *fault = read_command_outcome(file.content, file.length, set->arena, &outcome);
    if (!fault) {
        outcome.file_name = name_of(set, file);
        outcome.content = set->keeps_files ? file.content : NULL;
        set->commands = store_grow(set->arena, set->commands, set->command_count, sizeof outcome);
        set->commands[set->command_count++] = outcome;
    }
    return fault;
}

void result_set_add_file(result_set *set, result_file file) {
    if (set->keeps_files) {
        file.content = store_require(arena_copy(set->arena, file.content, file.length));
    }
    const char *fault = has_suffix(file.path, OUTCOME_SUFFIX)     ? add_command(set, file)
                        : has_suffix(file.path, UNCHECKED_SUFFIX) ? add_unchecked(set, file)
                                                                  : add_loop(set, file);
    if (fault) {
        add_unreadable(set, file.path, fault);
    }
}

/* `content` is room to read it into. */
static void load_file(result_set *set, const char *path, text *content) {
    const char *fault = document_load(path, content, set->arena);
    if (fault) {
        add_unreadable(set, path, fault);
    } else {
        result_set_add_file(set, (result_file){path, text_string(content), content->length});
    }
}

void result_set_load_file(result_set *set, const char *path) {
    text content = {0};
    load_file(set, path, &content);
    text_release(&content);
}

/* Beside its file, a draft adds nothing: that file still says "unfinished". */
static bool is_lone_draft(const char *path, arena *arena) {
    if (!has_suffix(path, RESULT_SUFFIX DRAFT_SUFFIX) &&
        !has_suffix(path, OUTCOME_SUFFIX DRAFT_SUFFIX)) {
        return false;
    }
    int length = (int)(strlen(path) - strlen(DRAFT_SUFFIX));
    return access(store_format(arena, "%.*s", length, path), F_OK) != 0;
}

/* Returns whether the file has anything to say. `content` is room to read it into. */
static bool add_entry(result_set *set, const char *path, text *content) {
    const char *cause = NULL;
    if (has_suffix(path, RESULT_SUFFIX) || has_suffix(path, OUTCOME_SUFFIX) ||
        has_suffix(path, UNCHECKED_SUFFIX)) {
        load_file(set, path, content);
        return true;
    }
    if (has_suffix(path, CHECKER_SUFFIX)) {
        cause = "a memory checker reported an invalid access; this file has its report";
    } else if (is_lone_draft(path, set->arena)) {
        cause = "the program was killed while it wrote this file";
    }
    if (cause) {
        result_set_add_fault(set, (result_fault){.path = path, .cause = cause});
    }
    return cause != NULL;
}

static void add_folder(result_set *set, const char *folder) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0 && errno == ENOTDIR && access(folder, F_OK) == 0) {
        result_set_load_file(set, folder);
        return;
    }
    if (count < 0) {
        const char *cause = store_format(set->arena, "the folder cannot be read: %m");
        result_set_add_fault(set, (result_fault){folder, cause, .is_unreadable = true});
        return;
    }
    bool has_results = false, has_folders = false;
    text content = {0};
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name, *separator = has_suffix(folder, "/") ? "" : "/";
        has_results |=
            add_entry(set, store_format(set->arena, "%s%s%s", folder, separator, name), &content);
        has_folders |= entries[i]->d_type == DT_DIR && name[0] != '.';
        free(entries[i]);
    }
    free(entries);
    text_release(&content);
    if (!has_results) {
        const char *cause = has_folders
                                ? "the folder holds no result. Folders inside it are not searched, "
                                  "so name each of them"
                                : "the folder holds no result, so nothing was checked";
        result_set_add_fault(set, (result_fault){folder, cause, .is_unreadable = has_folders});
    }
}

static int compare_namesakes(const loop_id *a, const loop_id *b) {
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->labels, b->labels);
}

/* Results that do not say when they began get an order that does not depend on their folders'. */
static int by_start(const void *left, const void *right) {
    const loop_result *a = left, *b = right;
    int order = compare_namesakes(&a->id, &b->id);
    order = order ? order : compare_numbers(a->started_us, b->started_us);
    order = order || a->started_us > 0 ? order : strverscmp(a->file_name, b->file_name);
    order = order ? order : compare_numbers(a->verdict, b->verdict);
    order = order ? order : compare_numbers(leading_growth(a), leading_growth(b));
    return order ? order : (a->digest > b->digest) - (a->digest < b->digest);
}

/* A folder may be named twice, or copied into another. Counting its loops again would make a known
 * leak look new. */
static bool is_copy(const loop_result *a, const loop_result *b) {
    return a->digest == b->digest && (a->started_us > 0 || !strcmp(a->file_name, b->file_name));
}

static int by_ending(const void *left, const void *right) {
    const command_outcome *a = left, *b = right;
    int order = strcmp(a->run, b->run);
    order = order ? order : compare_numbers(a->verdict, b->verdict);
    order = order ? order : compare_numbers(a->has_failed_program, b->has_failed_program);
    return order ? order : compare_numbers(a->exit_status, b->exit_status);
}

static void drop_copied_commands(result_set *set) {
    if (set->command_count == 0) {
        return;
    }
    qsort(set->commands, set->command_count, sizeof *set->commands, by_ending);
    size_t kept = 1;
    for (size_t i = 1; i < set->command_count; i++) {
        if (by_ending(&set->commands[kept - 1], &set->commands[i]) != 0) {
            set->commands[kept++] = set->commands[i];
        }
    }
    set->command_count = kept;
}

static int by_name(const void *left, const void *right) {
    return compare_namesakes(&((const loop_result *)left)->id, &((const loop_result *)right)->id);
}

/* A test is listed once, and not at all if another run has checked it. */
static void drop_needless_unchecked(result_set *set) {
    if (set->unchecked_count == 0) {
        return;
    }
    qsort(set->unchecked, set->unchecked_count, sizeof *set->unchecked, by_name);
    size_t kept = 0;
    for (size_t i = 0; i < set->unchecked_count; i++) {
        loop_result test = set->unchecked[i];
        test.id.occurrence = 1;
        if ((kept == 0 || by_name(&set->unchecked[kept - 1], &test)) &&
            !result_set_find(set, test.id)) {
            set->unchecked[kept++] = test;
        }
    }
    set->unchecked_count = kept;
}

bool result_set_skips(const result_set *set, loop_id id) {
    return set->unchecked_count > 0 &&
           bsearch(&(loop_result){.id = id}, set->unchecked, set->unchecked_count,
                   sizeof *set->unchecked, by_name);
}

static void number_loops(result_set *set) {
    if (set->loop_count == 0) {
        return;
    }
    qsort(set->loops, set->loop_count, sizeof *set->loops, by_start);
    size_t kept = 0;
    for (size_t i = 0; i < set->loop_count; i++) {
        loop_result loop = set->loops[i];
        /* Never NULL: gcc 14 and 15 for Arm read its occurrence whether it is a namesake or not. */
        const loop_result *previous = &set->loops[kept > 0 ? kept - 1 : 0];
        bool is_namesake = kept > 0 && compare_namesakes(&previous->id, &loop.id) == 0;
        if (!is_namesake || !is_copy(previous, &loop)) {
            loop.id.occurrence = is_namesake ? previous->id.occurrence + 1 : 1;
            set->loops[kept++] = loop;
        }
    }
    set->loop_count = kept;
    source_paths_shorten(set->loops, kept);
}

void result_set_finish(result_set *set) {
    drop_copied_commands(set);
    number_loops(set);
    drop_needless_unchecked(set);
}

void result_set_read_folders(result_set *set, const char *const *folders, size_t count) {
    for (size_t i = 0; i < count; i++) {
        add_folder(set, folders[i]);
    }
    result_set_finish(set);
}

static int by_id(const void *wanted, const void *loop) {
    const loop_id *a = wanted, *b = &((const loop_result *)loop)->id;
    int order = compare_namesakes(a, b);
    return order ? order : compare_numbers((double)a->occurrence, (double)b->occurrence);
}

const loop_result *result_set_find(const result_set *set, loop_id id) {
    return set->loop_count ? bsearch(&id, set->loops, set->loop_count, sizeof *set->loops, by_id)
                           : NULL;
}
