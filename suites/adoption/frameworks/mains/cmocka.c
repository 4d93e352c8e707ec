/* Its arguments are the tests to run. */
#include "../specimen.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* The Meson projects that build this file have no plugin. */
#ifndef PLUGIN
#define PLUGIN "libm.so.6"
#endif

#define TEST(name, ...)                                                                            \
    static void test_##name(void **state) {                                                        \
        (void)state;                                                                               \
        __VA_ARGS__;                                                                               \
    }

TEST(healthy, assert_true(frees_its_block()))
TEST(leaks, assert_true(keeps_a_block()))
TEST(opts_out, assert_true(asks_to_run_once()))
TEST(fails, fail_msg("%s", "its own failure"))
TEST(fails_later, assert_true(fails_in_run_3()))
TEST(passes_once, assert_true(passes_only_once()))
TEST(exits, assert_true(exits_in_run_3()))
TEST(seeded, assert_true(relies_on_its_seed()))
TEST(draws, assert_true(draws()))
TEST(leaks_by_chance, assert_true(leaks_with_other_numbers()))
TEST(closes_a_plugin, assert_int_equal(dlclose(dlopen(PLUGIN, RTLD_NOW)), 0))
TEST(skips, skip())
TEST(fixture, assert_int_equal(++*(int *)*state, 8))

static int load(void) { return mock_type(int); }

TEST(mocks, will_return(load, 1); will_return_always(load, 2); assert_int_equal(load(), 1);
     assert_int_equal(load(), 2))
TEST(leaves_a_value, will_return(load, 1))

static int set_up_group(void **state) {
    static int set_ups = 6;
    set_ups++;
    *state = &set_ups;
    return 0;
}

static int set_up(void **state) {
    *state = memcpy(test_malloc(sizeof(int)), *state, sizeof(int));
    return 0;
}

static int tear_down(void **state) {
    test_free(*state);
    return 0;
}

int main(int argc, char **argv) {
#define ROW(name)                                                                                  \
    { #name, test_##name, set_up, tear_down, NULL }
    const struct CMUnitTest all[] = {
        ROW(healthy), ROW(leaks),  ROW(opts_out),       ROW(fails),       ROW(fails_later),
        ROW(exits),   ROW(seeded), ROW(draws),          ROW(skips),       ROW(leaks_by_chance),
        ROW(fixture), ROW(mocks),  ROW(leaves_a_value), ROW(passes_once), ROW(closes_a_plugin)};
    struct CMUnitTest chosen[sizeof all / sizeof *all] = {{0}};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        for (int j = 1; j < argc; j++) {
            chosen[i] = strcmp(all[i].name, argv[j]) ? chosen[i] : all[i];
        }
    }
    int failures = cmocka_run_group_tests_name("group", chosen, set_up_group, NULL);
    return signal(SIGSEGV, SIG_DFL) == SIG_DFL ? failures : 99;
}
