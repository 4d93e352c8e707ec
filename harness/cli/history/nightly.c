#include "cli/history/changes.h"
#include "cli/history/history.h"
#include "cli/history/kept_files.h"
#include "cli/history/still_open.h"
#include "cli/report/failures.h"
#include "cli/report/wording.h"
#include "cli/results/readers.h"
#include "cli/support/dates.h"
#include "cli/support/store.h"
#include "model/verdict_names.h"

#include <stdlib.h>

/* A loop of the lane's latest run or of the one before, or one that has ever leaked or is owed a
 * result. */
typedef struct tracked_loop {
    int64_t row;
    loop_id id;
    bool is_recent;
    const char *error_at; /* the commit of an error that has left it without a result, or "" */
    trend trend;
} tracked_loop;

typedef struct tracked_loops {
    tracked_loop *items; /* by row */
    size_t count;
} tracked_loops;

static void read_lanes(database *database, report *report) {
    sqlite3_stmt *runs = database_query(
        database,
        "SELECT lane, id, date, commit_id, lane IS NOT lag(lane) OVER in_order FROM runs"
        " WINDOW in_order AS (ORDER BY lane, date, id) ORDER BY lane, date, id",
        "");
    arena *arena = report->arena;
    while (database_step(database, runs)) {
        if (report->lane_count == 0 || sqlite3_column_int(runs, 4)) {
            report->lanes =
                store_grow(arena, report->lanes, report->lane_count, sizeof(lane_history));
            report->lanes[report->lane_count++] =
                (lane_history){.name = database_string(database, runs, 0)};
        }
        lane_history *lane = &report->lanes[report->lane_count - 1];
        lane->runs = store_grow(arena, lane->runs, lane->run_count, sizeof(recorded_run));
        lane->runs[lane->run_count++] =
            (recorded_run){sqlite3_column_int64(runs, 1), sqlite3_column_int64(runs, 2),
                           database_string(database, runs, 3)};
    }
}

static const recorded_run *latest_run(const lane_history *lane) {
    return &lane->runs[lane->run_count - 1];
}

/* A night on which nothing ran is no measure of what should have. */
static int64_t previous_run_with_loops(database *database, const lane_history *lane) {
    for (size_t i = lane->run_count - 1; i-- > 0;) {
        if (database_run(database, "SELECT 1 FROM observations WHERE run = ?", "i",
                         lane->runs[i].row)) {
            return lane->runs[i].row;
        }
    }
    return 0;
}

static tracked_loops read_loops(database *database, const lane_history *lane) {
    arena *arena = database->arena;
    tracked_loops loops = {0};
    sqlite3_stmt *rows = database_query(
        database,
        "SELECT id, name, labels, occurrence,"
        " id IN (SELECT loop FROM observations WHERE run IN (?1, ?2)) AS is_recent,"
        " (SELECT commit_id FROM open_errors WHERE loop = id AND run <> ?1) AS error_at"
        " FROM loops WHERE lane = (SELECT lane FROM runs WHERE id = ?1)"
        " AND (is_recent OR error_at IS NOT NULL OR id IN (SELECT loop FROM observations WHERE "
        "verdict = 1 AND"
        "  run IN (SELECT id FROM runs WHERE lane = (SELECT lane FROM runs WHERE id = ?1))))"
        " ORDER BY id",
        "ii", latest_run(lane)->row, previous_run_with_loops(database, lane));
    while (database_step(database, rows)) {
        const char *labels = (const char *)sqlite3_column_text(rows, 2);
        loops.items = store_grow(arena, loops.items, loops.count, sizeof(tracked_loop));
        loops.items[loops.count++] = (tracked_loop){
            sqlite3_column_int64(rows, 0),
            {database_string(database, rows, 1), store_format(arena, "%s", labels ? labels : ""),
             (size_t)sqlite3_column_int64(rows, 3)},
            sqlite3_column_int(rows, 4) != 0,
            database_string(database, rows, 5),
            {lane, store_array(arena, lane->run_count, sizeof(observation))},
        };
    }
    return loops;
}

static int by_row(const void *row, const void *loop) {
    int64_t a = *(const int64_t *)row, b = ((const tracked_loop *)loop)->row;
    return (a > b) - (a < b);
}

