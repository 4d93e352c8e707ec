/* Keeps a loop from passing whose body has a section that its test framework runs only once. */
#ifndef LEAKLOOP_DRIVERS_SUITES_SECTIONS_H
#define LEAKLOOP_DRIVERS_SUITES_SECTIONS_H

#include "drivers/loop.h"

/* For a loop that is decided, while its meters still run. As own work. */
void sections_check(leakloop_run *run);

#endif
