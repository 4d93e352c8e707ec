#include "cli/history/still_open.h"

#include "cli/history/kept_files.h"
#include "cli/report/failures.h"
#include "cli/report/worsening.h"
#include "cli/results/readers.h"

static bool find(database *database, int64_t row, loop_result *loop) {
    sqlite3_stmt *leak =
        database_query(database, "SELECT content FROM open_leaks WHERE loop = ?", "i", row);
    if (!database_step(database, leak)) {
        return false;
    }
    const char *content = (const char *)sqlite3_column_text(leak, 0);
    size_t length = (size_t)sqlite3_column_bytes(leak, 0);
    if (!content || read_loop_result(content, length, database->arena, loop)) {
        database_fail(database, "it holds a leak that cannot be read");
    }
    sqlite3_reset(leak);
    return !database->fault;
}

leak_news open_leaks_follow(database *database, int64_t row, const loop_result *loop,
                            const char *commit) {
    leak_news news = {0};
    loop_result before = {0};
    bool was_open = find(database, row, &before);
    if (loop->verdict == LEAKLOOP_LEAK) {
        bool is_comparable = was_open && loop->finding_count > 0;
        news.worsening = is_comparable ? worsening(loop, &before, database->arena) : NULL;
        /* A quick result would let a quick pass fix what only a thorough loop sees. */
        bool is_less_thorough = was_open && loop->is_quick && !before.is_quick;
        if (!was_open || (news.worsening && !is_less_thorough) ||
            (before.is_quick && !loop->is_quick)) {
            database_run(database, "INSERT OR REPLACE INTO open_leaks VALUES (?, ?)", "is", row,
                         loop->content);
        }
    } else if (loop->verdict == LEAKLOOP_CLEAN && was_open) {
        bool has_leaked_here =
            database_run(database,
                         "SELECT 1 FROM runs JOIN observations ON run = id"
                         " WHERE commit_id = ? AND loop = ? AND verdict = 1 AND NOT expected",
                         "si", commit, row);
        news.unmeasured = unmeasured_leak(loop, &before);
        news.unmeasured = !news.unmeasured && has_leaked_here ? SAME_COMMIT : news.unmeasured;
        if (!news.unmeasured) {
            database_run(database, "DELETE FROM open_leaks WHERE loop = ?", "i", row);
        }
    }
    return news;
}

void open_errors_follow(database *database, int64_t row, const loop_result *loop,
                        const char *commit) {
    if (loop->verdict == LEAKLOOP_ERROR) {
        database_run(database,
                     "INSERT INTO open_errors VALUES (?, 0, ?, ?)"
                     " ON CONFLICT DO UPDATE SET quick = quick AND excluded.quick",
                     "iis", row, (int64_t)loop->is_quick, commit);
    } else {
        database_run(database, "DELETE FROM open_errors WHERE loop = ? AND (quick OR NOT ?)", "ii",
                     row, (int64_t)loop->is_quick);
    }
}

static void note_loops_of(database *database, const result_set *set, const char *command,
                          int64_t run, const char *commit) {
    for (size_t i = 0; i < set->loop_count; i++) {
        const loop_result *loop = &set->loops[i];
        if (!strcmp(loop->run, command)) {
            database_run(database,
                         "INSERT OR IGNORE INTO open_errors SELECT id, ?1, ?2, ?3 FROM loops"
                         " WHERE lane = (SELECT lane FROM runs WHERE id = ?1)"
                         " AND name = ?4 AND labels = ?5 AND occurrence = ?6",
                         "iisssi", run, (int64_t)loop->is_quick, commit, loop->id.name,
                         loop->id.labels, (int64_t)loop->id.occurrence);
        }
    }
}

/* These stay when the failure is replaced, since another shard may have passed for its retry. */
static void note_absent_loops(database *database, int64_t run, const char *commit) {
    database_run(database,
                 "INSERT OR IGNORE INTO open_errors"
                 " SELECT loop, 0, (run, loop) IN quick_observations, ?2 FROM observations"
                 " WHERE run = (SELECT id FROM runs WHERE id <> ?1"
                 "  AND lane = (SELECT lane FROM runs WHERE id = ?1)"
                 "  AND EXISTS (SELECT 1 FROM observations WHERE run = id)"
                 "  ORDER BY date DESC, id DESC LIMIT 1)"
                 " AND loop NOT IN (SELECT loop FROM observations WHERE run = ?1)",
                 "is", run, commit);
}

void open_errors_review(database *database, int64_t run, const char *commit) {
    result_set set = kept_files_read(database, run);
    report judged = {.arena = set.arena};
    for (size_t i = 0; i < set.loop_count; i++) {
        report_add_loop(&judged, &set.loops[i], "");
    }
    database_run(database, "DELETE FROM open_errors WHERE run = ?", "i", run);
    bool has_failure = set.fault_count > 0;
    for (size_t i = 0; i < set.command_count; i++) {
        if (failure_is_error(&judged, &set.commands[i])) {
            has_failure = true;
            note_loops_of(database, &set, set.commands[i].run, run, commit);
        }
    }
    if (has_failure) {
        note_absent_loops(database, run, commit);
    }
}
