/* The outputs that `report` and `history report` share. */
#ifndef LEAKLOOP_CLI_FORMATS_PUBLISH_H
#define LEAKLOOP_CLI_FORMATS_PUBLISH_H

#include "cli/report/report.h"
#include "cli/support/flags.h"

typedef enum report_format { FORMAT_HTML, FORMAT_JUNIT, FORMAT_MARKDOWN, FORMATS } report_format;

typedef struct outputs {
    const char *paths[FORMATS]; /* NULL if not asked for */
    bool annotates;
} outputs;

enum { PUBLISH_FLAGS = FORMATS + 3 };

/* Gives the flags that set `outputs` and the report's choices. */
void publish_flags(flag flags[PUBLISH_FLAGS], outputs *outputs, report *report);

/* Refuses outputs that would replace each other, a result, or `input`, which may be NULL. */
bool publish_check(const outputs *outputs, const char *input, text *error);

/* Finishes the report, writes all that it can and sums up on standard error. Returns the report's
 * verdict, or an error if something could not be written. */
leakloop_verdict publish(report *report, const outputs *outputs);

/* `leakloop report` */
subcommand report_command;

#endif
