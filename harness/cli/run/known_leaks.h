/* Tells the program which of its loops leak in the baseline, in the form that exemptions.h gives.
 */
#ifndef LEAKLOOP_CLI_RUN_KNOWN_LEAKS_H
#define LEAKLOOP_CLI_RUN_KNOWN_LEAKS_H

#include "cli/results/result_set.h"

/* Writes the file and sets the variable. Returns false with the cause in errno. */
bool known_leaks_offer(const result_set *baseline, const char *path);

#endif
