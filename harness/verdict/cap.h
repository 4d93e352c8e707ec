/* Stops a loop whose growth would use up the machine before the rule could speak. */
#ifndef LEAKLOOP_VERDICT_CAP_H
#define LEAKLOOP_VERDICT_CAP_H

#include "model/reading.h"

/* The current climb: it starts again whenever half of it is given back, unless the level has dipped
 * as far before and stays above its base. Starts as {0}. */
typedef struct climb {
    int64_t base, top;
    int64_t largest_step;
    uint64_t steps;
    uint64_t samples, samples_at_top; /* since the first step */
    uint64_t refusals;                /* iterations that ended with the resource used up */
    int64_t largest_dip;              /* in earlier climbs too */
} climb;

void climb_add(climb *climb, int64_t level);
void climb_restart(climb *climb, int64_t level);

/* Whether its floor has risen by the cap, of which 0 is none. One large allocation, such as lazy
 * optimizer state, does not count. */
bool climb_reaches(const climb *climb, int64_t cap, bool is_on_device);

/* A leak that has taken all there is stops growing, and would look like a full buffer. Call once
 * for each reading. */
bool climb_has_run_out(climb *climb, int64_t cap, int64_t level, const reading *reading);

/* Whether it has just risen again, and would use up what is `left` of a capacity within two more
 * samples. */
bool climb_overflows(const climb *climb, int64_t level, int64_t left);

/* True early enough before climb_reaches() that stacks can still be taken. */
bool climb_nears(const climb *climb, int64_t cap);

/* The default cap of a meter that has `room` to grow on a device, or 0 on the host. */
int64_t cap_for_room(int64_t host_cap, int64_t room);

double climb_rate(const climb *climb);

#endif
