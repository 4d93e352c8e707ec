/* What is said of a reserve that fills, beyond who holds it. */
#ifndef LEAKLOOP_EXPLAIN_RESERVES_H
#define LEAKLOOP_EXPLAIN_RESERVES_H

#include "explain/finding.h"
#include "meters/touched.h"

/* Of static memory, only the variable that is being filled counts as the reserve. `name` becomes
 * that variable's, or NULL. */
filling reserve_narrowed(filling found, const char **name, arena *arena);

/* Adds "3 MiB of its 256 MiB are used". */
void reserve_add_use(text *out, const filling *filling);

/* Completes the holders of the touched meter's finding. */
void reserves_explain(finding *finding, arena *arena);

#endif
