/* Repeats the tests of a Unity program that is linked with --wrap for each function that has a
 * __wrap_ here. It needs the include path and the definitions that unity.c has. */
#include <leakloop-suite.h>
#ifdef LEAKLOOP_UNITY_HEADER
#include LEAKLOOP_UNITY_HEADER
#else
#include <unity.h>
#endif

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef void test_part(void);
typedef void run_plain(test_part *body, const char *name, int line);
typedef void run_fixture(test_part *set_up, test_part *body, test_part *tear_down,
                         const char *title, const char *group, const char *name, const char *file,
                         unsigned line);

run_plain __wrap_UnityDefaultTestRun;
run_fixture __wrap_UnityTestRunner;
test_part __wrap_UnityConcludeTest, __real_UnityConcludeTest;
void __wrap_UnityBegin(const char *file), __real_UnityBegin(const char *file);

/* Each is there with one kind of runner. */
__attribute__((weak)) run_fixture __real_UnityTestRunner;
__attribute__((weak)) test_part setUp, tearDown, resetTest, UnityPointer_UndoAllSets;

static struct {
    test_part *set_up, *body, *tear_down;
    const char *group, *name;
} test;
static bool has_begun, is_in_test;

static void start(const char *group, const char *name) {
    char whole[512];
    const char *slash = group ? strrchr(group, '/') : NULL;
    snprintf(whole, sizeof whole, "%s/%s", slash ? slash + 1 : group ? group : "", name);
    has_begun = has_begun || leakloop_suite_begin_(NULL);
    is_in_test = true;
    leakloop_suite_name_(whole);
}

static void call(test_part *part) {
    if (part) {
        part();
    }
}

static void run(void) {
    if (TEST_PROTECT()) {
        call(test.set_up);
        call(test.body);
    }
    if (TEST_PROTECT()) {
        call(test.tear_down);
    }
    call(UnityPointer_UndoAllSets);
}

static const char *obstacle(void) {
    return Unity.CurrentTestFailed ? "it failed" : Unity.CurrentTestIgnored ? "it was ignored" : 0;
}

static void finish(void) {
    const char *volatile fault = leakloop_suite_finish_();
    is_in_test = false;
    /* Unity takes one failure for each test, and none for one that is ignored. */
    if (fault && Unity.CurrentTestFailed) {
        UnityPrint(". ");
        UnityPrint(fault);
    } else if (fault) {
        Unity.CurrentTestIgnored = 0;
        if (TEST_PROTECT()) {
            UnityFail(fault, Unity.CurrentTestLineNumber);
        }
    }
}

static void repeat(void) {
    leakloop_suite_prepare_();
    start(test.group, test.name);
    do {
        run();
    } while (leakloop_suite_again_(obstacle()));
    finish();
}

/* For RUN_TEST(). */
void __wrap_UnityDefaultTestRun(test_part *body, const char *name, int line) {
    test.set_up = setUp, test.body = body, test.tear_down = tearDown;
    test.group = Unity.TestFile, test.name = Unity.CurrentTestName = name;
    Unity.CurrentTestLineNumber = (UNITY_LINE_TYPE)line;
    Unity.NumberOfTests++;
    UNITY_CLR_DETAILS();
#ifdef UNITY_EXEC_TIME_START
    UNITY_EXEC_TIME_START();
    repeat();
    UNITY_EXEC_TIME_STOP();
#else
    repeat();
#endif
    __real_UnityConcludeTest();
    leakloop_suite_prepare_();
}

static void do_nothing(void) {}

/* For unity_fixture.h, which selects and reports. */
void __wrap_UnityTestRunner(test_part *set_up, test_part *body, test_part *tear_down,
                            const char *title, const char *group, const char *name,
                            const char *file, unsigned line) {
    test.set_up = set_up, test.body = body, test.tear_down = tear_down;
    test.group = group, test.name = name;
    __real_UnityTestRunner(do_nothing, repeat, do_nothing, title, group, name, file, line);
}

/* For a generated runner, which has made the first run. Only its resetTest() knows the mocks: that
 * tears down, verifies and renews them, and sets up. */
void __wrap_UnityConcludeTest(void) {
    if (!is_in_test && resetTest && Unity.CurrentTestName) {
        void *program = dlopen(NULL, RTLD_LAZY), *found = dlsym(program, Unity.CurrentTestName);
        const char *why =
            found && setUp && tearDown ? obstacle() : "leakloop cannot find its parts";
        dlclose(program);
        memcpy(&test.body, &found, sizeof found);
        test.set_up = setUp, test.tear_down = resetTest;
        start(Unity.TestFile, Unity.CurrentTestName);
        for (; leakloop_suite_again_(why); why = obstacle()) {
            run();
            test.set_up = NULL;
        }
        if (!test.set_up && TEST_PROTECT()) {
            call(tearDown);
        }
        finish();
    }
    __real_UnityConcludeTest();
    leakloop_suite_prepare_();
}

void __wrap_UnityBegin(const char *file) {
    __real_UnityBegin(file);
    leakloop_suite_prepare_();
}

/* A program may have no test to loop, and still be one of many that have. */
__attribute__((destructor)) static void at_exit(void) {
    if (is_in_test && leakloop_suite_abandoned_()) {
        fflush(NULL);
        _exit(LEAKLOOP_ERROR);
    }
    if (has_begun) {
        leakloop_suite_end_(0, false);
    }
}
