#include "cli/run/watched.h"

#include "cli/results/document.h"
#include "cli/results/merge.h"
#include "cli/results/readers.h"
#include "cli/run/run_files.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/options.h"
#include "result/words.h"
#include "result/writer.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct stored {
    const char *path;
    loop_result result;
    double worker_of;
} stored;

static int earlier_first(const void *a, const void *b) {
    return compare_numbers(((const stored *)a)->result.started_us,
                           ((const stored *)b)->result.started_us);
}

static bool complete(stored *parent, stored *all, size_t count, arena *arena) {
    loop_result **workers = NULL;
    size_t worker_count = 0;
    for (stored *each = all; parent->result.watch && each < all + count; each++) {
        if (each->worker_of && each->worker_of == parent->result.pid) {
            STORE_ADD(arena, workers, worker_count, &each->result);
        }
    }
    if (worker_count > 0) {
        merge_workers(&parent->result, workers, worker_count, arena);
    }
    return worker_count == 0 || result_write(parent->path, &loop_type, &parent->result);
}

bool watched_complete(const char *folder, const char *run_id, text *out, arena *arena) {
    words paths = {0};
    run_files_list(folder, run_id, &paths, arena);
    stored *all = store_array(arena, paths.count, sizeof *all);
    size_t count = 0;
    text content = {0};
    for (size_t i = 0; i < paths.count; i++) {
        /* One that cannot be read is left for the summary, which says so. */
        stored *each = &all[count];
        each->path = paths.items[i];
        if (has_suffix(each->path, RESULT_SUFFIX) && !document_load(each->path, &content, arena) &&
            !read_loop_result(text_string(&content), content.length, arena, &each->result)) {
            each->worker_of = each->result.watch ? each->result.watch->worker_of : 0;
            count++;
        }
    }
    qsort(all, count, sizeof *all, earlier_first);
    bool is_written = true;
    for (stored *each = all; each < all + count; each++) {
        if (!each->worker_of) {
            is_written &= complete(each, all, count, arena);
            content.length = 0;
            words_add_message(&content, &each->result);
            text_format(out, "%s\n", text_string(&content));
        }
    }
    text_release(&content);
    /* Those of a process that took no step go too, or they could pass for a check of it. */
    for (const stored *each = all; each < all + count; each++) {
        if (each->worker_of && is_written) {
            unlink(each->path);
        }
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
                      "the name of a function that runs once a step");
    }
    text_add(out, ". Python must be started without -E, -I or -S");
}
