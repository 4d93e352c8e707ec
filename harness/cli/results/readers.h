/* Turns the content of a file into what it says. A reader returns NULL, or why the file cannot be
 * trusted. */
#ifndef LEAKLOOP_CLI_RESULTS_READERS_H
#define LEAKLOOP_CLI_RESULTS_READERS_H

#include "base/pages.h"
#include "model/run_id.h"
#include "result/result.h"

/* Leaves the loop's occurrence at 0: that depends on the other loops. */
const char *read_loop_result(const char *content, size_t length, arena *arena, loop_result *loop);

/* It has only an id, labels, a run and an explanation. */
const char *read_unchecked_test(const char *content, size_t length, arena *arena,
                                loop_result *test);

const char *read_command_outcome(const char *content, size_t length, arena *arena,
                                 command_outcome *outcome);

/* Fills in the labels of a loop of which only the id is known. */
void read_stored_labels(loop_result *loop, arena *arena);

#endif
