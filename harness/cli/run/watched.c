#include "cli/run/watched.h"

#include "base/files.h"
#include "cli/results/document.h"
#include "cli/results/merge.h"
#include "cli/results/readers.h"
#include "cli/run/run_files.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/run_id.h"
#include "result/words.h"
#include "result/writer.h"
#include "verdict/schedule.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct stored {
    const char *path;
    loop_result result;
    double worker_of;
    bool is_changed, is_void;
} stored;

static int earlier_first(const void *a, const void *b) {
    return compare_numbers(((const stored *)a)->result.started_us,
                           ((const stored *)b)->result.started_us);
}

static void give_reason(stored *each, reason reason, const char *explanation) {
    loop_result *result = &each->result;
    result->verdict = verdict_for(reason);
    result->reason = reason_name(reason);
    result->explanation = explanation;
    result->watch->reason_so_far = "";
    if (result->verdict == LEAKLOOP_CLEAN) {
        result->suspect_count = result->cause_count = 0;
    }
    each->is_changed = true;
}

/* A process that a signal has ended could not say how that came. */
static void take_ending(stored *each, ending ending, const deaths *deaths) {
    loop_result *result = &each->result;
    const crash_mark *death = deaths_find(deaths, result->pid);
    int signal = death                                                     ? death->number
                 : result->pid == ending.pid && WIFSIGNALED(ending.status) ? WTERMSIG(ending.status)
                                                                           : 0;
    if (each->worker_of && death && result->watch->ended_after == 0) {
        result->watch->killed_after = ((double)death->microseconds - result->started_us) / 1e6;
    }
    reason so_far = reason_named(result->watch->reason_so_far);
    bool is_short = result->watch->shortage && !result->watch->shortage->has_recovered;
    if (signal == SIGKILL && ending.has_kill_for_memory && result->verdict != LEAKLOOP_LEAK &&
        (is_short || !each->worker_of)) {
        give_reason(each, REASON_OUT_OF_MEMORY, OUT_OF_MEMORY_WORDS ", and the kernel killed it");
    } else if (reason_named(result->reason) == REASON_UNFINISHED && so_far && !is_short &&
               ending_is_stop(ending)) {
        give_reason(each, so_far,
                    verdict_for(so_far) == LEAKLOOP_CLEAN
                        ? ""
                        : "the run was stopped before its steps could tell");
    }
}

/* Under a limit on address space, a watch may have had to end before memory ran out. */
static bool hand_shortage_back(const stored *later, stored *all) {
    for (stored *each = all; !*later->result.watch->step && each < later; each++) {
        if (each->result.pid == later->result.pid && each->result.watch) {
            each->result.watch->shortage = later->result.watch->shortage;
            each->is_changed = true;
            if (each->result.verdict != LEAKLOOP_LEAK &&
                reason_named(later->result.reason) == REASON_OUT_OF_MEMORY) {
                give_reason(each, REASON_OUT_OF_MEMORY, later->result.explanation);
            }
            return true;
        }
    }
    return false;
}

/* Such a process is no trainer: it has run short of memory and coped, or has called a module a few
 * times beside one that trains. */
static bool is_void(const stored *each, ending ending, bool has_trainer) {
    const loop_result *result = &each->result;
    return !*result->watch->step ? ending.status == 0
                                 : has_trainer && result->watch->is_tentative &&
                                       reason_named(result->reason) == REASON_TOO_SHORT;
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
    return !(worker_count > 0 || parent->is_changed) ||
           result_write(parent->path, &loop_type, &parent->result);
}

bool watched_complete(const char *folder, const char *run_id, ending ending, deaths *deaths,
                      text *out, arena *arena) {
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
        } else if (has_suffix(paths.items[i], CRASH_SUFFIX)) {
            deaths_read(deaths, paths.items[i]);
        } else if (has_suffix(paths.items[i], RESULT_SUFFIX DRAFT_SUFFIX)) {
            /* A pool stops its workers with a signal, which may come in the middle of a write.
             * Without its result, that draft would make a later report an error. */
            unlink(paths.items[i]);
        }
    }
    qsort(all, count, sizeof *all, earlier_first);
    bool has_trainer = false;
    for (stored *each = all; each < all + count; each++) {
        if (each->result.watch) {
            take_ending(each, ending, deaths);
            each->is_void = hand_shortage_back(each, all);
            has_trainer |= !each->worker_of && each->result.iterations >= START_UP;
        }
    }
    bool is_written = true;
    for (stored *each = all; each < all + count; each++) {
        each->is_void |= each->result.watch && is_void(each, ending, has_trainer);
        if (!each->worker_of && !each->is_void) {
            is_written &= complete(each, all, count, arena);
            content.length = 0;
            words_add_message(&content, &each->result);
            text_format(out, "%s\n", text_string(&content));
        }
    }
    text_release(&content);
    /* Those of a process that took no step go too, or they could pass for a check of it. */
    for (const stored *each = all; each < all + count; each++) {
        if ((each->worker_of || each->is_void) && is_written) {
            unlink(each->path);
        }
    }
    return is_written;
}

void watched_tidy(const char *folder, const char *run_id, arena *arena) {
    words paths = {0};
    run_files_list(folder, run_id, &paths, arena);
    for (size_t i = 0; i < paths.count; i++) {
        if (has_suffix(paths.items[i], STEPS_SUFFIX) ||
            has_suffix(paths.items[i], SCRIPTS_SUFFIX)) {
            unlink(paths.items[i]);
        }
    }
}
