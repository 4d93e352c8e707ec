/* The meters that the user has chosen to go without: a list of names, with commas between. */
#ifndef LEAKLOOP_METERS_SKIPPED_H
#define LEAKLOOP_METERS_SKIPPED_H

#include "meters/meter.h"
#include "model/options.h"

bool meter_is_skipped(const meter *meter);

/* Returns false after naming, in `error`, one that is no meter. */
bool skipped_meters_exist(text *error);

#endif
