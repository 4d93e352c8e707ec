#include "cli/run/watched.h"

#include "base/files.h"
#include "cli/results/readers.h"
#include "cli/run/merging.h"
#include "cli/run/run_files.h"
#include "cli/run/workers.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/options.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct stored {
    const char *path;
    json_t *json;
    double worker_of;
} stored;

static int earlier_first(const void *a, const void *b) {
    return compare_numbers(number_at(((const stored *)a)->json, "started_us"),
                           number_at(((const stored *)b)->json, "started_us"));
}

static bool rewrite(const stored *result) {
    char *dumped = store_require(json_dumps(result->json, JSON_REAL_PRECISION(12)));
    text content = {0};
    text_format(&content, "%s\n", dumped);
    free(dumped);
    bool is_written = file_replace(result->path, &content);
    text_release(&content);
    return is_written;
}

static bool complete(const stored *parent, const stored *all, size_t count, arena *arena) {
    json_t *workers = store_require(json_array());
    for (const stored *each = all; each < all + count; each++) {
        if (each->worker_of == number_at(parent->json, "pid")) {
            json_array_append(workers, each->json);
        }
    }
    bool has_workers = json_array_size(workers) > 0;
    if (has_workers) {
        workers_fold_into(parent->json, workers, arena);
    }
    json_decref(workers);
    return !has_workers || rewrite(parent);
}

bool watched_complete(const char *folder, const char *run_id, text *out, arena *arena) {
    words paths = {0};
    run_files_list(folder, run_id, &paths, arena);
    stored *all = store_array(arena, paths.count, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < paths.count; i++) {
        /* One that cannot be read is left for the summary, which says so. */
        json_t *json = has_suffix(paths.items[i], RESULT_SUFFIX)
                           ? json_load_file(paths.items[i], 0, NULL)
                           : NULL;
        if (json) {
            all[count++] = (stored){paths.items[i], json,
                                    number_at(json_object_get(json, "watch"), "worker_of")};
        }
    }
    qsort(all, count, sizeof *all, earlier_first);
    bool is_written = true;
    for (const stored *each = all; each < all + count; each++) {
        if (!each->worker_of) {
            is_written &= complete(each, all, count, arena);
            text_format(out, "%s\n", string_at(each->json, "message"));
        }
    }
    /* Those of a process that took no step go too, or they could pass for a check of it. */
    for (const stored *each = all; each < all + count; each++) {
        if (each->worker_of && is_written) {
            unlink(each->path);
        }
        json_decref(each->json);
    }
    return is_written;
}

void watched_explain_no_step(text *out) {
    const char *name = variable_value(STEP_VARIABLE);
    if (name) {
        text_add(out, "no function called ");
        text_add_quoted(out, name);
        text_add(out, " ran, so nothing was checked. Pass --step a Python function, as `step`, "
                      "`Class.method` or `module.function`, or one in C or C++, as `step` or "
                      "`Class::method`. A native program must be linked dynamically and have its "
                      "symbols, and -g if the function is inlined. Give the class or module too if "
                      "a script starts an installed program, or has such a function itself");
    } else {
        text_add(out, "no optimizer of PyTorch took a step, so nothing was checked. Pass --step "
                      "FUNCTION to name what runs once a step");
    }
    text_add(out, ". Python must be started without -E, -I or -S");
}
