/* What the touched meter knows of the reserves that fill. For the loop's thread, until the next
 * loop begins. */
#ifndef LEAKLOOP_METERS_TOUCHED_H
#define LEAKLOOP_METERS_TOUCHED_H

#include "base/memory.h"
#include "stacks/stacks.h"

typedef struct filling {
    const stack *stack; /* that has acquired it; of static memory, the place that is being filled */
    span whole;
    bool is_static;
    int64_t used;
    double growth;          /* per iteration, lately */
    double iterations_left; /* at that pace, or 0 if it has stopped */
} filling;

/* The reserve with that stack, or for NULL the one that fills fastest. All zero if there is none.
 */
filling touched_filling(const stack *stack);

/* Whether the address is in a reserve that is followed. */
bool touched_follows(uintptr_t address);

#endif
