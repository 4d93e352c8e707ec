#include "cli/history/history.h"
#include "cli/history/open_leaks.h"
#include "cli/report/wording.h"
#include "cli/results/digest.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"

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

/* The run of the same lane, commit and night, and how its loops compare with a set's. */
typedef struct sibling {
    int64_t row; /* 0 if there is none */
    size_t shared, only_there, only_here;
} sibling;

static sibling find_sibling(database *database, const result_set *set, run_label label) {
    sibling found = {
        .row = database_run(
            database,
            "SELECT id FROM runs WHERE lane = ?1 AND commit_id = ?2"
            " AND date BETWEEN ?3 - ?4 AND ?3 + ?4 ORDER BY date DESC, id DESC LIMIT 1",
            "ssii", label.lane, label.commit, label.date, (int64_t)SECONDS_A_NIGHT)};
    sqlite3_stmt *loops = database_query(
        database,
        "SELECT name, labels, occurrence FROM observations JOIN loops ON id = loop WHERE run = ?",
        "i", found.row);
    while (database_step(database, loops)) {
        const char *labels = (const char *)sqlite3_column_text(loops, 1);
        loop_id id = {database_string(database, loops, 0), labels ? labels : "",
                      (size_t)sqlite3_column_int64(loops, 2)};
        *(result_set_find(set, id) ? &found.shared : &found.only_there) += 1;
    }
    found.only_here = set->loop_count - found.shared;
    return found;
}

static int64_t add_run(database *database, run_label label) {
    return database_run(database,
                        "INSERT INTO runs (lane, commit_id, date) VALUES (?, ?, ?) RETURNING id",
                        "ssi", label.lane, label.commit, label.date);
}

/* A gauge is left out, because it mostly counts again what another meter has. */
static void measure(const loop_result *loop, double bytes[FOOTPRINTS]) {
    for (const meter_record *each = loop->meters; each < loop->meters + loop->meter_count; each++) {
        if (!strcmp(each->meter.name, "rss")) {
            bytes[FOOTPRINT_RESIDENT] = each->final;
        } else if (each->is_judged && each->meter.counts_bytes &&
                   !has_prefix(each->meter.name, "gauge:")) {
            bytes[FOOTPRINT_STEADY] += each->final;
            bytes[FOOTPRINT_PEAK] += each->peak;
        }
    }
}

static void add_observations(database *database, const result_set *set, const char *lane,
                             int64_t run, bool is_latest) {
    for (size_t i = 0; i < set->loop_count; i++) {
        const loop_result *loop = &set->loops[i];
        loop_id id = loop->id;
        database_run(
            database,
            "INSERT OR IGNORE INTO loops (lane, name, labels, occurrence) VALUES (?, ?, ?, ?)",
            "sssi", lane, id.name, id.labels, (int64_t)id.occurrence);
        int64_t row = database_run(
            database,
            "SELECT id FROM loops WHERE lane = ? AND name = ? AND labels = ? AND occurrence = ?",
            "sssi", lane, id.name, id.labels, (int64_t)id.occurrence);
        double bytes[FOOTPRINTS] = {0};
        measure(loop, bytes);
        const char *summary =
            loop->verdict == LEAKLOOP_LEAK ? word_summary(loop, set->arena) : NULL;
        leak_news news = is_latest ? open_leaks_follow(database, row, loop) : (leak_news){0};
        database_run(database, "INSERT INTO observations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     "iiiidddsss", run, row, (int64_t)loop->verdict,
                     (int64_t)is_expected_leak(loop), bytes[FOOTPRINT_STEADY],
                     bytes[FOOTPRINT_PEAK], bytes[FOOTPRINT_RESIDENT], summary, news.worsening,
                     news.unmeasured);
    }
}

/* Only a lane's latest run is shown in full, so only that keeps its files. */
static void keep_files(database *database, const result_set *set, const char *lane, int64_t run) {
    database_run(database,
                 "DELETE FROM files WHERE run IN (SELECT id FROM runs WHERE lane = ? AND id <> ?)",
                 "si", lane, run);
    for (size_t i = 0; i < set->file_count; i++) {
        const char *name = store_printable(set->arena, last_component(set->files[i].path));
        database_run(database, "INSERT INTO files VALUES (?, ?, ?)", "iss", run, name,
                     set->files[i].content);
    }
}

static void add_faults(database *database, const result_set *set, int64_t run) {
    for (size_t i = 0; i < set->fault_count; i++) {
        database_run(database, "INSERT INTO faults VALUES (?, ?, ?)", "iss", run,
                     set->faults[i].path, set->faults[i].cause);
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
    sibling sibling = find_sibling(database, set, label);
    bool is_shard = sibling.row && sibling.shared == 0;
    int64_t run = is_shard ? sibling.row : add_run(database, label);
    if (sibling.shared > 0 && sibling.only_there > 0 && sibling.only_here > 0) {
        const char *cause = "these results are neither a repeat of tonight's run nor a shard with "
                            "loops of its own. Record all shards in one command";
        result_set_add_fault(set, (result_fault){.path = label.commit, .cause = cause});
    }
    database_run(database, "INSERT INTO recordings VALUES (?, ?, ?)", "iii", run, label.date,
                 fingerprint);
    recorded_run latest = latest_run(database, label.lane);
    add_observations(database, set, label.lane, run, latest.row == run);
    add_faults(database, set, run);
    if (latest.row == run) {
        keep_files(database, set, label.lane, run);
    }
    return (recording){is_shard ? RECORDED_AS_SHARD : RECORDED_AS_RUN,
                       latest.row && latest.row != run ? word_run(&latest, set->arena) : NULL};
}
