/* What the tests of every framework's specimen do. */
#ifndef FRAMEWORKS_SPECIMEN_H
#define FRAMEWORKS_SPECIMEN_H

#include <leakloop-suite.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* A leak that stays reachable, so that only leakloop reports it. */
__attribute__((noinline, unused)) static void remember(size_t size) {
    static void *volatile newest;
    void **block = (void **)malloc(size);
    *block = newest;
    newest = (void *)block;
}

/* Each of these returns whether its test passes. */

static inline bool frees_its_block(void) {
    void *volatile block = malloc(100);
    free(block);
    return puts("the healthy test runs") >= 0;
}

static inline bool keeps_a_block(void) {
    remember(24);
    return true;
}

static inline bool asks_to_run_once(void) {
    leakloop_once();
    return keeps_a_block();
}

static inline bool passes_only_once(void) {
    static int runs;
    return ++runs == 1;
}

static inline bool fails_in_run_3(void) {
    static int runs;
    return ++runs < 3;
}

static inline bool exits_in_run_3(void) {
    if (!fails_in_run_3()) {
        exit(0);
    }
    return true;
}

static inline bool crashes_in_run_3(void) { return fails_in_run_3() || raise(SIGSEGV); }

/* It passes only with the numbers that it drew first. */
static inline bool relies_on_its_seed(void) {
    static double first = -1;
    double drawn = rand() + drand48();
    first = first < 0 ? drawn : first;
    return drawn == first;
}

/* It prints what a plain run would print, whatever the tests before it have drawn since. */
static inline bool draws(void) {
    leakloop_once();
    return printf("drew %d and %ld\n", rand(), lrand48()) > 0;
}

static inline bool leaks_with_other_numbers(void) {
    static int first = -1;
    int drawn = rand();
    first = first < 0 ? drawn : first;
    return drawn == first || keeps_a_block();
}

#endif
