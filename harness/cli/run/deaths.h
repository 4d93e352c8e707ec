/* What it means that processes of a run have failed. A parent is trusted to judge its child, unless
 * it is a shell, which goes on with its next command. Starts as {0}. */
#ifndef LEAKLOOP_CLI_RUN_DEATHS_H
#define LEAKLOOP_CLI_RUN_DEATHS_H

#include "base/text.h"
#include "cli/results/result_set.h"
#include "model/crash_mark.h"

typedef struct deaths {
    text marks; /* the crash_marks that the run left */
} deaths;

typedef struct death_toll {
    int signal;      /* that has killed a process whose end no test expected; or 0 */
    bool ran_loops;  /* that process */
    bool has_failed; /* a program that is meant to run loops has, by its exit status */
} death_toll;

/* Takes over the file of marks, which it removes. */
void deaths_read(deaths *deaths, const char *path);

death_toll deaths_judge(const deaths *deaths, const result_set *set);

/* The mark of the signal that has killed the process, or NULL. */
const crash_mark *deaths_find(const deaths *deaths, double pid);

void deaths_release(deaths *deaths);

#endif
