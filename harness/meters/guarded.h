/* The functions of a meter whose records are guarded_holdings. */
#ifndef LEAKLOOP_METERS_GUARDED_H
#define LEAKLOOP_METERS_GUARDED_H

#include "hooks/holdings.h"
#include "meters/meter.h"

void guarded_set_loop(const meter *meter, bool running);
reading guarded_read(const meter *meter, moment moment);
void guarded_stop(const meter *meter);

/* For any meter whose records are holdings, guarded or not. A stack costs little beside such an
 * acquisition, so one suspect site starts them all. */
void trace_holdings(const meter *meter, size_t site);
void watch_peak_of_holdings(const meter *meter, bool watches);

#endif
