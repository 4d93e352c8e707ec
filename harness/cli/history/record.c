#include "cli/history/history.h"
#include "cli/history/kept_files.h"
#include "cli/history/retries.h"
#include "cli/history/still_open.h"
#include "cli/report/wording.h"
#include "cli/results/digest.h"
#include "cli/support/dates.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/verdict_names.h"

#include <time.h>

static void date_by_first_loop(const result_set *set, run_label *label) {
    for (size_t i = 0; i < set->loop_count; i++) {
        int64_t start = (int64_t)(set->loops[i].started_us / 1e6);
        if (start > 0 && (!label->has_date || start < label->date)) {
            label->date = start;
            label->has_date = true;
        }
    }
}

/* Its row is 0 if the lane has no run. */
static recorded_run latest_run(database *database, const char *lane) {
    sqlite3_stmt *latest = database_query(
        database,
        "SELECT id, date, commit_id FROM runs WHERE lane = ? ORDER BY date DESC, id DESC LIMIT 1",
        "s", lane);
    recorded_run run = {0};
    if (database_step(database, latest)) {
        run = (recorded_run){sqlite3_column_int64(latest, 0), sqlite3_column_int64(latest, 1),
                             database_string(database, latest, 2)};
    }
    sqlite3_reset(latest);
    return run;
}

/* Results without a date are told apart by their run's id. A failure to run anything has not even
 * that, so it repeats only the lane's latest run. */
static bool is_recorded(database *database, const result_set *set, run_label label,
                        int64_t fingerprint) {
    int64_t only_run = set->loop_count > 0 ? 0 : latest_run(database, label.lane).row;
    return database_run(database,
                        "SELECT 1 FROM recordings JOIN runs ON runs.id = run"
                        " WHERE lane = ?1 AND commit_id = ?2 AND fingerprint = ?3"
                        " AND iif(?4, recordings.date = ?5, ?6 IN (0, run))",
                        "ssiiii", label.lane, label.commit, fingerprint, (int64_t)label.has_date,
                        label.date, only_run);
}

/* The run of the same lane, commit and night, or 0. */
static int64_t tonights_run(database *database, run_label label) {
    return database_run(
        database,
        "SELECT id FROM runs WHERE lane = ?1 AND commit_id = ?2"
        " AND (date BETWEEN ?3 - ?4 AND ?3 + ?4 OR date > ?5) ORDER BY date DESC, id DESC LIMIT 1",
        "ssiii", label.lane, label.commit, label.date, (int64_t)SECONDS_A_NIGHT,
        end_of_the_present());
}

/* A run with a date in the future, from a typo or a wrong clock, was before the next to be
 * recorded. */
static void mend_future_dates(database *database, const char *lane) {
    database_run(database,
                 "UPDATE runs SET date = coalesce((SELECT date FROM runs AS later WHERE lane = ?1"
                 "  AND later.id > runs.id AND later.date <= ?2 ORDER BY id LIMIT 1), date)"
                 " WHERE lane = ?1 AND date > ?2",
                 "si", lane, end_of_the_present());
}

static int64_t add_run(database *database, run_label label) {
    return database_run(database,
                        "INSERT INTO runs (lane, commit_id, date) VALUES (?, ?, ?) RETURNING id",
                        "ssi", label.lane, label.commit, label.date);
}

/* Gauges and pages are left out, because they mostly count again what another meter has. */
static void measure(const loop_result *loop, double bytes[FOOTPRINTS]) {
    for (const meter_record *each = loop->meters; each < loop->meters + loop->meter_count; each++) {
        if (!strcmp(each->meter.name, "rss")) {
            bytes[FOOTPRINT_RESIDENT] = each->final;
        } else if (each->is_judged && each->meter.counts_bytes &&
                   !has_prefix(each->meter.name, "gauge:") &&
                   (meter_has_peak(each->meter.name) || !strcmp(each->meter.name, "mmap"))) {
            bytes[FOOTPRINT_STEADY] += each->final;
            bytes[FOOTPRINT_PEAK] += each->peak;
        }
    }
}

typedef struct recorder {
    database *database;
    run_label label;
    int64_t run;
    bool is_latest, has_repeated_loops;
} recorder;

