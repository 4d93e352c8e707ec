/* The rate of the growth at a holder that is flagged already, which is left out of the meter's
 * counts; see session/same_holder.h. */
#ifndef LEAKLOOP_VERDICT_SAME_HOLDER_H
#define LEAKLOOP_VERDICT_SAME_HOLDER_H

#include "verdict/meter_history.h"

/* A container has up to so many bytes of room for each item. A short loop cannot measure that, and
 * leaves it out of its rate. */
enum { ROOM_FOR_ITEM = 128 };

/* The first such look only has stacks taken. */
bool same_holder_may_be_sought(const plan *plan, uint64_t samples);

/* It has gained blocks in each of the latest iterations. */
bool gains_steadily(const stack_series *of_stack);

/* From now on the stack, or the whole meter, is left out. */
void same_holder_add_stack(meter_history *history, stack_series *of_stack, uint64_t iterations);
void same_holder_add_meter(meter_history *history);

/* For each sample, once the stacks have had theirs. */
void same_holder_sample(meter_history *history, amount net);

/* False if nothing is left out, or if in this loop it has stopped or been let go after all. */
bool same_holder_grows(const meter_history *history);

void same_holder_take_back(meter_history *history, uint64_t samples);

/* Whether the loop may end, as far as this goes: a later run can be compared with the rate. */
bool same_holder_is_settled(const meter_history *history, const plan *plan, uint64_t iterations);

/* Per iteration. The first returns whether the stack has a share. */
bool same_holder_growth(const meter_history *history, const stack_series *of_stack,
                        uint64_t iterations, double growth[FIELDS]);
void same_holder_meter_growth(const meter_history *history, double growth[FIELDS]);

#endif
