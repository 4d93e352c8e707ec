/* Makes a cmocka group repeat its tests. cmocka makes the first run as it always does. Only its
 * runner can clear what a test has queued for its mocks, so each later run is a group of its own,
 * started from the first one's teardown, whose reports are kept from view. */
#include "base/pages.h"
#include "base/text.h"
#include "drivers/suites/suite.h"
#include "hooks/jumps.h"
#include "meters/faults.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define XML_FILE_VARIABLE "CMOCKA_XML_FILE"

/* cmocka 2 looks the variable up once and keeps the pointer, so the environment gets this copy. */
static char xml_setting[PATH_MAX + sizeof XML_FILE_VARIABLE] = XML_FILE_VARIABLE "=";
static char *const xml_file = xml_setting + sizeof XML_FILE_VARIABLE;

/* cmocka's public struct CMUnitTest. */
typedef struct cmocka_test {
    const char *name;
    void (*body)(void **state);
    leakloop_cmocka_fixture_ *set_up, *tear_down;
    void *initial_state;
} cmocka_test;

/* The state that cmocka hands to a stand-in is the test that it stands for, so the states that the
 * program knows are kept here. */
static struct {
    const leakloop_cmocka_calls_ *calls;
    const char *group_name;
    leakloop_cmocka_fixture_ *group_set_up, *group_tear_down;
    void *group_state, *test_state;
    unsigned jumps_at_return;
    bool has_returned, is_repeating, is_hidden;
    int reports, shown[STDERR_FILENO + 1]; /* descriptors, while it repeats */
} adapter;

/* In a later run, cmocka's output goes into `reports`, and the test's own where the test sends it.
 */
static void show_output(bool shows) {
    if (!adapter.is_repeating || adapter.is_hidden != shows) {
        return;
    }
    adapter.is_hidden = !shows;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        fflush(fd == STDOUT_FILENO ? stdout : stderr);
        if (!shows) {
            dup3(fd, adapter.shown[fd], O_CLOEXEC);
        }
        dup2(shows ? adapter.shown[fd] : adapter.reports, fd);
    }
}

static int call_fixture(leakloop_cmocka_fixture_ *fixture) {
    show_output(true);
    int status = fixture ? fixture(&adapter.test_state) : 0;
    show_output(false);
    return status;
}

static int set_up(void **state) {
    const cmocka_test *test = *state;
    if (!adapter.is_repeating) {
        text name = {0};
        text_format(&name, "%s/%s", adapter.group_name, test->name);
        leakloop_suite_start_(text_string(&name));
        text_release(&name);
    }
    adapter.has_returned = false;
    adapter.test_state = adapter.group_state ? adapter.group_state : test->initial_state;
    return call_fixture(test->set_up);
}

static void run_body(void **state) {
    const cmocka_test *test = *state;
    show_output(true);
    if (test->body) {
        test->body(&adapter.test_state);
    }
    show_output(false);
    adapter.has_returned = true;
    adapter.jumps_at_return = jumps_made;
}

/* After the body, cmocka still jumps if a mock has a value left. */
static const char *obstacle_in_body(void) {
    bool has_passed = adapter.has_returned && adapter.jumps_at_return == jumps_made;
    return has_passed ? NULL : "it failed or was skipped";
}

static int tear_down(void **state);

static cmocka_test stand_in_for(const cmocka_test *test) {
    bool is_empty = !test->body && !test->set_up && !test->tear_down;
    return is_empty ? *test : (cmocka_test){test->name, run_body, set_up, tear_down, (void *)test};
}

static const char *run_again(void *test) {
    cmocka_test stand_in = stand_in_for(test);
    if (ftruncate(adapter.reports, 0) != 0 || lseek(adapter.reports, 0, SEEK_SET) != 0) {
        return "leakloop could not empty the file for cmocka's reports";
    }
    adapter.is_repeating = true;
    show_output(false);
    int failures = adapter.calls->run_group(adapter.group_name, (const void *)&stand_in, 1, 0, 0);
    show_output(true);
    adapter.is_repeating = false;
    return failures || !adapter.has_returned ? "it failed or was skipped" : NULL;
}

