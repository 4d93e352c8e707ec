/* A loop ends at its first conviction, when other things may still be growing. A leak's result
 * records those, so that a known leak hides no other. */
#ifndef LEAKLOOP_MEASUREMENT_UNSETTLED_H
#define LEAKLOOP_MEASUREMENT_UNSETTLED_H

#include "measurement/account.h"

/* Their marks, each once and on a line of its own, by the latest hearings. */
void unsettled_list(const books *books, text *marks);

#endif