static int64_t row_of(const recorder *recorder, loop_id id) {
    database_run(recorder->database,
                 "INSERT OR IGNORE INTO loops (lane, name, labels, occurrence) VALUES (?, ?, ?, ?)",
                 "sssi", recorder->label.lane, id.name, id.labels, (int64_t)id.occurrence);
    return database_run(
        recorder->database,
        "SELECT id FROM loops WHERE lane = ? AND name = ? AND labels = ? AND occurrence = ?",
        "sssi", recorder->label.lane, id.name, id.labels, (int64_t)id.occurrence);
}

static void add_observation(const recorder *recorder, const loop_result *loop) {
    database *database = recorder->database;
    int64_t row = row_of(recorder, loop->id);
    double bytes[FOOTPRINTS] = {0};
    measure(loop, bytes);
    const char *summary =
        loop->verdict == LEAKLOOP_LEAK ? word_summary(loop, database->arena) : NULL;
    leak_news news = {0};
    if (recorder->is_latest) {
        news = open_leaks_follow(database, row, loop, recorder->label.commit);
        open_errors_follow(database, row, loop, recorder->label.commit);
    }
    database_run(
        database,
        "INSERT INTO observations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (run, loop) DO UPDATE SET verdict = ?3, expected = ?4, steady = ?5, peak = "
        "?6,"
        " resident = ?7, summary = ?8, worsening = coalesce(?9, worsening), unmeasured = ?10",
        "iiiidddsss", recorder->run, row, (int64_t)loop->verdict, (int64_t)is_expected_leak(loop),
        bytes[FOOTPRINT_STEADY], bytes[FOOTPRINT_PEAK], bytes[FOOTPRINT_RESIDENT], summary,
        news.worsening, news.unmeasured);
    database_run(database,
                 loop->is_quick ? "INSERT OR IGNORE INTO quick_observations VALUES (?, ?)"
                                : "DELETE FROM quick_observations WHERE run = ? AND loop = ?",
                 "ii", recorder->run, row);
}

/* Loops that share a name and labels are told apart by their order, so they go or stay together. */
static bool namesakes_give_way(recorder *recorder, const result_set *set, loop_id id) {
    sqlite3_stmt *earlier =
        database_query(recorder->database,
                       "SELECT occurrence, verdict, (run, loop) IN quick_observations"
                       " FROM loops JOIN observations ON loop = id AND run = ?1 WHERE lane = ?2 "
                       "AND name = ?3 AND labels = ?4",
                       "isss", recorder->run, recorder->label.lane, id.name, id.labels);
    bool give_way = true;
    while (database_step(recorder->database, earlier)) {
        id.occurrence = (size_t)sqlite3_column_int64(earlier, 0);
        give_way &= result_gives_way((leakloop_verdict)sqlite3_column_int(earlier, 1),
                                     sqlite3_column_int(earlier, 2), result_set_find(set, id));
        recorder->has_repeated_loops = true;
    }
    return give_way;
}

/* Returns, for each of the set's loops, whether it has been taken. */
static const bool *add_observations(recorder *recorder, const result_set *set) {
    bool *is_taken = store_array(set->arena, set->loop_count, sizeof *is_taken);
    for (size_t i = 0; i < set->loop_count; i++) {
        loop_id id = set->loops[i].id;
        is_taken[i] = id.occurrence > 1 ? is_taken[i - 1] : namesakes_give_way(recorder, set, id);
        if (is_taken[i]) {
            add_observation(recorder, &set->loops[i]);
        }
        if (is_taken[i] && recorder->has_repeated_loops &&
            (i + 1 == set->loop_count || set->loops[i + 1].id.occurrence == 1)) {
            database_run(recorder->database,
                         "DELETE FROM observations WHERE run = ?1 AND loop IN (SELECT id FROM loops"
                         " WHERE lane = ?2 AND name = ?3 AND labels = ?4 AND occurrence > ?5)",
                         "isssi", recorder->run, recorder->label.lane, id.name, id.labels,
                         (int64_t)id.occurrence);
        }
    }
    return is_taken;
}

static void keep(const recorder *recorder, const char *name, const char *content) {
    if (recorder->is_latest) {
        kept_files_add(recorder->database, recorder->run,
                       (result_file){.path = name, .content = content});
    }
}