static observation read_observation(database *database, sqlite3_stmt *row) {
    int64_t verdict = sqlite3_column_int64(row, 1);
    if (verdict < 0 || verdict >= VERDICTS) {
        database_fail(database, "it holds a verdict that does not exist");
        return (observation){0};
    }
    observation read = {true,
                        sqlite3_column_int(row, 3) != 0,
                        sqlite3_column_int(row, 9) != 0,
                        .verdict = (leakloop_verdict)verdict,
                        .summary = database_string(database, row, 2),
                        .worsening = database_string(database, row, 7),
                        .unmeasured = database_string(database, row, 8)};
    for (int kind = 0; kind < FOOTPRINTS; kind++) {
        read.bytes[kind] = (double)sqlite3_column_int64(row, 4 + kind);
    }
    return read;
}

static void read_trends(database *database, const lane_history *lane, tracked_loops loops) {
    for (size_t i = 0; i < lane->run_count && loops.count > 0; i++) {
        sqlite3_stmt *rows =
            database_query(database,
                           "SELECT loop, verdict, summary, expected, steady, peak, "
                           "resident, worsening, unmeasured, (run, loop) IN quick_observations "
                           "FROM observations WHERE run = ?",
                           "i", lane->runs[i].row);
        while (database_step(database, rows)) {
            int64_t row = sqlite3_column_int64(rows, 0);
            tracked_loop *loop = bsearch(&row, loops.items, loops.count, sizeof *loop, by_row);
            if (loop) {
                loop->trend.observations[i] = read_observation(database, rows);
            }
        }
    }
}

static void doubt_quick_passes(const trend *trend) {
    bool precedes_thorough_leak = false;
    for (size_t i = trend->lane->run_count; i-- > 0;) {
        observation *seen = &trend->observations[i];
        seen->is_too_quick = seen->is_quick && precedes_thorough_leak;
        if (seen->is_present && seen->verdict == LEAKLOOP_LEAK) {
            precedes_thorough_leak = !seen->is_quick;
        } else if (is_decided(seen)) {
            precedes_thorough_leak = false;
        }
    }
}

static bool has_open_leak(const trend *trend) {
    for (size_t i = trend->lane->run_count; i-- > 0;) {
        const observation *seen = &trend->observations[i];
        if (is_decided(seen)) {
            return seen->verdict == LEAKLOOP_LEAK && !seen->is_expected;
        }
    }
    return false;
}

/* A leak that was not looked at is not fixed, so it fails until it is looked at or forgotten. */
static void mark_missing(entry *entry, const trend *trend, const char *summary) {
    entry->category = CATEGORY_MISSING;
    entry->summary = summary;
    if (has_open_leak(trend)) {
        entry->counts_as = LEAKLOOP_LEAK;
    }
}

static void offer_to_forget(report *report, entry *entry, const tracked_loop *loop,
                            const char *history) {
    text command = {0};
    text_format(&command, "leakloop history prune %s", *history == '-' ? "./" : "");
    text_add_shell_word(&command, history);
    text_add(&command, " --loop=");
    text_add_shell_word(&command, loop->id.name);
    if (*loop->trend.lane->name) {
        text_add(&command, " --lane=");
        text_add_shell_word(&command, loop->trend.lane->name);
    }
    report_add_fact(report, entry, "To forget it, if that is meant",
                    store_text(report->arena, &command));
}

static entry *add_missing(report *report, const tracked_loop *loop) {
    const lane_history *lane = loop->trend.lane;
    size_t last = lane->run_count - 1;
    while (last > 0 && !loop->trend.observations[last].is_present) {
        last--;
    }
    loop_result *named = store_array(report->arena, 1, sizeof *named);
    named->id = loop->id;
    read_stored_labels(named, report->arena);
    entry *added = report_add_missing(report, named, lane->name);
    if (loop->trend.observations[last].is_present) {
        report_add_fact(report, added, "Last seen", word_run(&lane->runs[last], report->arena));
    }
    if (has_open_leak(&loop->trend)) {
        mark_missing(added, &loop->trend, "it did not run, and its leak was never seen fixed");
    }
    return added;
}

