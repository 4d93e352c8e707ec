/* One loop, for the parts of the library that take a hand in running it. */
#ifndef LEAKLOOP_DRIVERS_LOOP_H
#define LEAKLOOP_DRIVERS_LOOP_H

#include "measurement/outcome.h"
#include "measurement/terminal.h"
#include "meters/other_threads.h"
#include "verdict/ranks.h"

struct leakloop_run {
    outcome outcome;
    leakloop_options options;
    text result_path;
    progress progress;
    other_threads other_threads;
    ranks ranks;
    double began_at;
    uint64_t next_look;
    unsigned forks_at_begin;
    bool in_body; /* leakloop_next() has returned true */
    bool is_over; /* it has returned false */
    /* Runs after a conviction, while the meters still know each block. May be NULL. */
    void (*find_holders)(void);
    /* Runs after each look, and may take a clean verdict back. May be NULL. */
    void (*review_look)(outcome *outcome);
};

/* Counts up with each leakloop_end(). */
uint64_t loops_ended(void);

#endif
