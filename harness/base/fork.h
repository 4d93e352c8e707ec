/* The one protocol for fork. A child starts afresh: no loop runs in it, and whatever the parent's
 * other threads were doing is dropped. No lock is taken before a fork, since that could deadlock
 * with a library that calls us under a lock of its own. */
#ifndef LEAKLOOP_BASE_FORK_H
#define LEAKLOOP_BASE_FORK_H

/* Has a static `void function(void)` run once in each child, as own work and in no fixed order,
 * before anything there takes one of leakloop's locks. */
#define IN_FORKED_CHILD(function)                                                                  \
    __attribute__((used, section("leakloop_forked"))) static void (*const run_##function)(void) =  \
        function

/* Runs those functions if this is a new child. Call it before using what they reset: the program's
 * own fork handlers may come first, and _Fork() and clone() run no handler at all. */
void fork_notice(void);

/* How many forks lie between the first process and this one. */
unsigned fork_generation(void);

/* Other threads' forks wait between these two, since a child would inherit the loader's lock on its
 * list of files. Neither side waits for longer than a second. */
void fork_hold_off(void);
void fork_allow(void);

#endif