static void mark_open_error(report *report, entry *entry, const char *commit) {
    if (entry->counts_as == LEAKLOOP_CLEAN) {
        entry->category = CATEGORY_MISSING;
        entry->summary = store_format(report->arena, "it has had no %sresult since an error at %s",
                                      entry->loop ? "thorough " : "", commit);
    }
    entry->counts_as = LEAKLOOP_ERROR;
}

static void add_lane(database *database, report *report, const lane_history *lane) {
    result_set set = kept_files_read(database, latest_run(lane)->row);
    tracked_loops loops = read_loops(database, lane);
    read_trends(database, lane, loops);
    size_t found = 0;
    bool agrees = true;
    for (size_t i = 0; i < loops.count; i++) {
        const tracked_loop *loop = &loops.items[i];
        const loop_result *result = result_set_find(&set, loop->id);
        const observation *latest = &loop->trend.observations[lane->run_count - 1];
        agrees &=
            result ? latest->is_present && latest->verdict == result->verdict : !latest->is_present;
        doubt_quick_passes(&loop->trend);
        bool is_owed = has_open_leak(&loop->trend) || *loop->error_at;
        if (!is_owed && (!loop->is_recent || result_set_skips(&set, loop->id))) {
            continue;
        }
        entry *added =
            result ? report_add_loop(report, result, lane->name) : add_missing(report, loop);
        if (latest->is_present && !strcmp(latest->unmeasured, SAME_COMMIT)) {
            added->category = CATEGORY_FLIPPING;
            added->counts_as = LEAKLOOP_LEAK;
            added->summary = "it is clean now, but has leaked at this very commit";
        } else if (latest->is_present && *latest->unmeasured) {
            mark_missing(added, &loop->trend, word_unmeasured(latest->unmeasured, report->arena));
        }
        added->trend = &loop->trend;
        changes_judge(report, added, &set);
        if (*loop->error_at) {
            mark_open_error(report, added, loop->error_at);
        }
        if (added->category == CATEGORY_MISSING && added->counts_as != LEAKLOOP_CLEAN) {
            offer_to_forget(report, added, loop, database->path);
        }
        found += result != NULL;
    }
    if (!agrees || found != set.loop_count) {
        database_fail(database, "its latest run does not agree with the files that it keeps");
    }
    failures_add(report, &set, lane->name);
}

static void add_late_lanes(report *report) {
    double newest = 0;
    for (size_t i = 0; i < report->lane_count; i++) {
        double date = (double)latest_run(&report->lanes[i])->date;
        newest = date > newest && date <= (double)end_of_the_present() ? date : newest;
    }
    for (size_t i = 0; i < report->lane_count; i++) {
        const lane_history *lane = &report->lanes[i];
        if (newest - (double)latest_run(lane)->date > SECONDS_A_NIGHT) {
            entry *late = report_add_other(
                report, CATEGORY_MISSING, LEAKLOOP_CLEAN,
                store_format(report->arena, "the lane '%s'", lane->name),
                "it did not run with the others, so its loops are shown as they last were");
            report_add_fact(report, late, "Last seen", word_run(latest_run(lane), report->arena));
        }
    }
}

/* `record` mends this. It is how an older one has left a history, or one with a wrong clock. */
static void add_runs_behind_the_future(database *database, report *report) {
    for (size_t i = 0; i < report->lane_count; i++) {
        const recorded_run *latest = latest_run(&report->lanes[i]);
        if (latest->date > end_of_the_present() &&
            database_run(
                database,
                "SELECT 1 FROM runs WHERE id > ?1 AND lane = (SELECT lane FROM runs WHERE id = ?1)",
                "i", latest->row)) {
            report_add_other(
                report, CATEGORY_ERROR, LEAKLOOP_ERROR,
                store_format(report->arena, "the lane '%s'", report->lanes[i].name),
                store_format(report->arena,
                             "the runs since %s are not judged, because its date is in the future. "
                             "Recording another run mends that",
                             word_run(latest, report->arena)));
        }
    }
}

void history_report(database *database, report *report) {
    read_lanes(database, report);
    for (size_t i = 0; i < report->lane_count; i++) {
        add_lane(database, report, &report->lanes[i]);
    }
    add_late_lanes(report);
    add_runs_behind_the_future(database, report);
}
