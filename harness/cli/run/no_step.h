/* What to tell the user of a watched program that takes no step. Both find the run's files by the
 * variables that the program is given. */
#ifndef LEAKLOOP_CLI_RUN_NO_STEP_H
#define LEAKLOOP_CLI_RUN_NO_STEP_H

#include "base/text.h"

/* While it runs. It says nothing if there has been one. */
void no_step_remind(void);

void no_step_explain(text *out);

#endif
