/* The start of Check's private structures, as versions 0.13 to 0.15 lay them out. Check has no call
 * that lists a runner's tests or fixtures, and no hook around a test. */
#ifndef LEAKLOOP_DRIVERS_SUITES_CHECK_LAYOUT_H
#define LEAKLOOP_DRIVERS_SUITES_CHECK_LAYOUT_H

#include <leakloop-suite.h>
#include <time.h>

typedef struct check_list {
    unsigned length, capacity;
    int cursor, last; /* both -1 when empty */
    void **items;
} check_list;

/* TTest, the only one that is public. */
typedef struct check_test {
    const char *name;
    void (*body)(int index);
    const char *file;
    int line;
} check_test;

typedef struct check_entry {
    const check_test *test;
    int first_index, end_index;
    int signal;
    signed char exit_status;
} check_entry;

typedef struct check_fixture {
    int is_checked;
    void (*call)(void);
} check_fixture;

typedef struct check_case {
    const char *name;
    struct timespec timeout;
    check_list *entries;
    check_list *unchecked_set_ups, *unchecked_tear_downs;
    check_list *set_ups, *tear_downs;
} check_case;

typedef struct check_suite {
    const char *name;
    check_list *cases;
} check_suite;

typedef struct check_runner {
    check_list *suites;
} check_runner;

/* Builds a runner through Check's public calls, and says whether all that went in is found where
 * the structures above put it. Safe with any layout. */
bool check_layout_holds(const leakloop_check_calls_ *calls);

#endif
