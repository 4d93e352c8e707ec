/* Stacks that outlast a loop, for what is acquired long before anything is suspected. */
#ifndef LEAKLOOP_STACKS_LASTING_H
#define LEAKLOOP_STACKS_LASTING_H

#include "stacks/stacks.h"

/* For any thread, from inside any interposed call. It has only its frames, and lasts as long as the
 * process. Returns NULL once there are too many. */
const stack *lasting_stack_take(void);

/* The same, with only as much of the stack as it takes to name the user's line. */
const stack *lasting_line_take(void);

#endif
