/* Gives what older results do not say, once, as they are read. Each takes the JSON that it was read
 * from. */
#ifndef LEAKLOOP_CLI_RESULTS_UPGRADE_H
#define LEAKLOOP_CLI_RESULTS_UPGRADE_H

#include "base/pages.h"
#include "result/result.h"

#include <jansson.h>

void upgrade_frame(stack_frame *frame, const json_t *json);

/* Afterwards every meter that the loop accuses has a cause. */
void upgrade_result(loop_result *loop, const json_t *json, arena *arena);

#endif
