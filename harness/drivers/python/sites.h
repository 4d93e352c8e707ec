#ifndef LEAKLOOP_DRIVERS_PYTHON_SITES_H
#define LEAKLOOP_DRIVERS_PYTHON_SITES_H

#include "drivers/loop.h"

/* NULL unless the heap is flagged or suspected. */
finding *heap_finding(const leakloop_run *run);

#endif
