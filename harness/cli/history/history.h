/* What can be done with an open history. Failures are left in the database. */
#ifndef LEAKLOOP_CLI_HISTORY_HISTORY_H
#define LEAKLOOP_CLI_HISTORY_HISTORY_H

#include "cli/history/database.h"
#include "cli/report/report.h"
#include "cli/support/flags.h"

typedef struct run_label {
    const char *lane, *commit;
    bool has_date;
    int64_t date;
    words folders;
} run_label;

typedef struct recording {
    enum { RECORDED_BEFORE, RECORDED_AS_RUN, RECORDED_AS_SHARD, RECORDED_AS_RETRY } as;
    bool is_in_future;
    const char *later_run; /* NULL, or the lane's latest if it is another */
} recording;

/* `set` is finished and has kept its files. It gets a fault if it clashes with another shard. */
recording history_record(database *database, result_set *set, run_label label);

/* Adds each lane's latest run to the report, with what the earlier ones say about it. */
void history_report(database *database, report *report);

/* Drops what is `days` or more older than its lane's newest run, or than now if that is earlier, in
 * one lane or, given NULL, in all. Returns the number of runs that are gone. */
int64_t history_prune(database *database, int64_t days, const char *lane);

/* Drops all but the latest run from the past of the loops that have this name. `lane` may be NULL.
 */
void history_forget(database *database, const char *name, const char *lane);

#endif
