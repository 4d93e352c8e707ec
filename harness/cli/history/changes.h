/* What a loop's earlier runs say about its latest. */
#ifndef LEAKLOOP_CLI_HISTORY_CHANGES_H
#define LEAKLOOP_CLI_HISTORY_CHANGES_H

#include "cli/report/report.h"

/* Refines the category of an entry that has a trend, and adds the commits that matter. */
void changes_judge(report *report, entry *entry, const result_set *latest_set);

#endif
