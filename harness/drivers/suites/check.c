/* Makes a Check runner repeat its tests. Each test is swapped for a stand-in that runs the checked
 * fixtures and the body itself, as often as the loop wants. Check still selects, forks and reports.
 */
#include "base/text.h"
#include "drivers/suites/check_layout.h"
#include "drivers/suites/deadline.h"
#include "drivers/suites/suite.h"
#include "meters/faults.h"

#include <stdlib.h>
#include <string.h>

typedef struct adapted_case {
    struct adapted_case *next;
    check_case *in_check;
    check_case original;
    const char *suite_name;
} adapted_case;

typedef struct adapted_test {
    struct adapted_test *next;
    check_entry *in_check;
    check_entry original;
    const adapted_case *owner;
    check_test stand_in;
    char name[]; /* Check's name for the running test points here, and so leads to the rest. */
} adapted_test;

/* Never released: Check's results point to the names. */
static arena records;

static struct {
    const leakloop_check_calls_ *calls;
    bool forks;
    adapted_case *cases;
    adapted_test *tests;
    size_t test_count;
    const adapted_case *set_up; /* whose fixtures have yet to be torn down */
} adapter;

static void call_each(const check_list *fixtures) {
    for (unsigned i = 0; i < fixtures->length; i++) {
        ((const check_fixture *)fixtures->items[i])->call();
    }
}

static void tear_down(void) {
    const adapted_case *owner = adapter.set_up;
    adapter.set_up = NULL;
    if (owner) {
        call_each(owner->original.tear_downs);
    }
}

static void run_once(const adapted_test *test, int index) {
    deadline_start();
    call_each(test->owner->original.set_ups);
    adapter.set_up = test->owner;
    test->original.test->body(index);
    tear_down();
    deadline_stop();
}

static void start(const adapted_test *test, int index) {
    text name = {0};
    text_format(&name, "%s/%s/%s", test->owner->suite_name, test->owner->original.name, test->name);
    if (test->original.first_index != 0 || test->original.end_index != 1) {
        text_format(&name, "[%d]", index);
    }
    leakloop_suite_start_(text_string(&name));
    text_release(&name);
}

static void fail(const adapted_test *test, const char *message) {
    adapter.calls->fail(test->stand_in.file, test->stand_in.line, message);
}

static void run_stand_in(int index) {
    const adapted_test *test =
        (const void *)(adapter.calls->test_name() - offsetof(adapted_test, name));
    if (adapter.forks && !deadline_prepare(test->owner->original.timeout)) {
        fail(test, "leakloop cannot create a timer for this test's timeout; see `ulimit -i`");
    }
    start(test, index);
    if (test->original.signal != 0 || test->original.exit_status != 0) {
        /* Settled beforehand, since it does not come back. */
        leakloop_suite_again_("it expects a signal or an exit status");
        leakloop_suite_finish_();
    }
    do {
        run_once(test, index);
    } while (leakloop_suite_again_(NULL));
    const char *fault = leakloop_suite_finish_();
    if (fault) {
        fail(test, fault);
    }
    deadline_start(); /* Exit handlers can hang too. */
}

/* With CK_FORK=no, a failed assertion jumps from the middle of a run to Check's teardown. */
static void after_test(void) {
    if (!adapter.forks) {
        adapter.calls->end_open_loop();
        suite_close_interrupted_test();
        tear_down();
    }
}

static bool adapt_test(check_entry *entry, const adapted_case *owner) {
    size_t name_size = strlen(entry->test->name) + 1;
    adapted_test *test = arena_take(&records, sizeof *test + name_size);
    if (!test) {
        return false;
    }
    *test = (adapted_test){adapter.tests, entry, *entry, owner, *entry->test};
    test->stand_in.name = memcpy(test->name, entry->test->name, name_size);
    test->stand_in.body = run_stand_in;
    adapter.tests = test;
    entry->test = &test->stand_in;
    return true;
}

static bool adapt_case(check_case *tests, const char *suite_name) {
    static check_fixture last_fixture = {.is_checked = 1, .call = after_test};
    static void *last_fixtures[] = {&last_fixture};
    static check_list no_set_ups = {.cursor = -1, .last = -1};
    static check_list tear_downs = {.length = 1, .capacity = 1, .items = last_fixtures};
    if (tests->set_ups == &no_set_ups) {
        return true; /* It is in two suites. */
    }
    /* On the heap, so that a checker of forked tests still finds the lists that it holds. */
    adapted_case *owner = malloc(sizeof *owner);
    if (!owner) {
        return false;
    }
    *owner = (adapted_case){adapter.cases, tests, *tests, suite_name};
    adapter.cases = owner;
    tests->set_ups = &no_set_ups;
    tests->tear_downs = &tear_downs;
    tests->timeout = (struct timespec){0, 0};
    for (unsigned i = 0; i < tests->entries->length; i++) {
        check_entry *entry = tests->entries->items[i];
        if (!adapt_test(entry, owner)) {
            return false;
        }
        if (entry->end_index > entry->first_index) {
            adapter.test_count += (size_t)((int64_t)entry->end_index - entry->first_index);
        }
    }
    return true;
}

static bool adapt_suites(const check_list *suites) {
    for (unsigned i = 0; i < suites->length; i++) {
        const check_suite *suite = suites->items[i];
        for (unsigned j = 0; j < suite->cases->length; j++) {
            if (!adapt_case(suite->cases->items[j], suite->name)) {
                return false;
            }
        }
    }
    return true;
}

bool leakloop_check_adapt_(const leakloop_check_calls_ *calls, struct SRunner *runner, bool forks,
                           const leakloop_options *options) {
    if (!runner) {
        return suite_refuse("leakloop_check_run_all() was given no runner");
    }
    if (!check_layout_holds(calls)) {
        return suite_refuse("this version of Check keeps its tests in a way that leakloop does not "
                            "know. Use Check 0.15, or write LEAKLOOP(...) in each test");
    }
    if (!leakloop_suite_begin_(options)) {
        return false;
    }
    adapter.calls = calls;
    adapter.forks = forks;
    adapter.test_count = 0;
    return adapt_suites(((const check_runner *)runner)->suites) ||
           suite_refuse("the suite cannot be repeated: " NO_MEMORY_FOR_RECORDS);
}

bool leakloop_check_restore_(bool passed) {
    for (; adapter.tests; adapter.tests = adapter.tests->next) {
        adapter.tests->in_check->test = adapter.tests->original.test;
    }
    while (adapter.cases) {
        adapted_case *done = adapter.cases;
        adapter.cases = done->next;
        *done->in_check = done->original;
        free(done);
    }
    return leakloop_suite_end_(adapter.test_count, passed);
}
