/* What is said of a reserve that fills, beyond who holds it. */
#ifndef LEAKLOOP_EXPLAIN_RESERVES_H
#define LEAKLOOP_EXPLAIN_RESERVES_H

#include "explain/finding.h"
#include "meters/touched.h"

/* Adds "3 MiB of its 256 MiB are used". */
void reserve_add_use(text *out, const filling *filling);

/* Completes the holders of the touched meter's finding. */
void reserves_explain(finding *finding, arena *arena);

#endif
