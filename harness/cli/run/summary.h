/* What one run comes to: its loops, its checkers and the way its command ended. Starts as {0}. */
#ifndef LEAKLOOP_CLI_RUN_SUMMARY_H
#define LEAKLOOP_CLI_RUN_SUMMARY_H

#include "cli/run/deaths.h"
#include "cli/run/memcheck.h"
#include "model/verdict_names.h"

typedef struct summary {
    bool is_watch;
    size_t loops[VERDICTS], expected_leaks; /* each loop is in one count */
    size_t quick_loops;
    checker_findings checkers;
    deaths deaths;
    bool child_crashed;
    text failures; /* a line for each cause, and for each other loop that is not clean; or each
                    * watched process's message */
    size_t unlisted;
    /* The command's own verdict, apart from its loops, and the reason if that is not clean. */
    leakloop_verdict command_verdict;
    text command_fault;
    text remarks;
    size_t remark_count;
} summary;

/* Takes in the files that this run left in the folder, and no others. */
void summary_collect(summary *summary, const char *folder, const char *run_id, arena *arena);

/* `status` is from waitpid(). Call after summary_collect(). */
void summary_judge_command(summary *summary, int status);

leakloop_verdict summary_verdict(const summary *summary);

/* `folder` is NULL if the results are not kept. */
void summary_print(const summary *summary, const char *folder);

void summary_release(summary *summary);

#endif