static void keep_later(const recorder *recorder, const result_set *set, const bool *is_taken) {
    for (size_t i = 0; i < set->loop_count; i++) {
        if (is_taken[i]) {
            keep(recorder, set->loops[i].file_name, set->loops[i].content);
        }
    }
    for (size_t i = 0; i < set->command_count; i++) {
        keep(recorder, set->commands[i].file_name, set->commands[i].content);
    }
    for (size_t i = 0; i < set->unchecked_count; i++) {
        keep(recorder, set->unchecked[i].file_name, set->unchecked[i].content);
    }
    for (size_t i = 0; i < set->fault_count; i++) {
        kept_files_add_fault(recorder->database, recorder->run, set->faults[i]);
    }
}

/* Of an earlier night with the same commit, only the errors go on. */
static void keep_earlier(const recorder *recorder, const retry *retry, const bool *is_taken,
                         bool is_same_night) {
    const result_set *earlier = retry->earlier, *later = retry->later;
    for (size_t i = 0; is_same_night && i < earlier->loop_count; i++) {
        loop_id first = {earlier->loops[i].id.name, earlier->loops[i].id.labels, 1};
        const loop_result *again = result_set_find(later, first);
        if (!again || !is_taken[again - later->loops]) {
            keep(recorder, earlier->loops[i].file_name, earlier->loops[i].content);
        }
    }
    for (size_t i = 0; is_same_night && i < earlier->unchecked_count; i++) {
        keep(recorder, earlier->unchecked[i].file_name, earlier->unchecked[i].content);
    }
    for (size_t i = 0; i < earlier->command_count; i++) {
        const command_outcome *each = &earlier->commands[i];
        if ((is_same_night || each->verdict != LEAKLOOP_CLEAN) &&
            !retry_replaces_command(retry, each)) {
            keep(recorder, each->file_name, each->content);
        }
    }
    for (size_t i = 0; i < earlier->fault_count; i++) {
        if (!retry_replaces_fault(retry, &earlier->faults[i])) {
            kept_files_add_fault(recorder->database, recorder->run, earlier->faults[i]);
        }
    }
}

recording history_record(database *database, result_set *set, run_label label) {
    int64_t fingerprint = (int64_t)(digest_of_set(set) >> 1);
    if (!label.has_date) {
        date_by_first_loop(set, &label);
    }
    if (is_recorded(database, set, label, fingerprint)) {
        return (recording){.as = RECORDED_BEFORE};
    }
    label.date = label.has_date ? label.date : time(NULL);
    recorded_run before = latest_run(database, label.lane);
    int64_t tonight = tonights_run(database, label);
    recorder recorder = {database, label, .run = tonight ? tonight : add_run(database, label)};
    mend_future_dates(database, label.lane);
    database_run(database, "INSERT INTO recordings VALUES (?, ?, ?)", "iii", recorder.run,
                 label.date, fingerprint);
    recorded_run latest = latest_run(database, label.lane);
    recorder.is_latest = latest.row == recorder.run;

    bool follows_same_commit = recorder.is_latest && same_string(before.commit, label.commit);
    result_set earlier = kept_files_read(database, tonight               ? tonight
                                                   : follows_same_commit ? before.row
                                                                         : 0);
    retry retry = {&earlier, set, label.folders};
    const loop_result *clash = tonight ? retry_find_clash(&retry) : NULL;
    if (clash) {
        const char *cause =
            "these results are neither a repeat of one of tonight's shards nor a shard with "
            "loops of its own. Record all shards in one command";
        result_set_add_fault(set, (result_fault){.path = clash->file_name, .cause = cause});
    }
    const bool *is_taken = add_observations(&recorder, set);
    database_run(database, "DELETE FROM faults WHERE run = ?", "i", recorder.run);
    if (recorder.is_latest) {
        database_run(database,
                     "DELETE FROM files WHERE run IN (SELECT id FROM runs WHERE lane = ?)", "s",
                     label.lane);
    }
    keep_earlier(&recorder, &retry, is_taken, tonight != 0);
    keep_later(&recorder, set, is_taken);
    if (recorder.is_latest) {
        open_errors_review(database, recorder.run, label.commit);
    }
    return (recording){recorder.has_repeated_loops ? RECORDED_AS_RETRY
                       : tonight                   ? RECORDED_AS_SHARD
                                                   : RECORDED_AS_RUN,
                       label.date > end_of_the_present(),
                       latest.row && !recorder.is_latest ? word_run(&latest, set->arena) : NULL};
}