static void show_last_report(void) {
    char part[4096];
    lseek(adapter.reports, 0, SEEK_SET);
    for (ssize_t size; (size = read(adapter.reports, part, sizeof part)) > 0;) {
        fwrite(part, 1, (size_t)size, stderr);
    }
}

static const char *repeat(const cmocka_test *test, const char *obstacle) {
    adapter.reports = memfd_create("leakloop-cmocka", MFD_CLOEXEC);
    adapter.shown[STDOUT_FILENO] = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    adapter.shown[STDERR_FILENO] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (!obstacle && (adapter.reports | adapter.shown[1] | adapter.shown[2]) < 0) {
        obstacle = "leakloop has no descriptors to spare for keeping cmocka quiet";
    }
    /* With no file for it, a report in XML goes where the others do. */
    char initial = *xml_file;
    *xml_file = '\0';
    const char *fault = leakloop_suite_repeat_(obstacle, false, run_again, (void *)test);
    *xml_file = initial;
    if (fault && suite_was_interrupted()) {
        show_last_report();
    }
    close(adapter.reports);
    close(adapter.shown[STDOUT_FILENO]);
    close(adapter.shown[STDERR_FILENO]);
    return fault;
}

static int tear_down(void **state) {
    const cmocka_test *test = *state;
    const char *obstacle = obstacle_in_body();
    int status = call_fixture(test->tear_down);
    if (adapter.is_repeating || status != 0) {
        return status;
    }
    /* cmocka can no longer jump out of this function, so it fails by its status. */
    const char *fault = repeat(test, obstacle);
    if (fault) {
        adapter.calls->print_error("%s\n", fault);
    }
    return fault ? -1 : 0;
}

static int set_up_group(void **state) {
    (void)state;
    return adapter.group_set_up(&adapter.group_state);
}

static int tear_down_group(void **state) {
    (void)state;
    return adapter.group_tear_down(&adapter.group_state);
}

int leakloop_cmocka_run_(const leakloop_cmocka_calls_ *calls, const char *name,
                         const struct CMUnitTest *tests, size_t count,
                         leakloop_cmocka_fixture_ *group_set_up,
                         leakloop_cmocka_fixture_ *group_tear_down) {
    size_t size = (count + 1) * sizeof(cmocka_test);
    cmocka_test *stand_ins = pages_map(size);
    if (!stand_ins) {
        suite_refuse("the suite cannot be repeated: " NO_MEMORY_FOR_RECORDS);
    }
    if (!stand_ins || !leakloop_suite_begin_(NULL)) {
        pages_unmap(stand_ins, size);
        return LEAKLOOP_ERROR;
    }
    for (size_t i = 0; i < count; i++) {
        stand_ins[i] = stand_in_for((const cmocka_test *)tests + i);
    }
    const char *chosen = getenv(XML_FILE_VARIABLE);
    if (chosen && chosen != xml_file) {
        snprintf(xml_file, PATH_MAX, "%s", chosen);
        putenv(xml_setting);
    }
    adapter =
        (__typeof__(adapter)){calls, name, group_set_up, group_tear_down, .group_state = NULL};
    /* cmocka has one place for the handlers that it will put back, which later runs overwrite. */
    static const int caught[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
    struct sigaction handlers[sizeof caught / sizeof *caught];
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++) {
        sigaction(caught[i], NULL, &handlers[i]);
    }
    int failures =
        calls->run_group(name, (const void *)stand_ins, count, group_set_up ? set_up_group : NULL,
                         group_tear_down ? tear_down_group : NULL);
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++) {
        sigaction(caught[i], &handlers[i], NULL);
    }
    /* One group of several may well have nothing to loop. */
    leakloop_suite_end_(count, false);
    pages_unmap(stand_ins, size);
    return failures;
}
