/* What one run comes to: its loops, its checkers and the way its command ended. */
#ifndef LEAKLOOP_CLI_RUN_SUMMARY_H
#define LEAKLOOP_CLI_RUN_SUMMARY_H

#include "cli/report/report.h"
#include "cli/run/deaths.h"
#include "cli/run/launch.h"
#include "cli/run/memcheck.h"

/* Starts with only the first two set, and in `report` only what that starts with. */
typedef struct summary {
    bool is_watch;
    report report; /* of the loops, the unchecked tests and the files that cannot be read */
    result_set set;
    checker_findings checkers;
    deaths deaths;
    text messages; /* of the watched processes */
    /* The command's own verdict, apart from its loops, and the reason if that is not clean. */
    leakloop_verdict command_verdict;
    text command_fault;
    bool has_failed_program; /* whatever the command's status */
    bool was_stopped;        /* a watch, by SIGTERM: its status is then the program's own */
} summary;

/* Takes in the files that this run left in the folder, and no others, and judges its loops.
 * `baseline` may be NULL. */
void summary_collect(summary *summary, const char *folder, const char *run_id,
                     const result_set *baseline, ending ending);

/* Call after summary_collect(). */
void summary_judge_command(summary *summary, const char *run_id, ending ending);

leakloop_verdict summary_verdict(const summary *summary);

/* For `git bisect run`: 0, 1 if a leak was seen whatever else went wrong, or CANNOT_TELL. */
enum { CANNOT_TELL = 125 };
int summary_bisect_status(const summary *summary);

void summary_release(summary *summary);

#endif
