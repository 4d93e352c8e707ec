/* Its first argument is the kind of runner, and the others are the tests to run. */
#include "../specimen.h"

#include <string.h>
#include <unity.h>

static int *item;

void setUp(void) { item = calloc(1, sizeof *item); }
void tearDown(void) { free(item); }

#define TEST(name, ...)                                                                            \
    void test_##name(void) { __VA_ARGS__; }

TEST(healthy, TEST_ASSERT(frees_its_block()))
TEST(leaks, TEST_ASSERT(keeps_a_block()))
TEST(opts_out, TEST_ASSERT(asks_to_run_once()))
TEST(fails, TEST_FAIL_MESSAGE("its own failure"))
TEST(fails_later, TEST_ASSERT(fails_in_run_3()))
TEST(exits, TEST_ASSERT(exits_in_run_3()))
TEST(seeded, TEST_ASSERT(relies_on_its_seed()))
TEST(draws, TEST_ASSERT(draws()))
TEST(skips, TEST_IGNORE())
TEST(fixture, TEST_ASSERT(++*item == 1))

/* These two make the calls that a generated runner makes. */
void resetTest(void) {
    tearDown();
    setUp();
}

static void run_as_generated(void (*body)(void), const char *name, int line) {
    Unity.CurrentTestName = name;
    Unity.CurrentTestLineNumber = (UNITY_LINE_TYPE)line;
    Unity.NumberOfTests++;
    if (TEST_PROTECT()) {
        setUp();
        body();
    }
    if (TEST_PROTECT()) {
        tearDown();
    }
    UnityConcludeTest();
}

int run_with_fixtures(void);

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "fixtures")) {
        return run_with_fixtures();
    }
#define ROW(name)                                                                                  \
    { "test_" #name, test_##name }
    const struct {
        const char *name;
        void (*body)(void);
    } all[] = {ROW(healthy), ROW(leaks),  ROW(opts_out), ROW(fails), ROW(fails_later),
               ROW(exits),   ROW(seeded), ROW(draws),    ROW(skips), ROW(fixture)};
    bool is_generated = !strcmp(argv[1], "generated");
    UNITY_BEGIN();
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        for (int j = 2; j < argc; j++) {
            if (!strcmp(all[i].name + strlen("test_"), argv[j])) {
                (is_generated ? run_as_generated : UnityDefaultTestRun)(all[i].body, all[i].name,
                                                                        1);
            }
        }
    }
    return UNITY_END();
}
