#include <leakloop.hpp> // before Catch2, which must not matter

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include "../specimen.h"

#include <iostream>
#include <vector>

TEST_CASE("healthy", "[plain]") { REQUIRE(frees_its_block()); }
TEST_CASE("leaks", "[plain]") { REQUIRE(keeps_a_block()); }
TEST_CASE("opts_out", "[plain]") { REQUIRE(asks_to_run_once()); }
TEST_CASE("fails") { FAIL("its own failure"); }
TEST_CASE("fails_later") { REQUIRE(fails_in_run_3()); }
TEST_CASE("passes_once") { REQUIRE(passes_only_once()); }
TEST_CASE("exits") { REQUIRE(exits_in_run_3()); }
TEST_CASE("crashes") {
    SECTION("inner") { REQUIRE(crashes_in_run_3()); }
}
TEST_CASE("seeded") { REQUIRE(relies_on_its_seed()); }
TEST_CASE("draws") { REQUIRE(draws()); }
TEST_CASE("leaks_by_chance") { REQUIRE(leaks_with_other_numbers()); }
TEST_CASE("known_leak", "[!shouldfail]") { REQUIRE(keeps_a_block()); }
TEST_CASE("known_failure", "[!shouldfail]") { REQUIRE(false); }
#ifdef SKIP
TEST_CASE("skips") { SKIP(); }

TEST_CASE("leaks_beside_a_skip") {
    SECTION("gpu") { SKIP(); }
    SECTION("cpu") { REQUIRE(keeps_a_block()); }
}
#endif

struct fixture {
    std::vector<int> items{1};
};
TEST_CASE_METHOD(fixture, "fixture") {
    items.push_back(2);
    REQUIRE(items.size() == 2);
}

TEST_CASE("sections") {
    int value = GENERATE(1, 2);
    SECTION("first") { std::cout << "<output of " << value << ">"; }
    SECTION("second") {
        SECTION("healthy") { CHECK(value > 0); }
        SECTION("leaks") { CHECK((value == 1 || keeps_a_block())); }
    }
}

TEST_CASE("loop_around_section") {
    for (auto i : leakloop::loop("around")) {
        SECTION("leaks") { remember(4096 + i); }
    }
}

TEST_CASE("loop_with_assertions") {
    SECTION("outside") {
        for (auto i : leakloop::loop("healthy")) {
            INFO("iteration " << i << ", in a message that is too long to be stored inline");
            REQUIRE(i + 1 > 0);
        }
    }
    for (auto i : leakloop::loop("healthy")) {
        REQUIRE(i + 1 > 0);
    }
}

TEST_CASE("leaking_loop_with_assertions") {
    for (auto i : leakloop::loop("leaking")) {
        REQUIRE((keeps_a_block() || i));
    }
}
