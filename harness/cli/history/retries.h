/* What a later recording of the same commit does to an earlier one. docs/reference/command.md has
 * the rules. */
#ifndef LEAKLOOP_CLI_HISTORY_RETRIES_H
#define LEAKLOOP_CLI_HISTORY_RETRIES_H

#include "cli/results/result_set.h"
#include "cli/support/flags.h"

typedef struct retry {
    const result_set *earlier, *later;
    words folders; /* that the later was read from */
} retry;

/* Whether the earlier's command or fault has been done again, and so is dropped. */
bool retry_replaces_command(const retry *retry, const command_outcome *command);
bool retry_replaces_fault(const retry *retry, const result_fault *fault);

/* Returns NULL, or a loop of the later that an earlier command has too, though each of the two also
 * has loops that the other lacks. */
const loop_result *retry_find_clash(const retry *retry);

/* Whether the result of a loop gives way to `later`, which is NULL if that lacks it. */
bool result_gives_way(leakloop_verdict verdict, bool is_quick, const loop_result *later);

#endif
