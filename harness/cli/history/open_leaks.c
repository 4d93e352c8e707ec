#include "cli/history/open_leaks.h"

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
