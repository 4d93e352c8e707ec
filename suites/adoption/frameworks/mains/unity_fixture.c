#include "../specimen.h"

#include <unity_fixture.h>

static int set_ups, *pointer;

TEST_GROUP(group);
TEST_SETUP(group) { set_ups++; }
TEST_TEAR_DOWN(group) { set_ups--; }

TEST(group, healthy) {
    TEST_ASSERT(set_ups == 1 && !pointer);
    UT_PTR_SET(pointer, &set_ups);
}

TEST(group, leaks) { keeps_a_block(); }
IGNORE_TEST(group, ignored) { keeps_a_block(); }

static void run_all(void) {
    RUN_TEST_CASE(group, healthy)
    RUN_TEST_CASE(group, leaks)
    RUN_TEST_CASE(group, ignored)
}

int run_with_fixtures(void) { return UnityMain(1, (const char *[]){"unity"}, run_all); }
