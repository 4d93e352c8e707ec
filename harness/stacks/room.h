#ifndef LEAKLOOP_STACKS_ROOM_H
#define LEAKLOOP_STACKS_ROOM_H

/* Reading debug information takes far more stack than a small thread or a coroutine has. This calls
 * `work` on another stack unless there is room here, and not at all if there is none to be had. For
 * the loop's thread, as own work. */
void call_with_room(void (*work)(void *context), void *context);

#endif
