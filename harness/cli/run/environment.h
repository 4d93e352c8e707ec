/* The environment in which a measured program starts. */
#ifndef LEAKLOOP_CLI_RUN_ENVIRONMENT_H
#define LEAKLOOP_CLI_RUN_ENVIRONMENT_H

#include "base/text.h"
#include "cli/results/result_set.h"

/* Sets it in this process, with the library and the Python package that were built or installed
 * with this command. A path that a variable cannot hold is named by a descriptor of this process,
 * opened with `open_flags`: O_CLOEXEC, unless the program is to replace the process.
 * `watched` is the command of `leakloop watch`, or NULL. */
bool environment_prepare(int open_flags, char *const *watched, arena *arena, text *error);

/* Tells the program which of its loops leak in the baseline, in the file and the variable that
 * exemptions.h describes. Returns false with the cause in errno. */
bool known_leaks_offer(const result_set *baseline, const char *path);

/* The same for the list of flagged_holders.h, which the program adds to. */
bool flagged_holders_offer(const result_set *baseline, const char *path);

#endif
