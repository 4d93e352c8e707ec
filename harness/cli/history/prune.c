#include "cli/history/history.h"
#include "cli/support/dates.h"
#include "cli/support/store.h"

/* What a later report may name of the old runs. For a loop that is not clean again straight after
 * its last clean old run: that run, the first leak, each change of the leak with the run before it,
 * and the last sighting. A loop that is gone keeps them only if its leak is open. Verdicts 0 and 1
 * are clean and leak. */
static const char find_bounds[] =
    "INSERT INTO bounds"
    " WITH decided AS ("
    "  SELECT run, loop, verdict, expected, worsening IS NOT NULL AS changed, run IN old AS is_old,"
    "   row_number() OVER in_order AS place, lead(verdict) OVER in_order AS next_verdict,"
    "   lead(worsening) OVER in_order IS NOT NULL AS changes_next"
    "  FROM observations JOIN runs ON runs.id = run"
    "  WHERE verdict IN (0, 1) AND unmeasured IS NULL"
    "   AND loop IN (SELECT loop FROM observations WHERE verdict <> 0)"
    "  WINDOW in_order AS (PARTITION BY loop ORDER BY date, id)),"
    " followed AS ("
    "  SELECT loop, max(place * (verdict = 0 AND is_old)) AS last_good FROM decided GROUP BY loop"
    "  HAVING max(next_verdict IS NULL AND verdict = 1 AND NOT expected)"
    "   OR loop IN (SELECT loop FROM observations WHERE run NOT IN old))"
    " SELECT run, loop FROM decided JOIN followed USING (loop) WHERE is_old AND ("
    "  (place = last_good AND next_verdict IS NOT 0) OR (place > last_good AND"
    "   (place = last_good + 1 OR changed OR changes_next OR next_verdict IS NULL)))";

static const char drop_old[] =
    "DELETE FROM observations WHERE run IN old"
    " AND NOT EXISTS (SELECT 1 FROM bounds"
    "  WHERE bounds.run = observations.run AND bounds.loop = observations.loop);"
    "DELETE FROM files WHERE run IN old;"
    "DELETE FROM faults WHERE run IN old;"
    "DELETE FROM recordings WHERE run IN old AND run NOT IN (SELECT run FROM bounds);"
    "DELETE FROM quick_observations WHERE (run, loop) NOT IN (SELECT run, loop FROM observations);"
    "DELETE FROM loops WHERE id NOT IN (SELECT loop FROM observations)"
    " AND (id NOT IN (SELECT loop FROM open_errors) OR lane NOT IN (SELECT lane FROM runs WHERE id "
    "NOT IN old));"
    "DELETE FROM open_errors WHERE loop NOT IN (SELECT id FROM loops);"
    "DELETE FROM open_leaks WHERE loop NOT IN (SELECT id FROM loops);"
    "DELETE FROM runs WHERE id IN old AND id NOT IN (SELECT run FROM bounds)";

#define LATEST_RUNS                                                                                \
    "(SELECT (SELECT id FROM runs WHERE lane = lanes.lane ORDER BY date DESC, id DESC LIMIT 1)"    \
    " FROM (SELECT DISTINCT lane FROM runs) AS lanes)"

static const char forget_chosen[] =
    "DELETE FROM observations WHERE loop IN chosen AND run NOT IN " LATEST_RUNS ";"
    "DELETE FROM quick_observations WHERE (run, loop) NOT IN (SELECT run, loop FROM observations);"
    "DELETE FROM open_errors WHERE loop IN chosen;"
    "UPDATE observations SET worsening = NULL, unmeasured = NULL WHERE loop IN chosen;"
    "DELETE FROM open_leaks WHERE loop IN chosen"
    " AND loop NOT IN (SELECT loop FROM observations WHERE verdict = 1);"
    "DELETE FROM loops WHERE id IN chosen AND id NOT IN (SELECT loop FROM observations)";

static void require_lane(database *database, const char *lane) {
    if (lane && !database_run(database, "SELECT 1 FROM runs WHERE lane = ?", "s", lane)) {
        database_fail(database, store_format(database->arena, "it has no lane '%s'", lane));
    }
}

int64_t history_prune(database *database, int64_t days, const char *lane) {
    require_lane(database, lane);
    database_execute(
        database, "CREATE TEMP TABLE old (id INTEGER PRIMARY KEY);"
                  "CREATE TEMP TABLE bounds (run INTEGER, loop INTEGER, PRIMARY KEY (run, loop))");
    /* A lane that has stalled is still judged by its latest run. */
    database_run(
        database,
        "INSERT INTO old SELECT id FROM runs WHERE (?2 IS NULL OR lane = ?2)"
        " AND (?1 = 0 OR (id NOT IN " LATEST_RUNS " AND date + ?1 <="
        "  min(?3, (SELECT max(date) FROM runs AS all_runs WHERE all_runs.lane = runs.lane))))",
        "isi", days * SECONDS_A_DAY, lane, end_of_the_present());
    if (days > 0) {
        database_execute(database, find_bounds);
    }
    database_execute(database, drop_old);
    int64_t dropped = database->fault ? 0 : sqlite3_changes(database->connection);
    database->wants_compacting = dropped > 0;
    return dropped;
}

void history_forget(database *database, const char *name, const char *lane) {
    require_lane(database, lane);
    database_execute(database, "CREATE TEMP TABLE chosen (id INTEGER PRIMARY KEY)");
    if (!database_run(database,
                      "INSERT INTO chosen SELECT id FROM loops"
                      " WHERE name = ?1 AND (?2 IS NULL OR lane = ?2) RETURNING id",
                      "ss", name, lane)) {
        database_fail(database, store_format(database->arena, "it has no loop '%s'", name));
    }
    database_execute(database, forget_chosen);
}
