#include "drivers/suites/check_layout.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Any values that cannot be mistaken for each other. */
enum { SIGNAL = 11, EXIT_STATUS = 23, FIRST_INDEX = 5, END_INDEX = 7 };

static const char SUITE_NAME[] = "suite", CASE_NAME[] = "case";
static const check_test TEST = {.name = "test"};

/* Never called; only their addresses are compared. */
static void (*const SET_UP)(void) = tzset, (*const TEAR_DOWN)(void) = sync;

/* With another layout, what we take for a pointer may be any number. */
static bool is_readable(const void *object, size_t size) {
    uintptr_t start = (uintptr_t)object, page = start - start % (uintptr_t)getpagesize();
    unsigned char resident[2];
    return start % sizeof(void *) == 0 &&
           syscall(SYS_mincore, page, start - page + size, resident) == 0;
}

static const void *only_item(const check_list *list, size_t size) {
    bool has_one = is_readable(list, sizeof *list) && list->length == 1 && list->capacity >= 1 &&
                   list->cursor == 0 && list->last == 0 &&
                   is_readable(list->items, sizeof(void *)) && is_readable(list->items[0], size);
    return has_one ? list->items[0] : NULL;
}

static bool is_empty(const check_list *list) {
    return is_readable(list, sizeof *list) && list->length == 0 && list->cursor == -1 &&
           list->last == -1;
}

static bool holds_fixture(const check_list *list, void (*call)(void)) {
    const check_fixture *fixture = only_item(list, sizeof *fixture);
    return fixture && fixture->is_checked == 1 && fixture->call == call;
}

static bool holds_entry(const check_list *list) {
    const check_entry *entry = only_item(list, sizeof *entry);
    return entry && entry->test == &TEST && entry->signal == SIGNAL &&
           entry->exit_status == EXIT_STATUS && entry->first_index == FIRST_INDEX &&
           entry->end_index == END_INDEX;
}

static bool holds_case(const check_case *tests) {
    return tests->name == CASE_NAME && holds_entry(tests->entries) &&
           is_empty(tests->unchecked_set_ups) && is_empty(tests->unchecked_tear_downs) &&
           holds_fixture(tests->set_ups, SET_UP) && holds_fixture(tests->tear_downs, TEAR_DOWN);
}

/* CK_TIMEOUT_MULTIPLIER scales any other value, and may itself be zero. */
static bool holds_timeout(const leakloop_check_calls_ *calls, struct TCase *made) {
    struct timespec *timeout = &((check_case *)made)->timeout;
    *timeout = (struct timespec){1, 1};
    calls->set_timeout(made, 0);
    return timeout->tv_sec == 0 && timeout->tv_nsec == 0;
}

bool check_layout_holds(const leakloop_check_calls_ *calls) {
    struct Suite *made_suite = calls->create_suite(SUITE_NAME);
    struct TCase *made_case = calls->create_case(CASE_NAME);
    calls->add_test(made_case, (const struct TTest *)&TEST, SIGNAL, EXIT_STATUS, FIRST_INDEX,
                    END_INDEX);
    calls->add_fixture(made_case, SET_UP, TEAR_DOWN);
    calls->add_case(made_suite, made_case);
    struct SRunner *made_runner = calls->create_runner(made_suite);

    const check_suite *suite = only_item(((check_runner *)made_runner)->suites, sizeof *suite);
    const check_case *tests =
        suite && suite->name == SUITE_NAME ? only_item(suite->cases, sizeof *tests) : NULL;
    bool holds = tests && holds_case(tests) && holds_timeout(calls, made_case);
    calls->free_runner(made_runner);
    return holds;
}
