// Repeats every test of a GoogleTest program, with its fixture, under a loop, and fails the tests
// that are not clean.
//
//     int main(int argc, char **argv) {
//         testing::InitGoogleTest(&argc, argv);
//         return leakloop::run_all_tests();
//     }
#ifndef LEAKLOOP_GTEST_HPP
#define LEAKLOOP_GTEST_HPP

#include <gtest/gtest.h>
#include <leakloop-suite.h>
#if GTEST_HAS_EXCEPTIONS
#include <leakloop.hpp> // for leakloop::options; its loops throw
#endif

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

namespace leakloop {

// Names that end in an underscore serve run_all_tests() and are not for callers.
namespace gtest_ {
namespace {

// GoogleTest has no public way to run a test again. An explicit instantiation may name a private
// member, and the compiler checks its name and type, so no layout is assumed.
template <class Tag, class Pointer, Pointer pointer> struct expose {
    friend Pointer member(Tag) { return pointer; }
};

struct factory {
    using type = testing::internal::TestFactoryBase *const testing::TestInfo::*;
};
struct runner {
    using type = void (testing::Test::*)();
};
struct parts {
    using type = std::vector<testing::TestPartResult> testing::TestResult::*;
};
struct deaths {
    using type = int testing::TestResult::*;
};

factory::type member(factory);
runner::type member(runner);
parts::type member(parts);
deaths::type member(deaths);

// An error here means a GoogleTest that this leakloop does not know.
template struct expose<factory, factory::type, &testing::TestInfo::factory_>;
template struct expose<runner, runner::type, &testing::Test::Run>;
template struct expose<parts, parts::type, &testing::TestResult::test_part_results_>;
template struct expose<deaths, deaths::type, &testing::TestResult::death_test_count_>;

class repeater : public testing::EmptyTestEventListener {
public:
    explicit repeater(const leakloop_options *options) : options_(options) {}

    bool is_sound = true;

private:
    void OnTestIterationStart(const testing::UnitTest &, int) override {
        is_sound = leakloop_suite_begin_(options_) && is_sound;
    }

    void OnTestIterationEnd(const testing::UnitTest &program, int) override {
        int enabled = program.total_test_count() - program.disabled_test_count();
        is_sound = leakloop_suite_end_(static_cast<size_t>(enabled), program.Passed()) && is_sound;
    }

    void OnTestStart(const testing::TestInfo &test) override {
        leakloop_suite_start_((std::string(test.test_suite_name()) + "." + test.name()).c_str());
    }

    // GoogleTest has made the first run, and still session failures to this test.
    void OnTestEnd(const testing::TestInfo &test) override {
        auto &result = const_cast<testing::TestResult &>(*test.result());
        std::vector<testing::TestPartResult> &kept = result.*member(parts());
        size_t of_first_run = kept.size();
        while (leakloop_suite_again_(obstacle_in(result))) {
            run_guarded(test);
            // Each SUCCEED() is kept until the program ends.
            while (result.Passed() && kept.size() > of_first_run) {
                kept.pop_back();
            }
        }
        if (const char *fault = leakloop_suite_finish_()) {
            ADD_FAILURE_AT(test.file(), test.line()) << fault;
        }
    }

    static const char *obstacle_in(const testing::TestResult &result) {
        if (!result.Passed()) {
            return result.Failed() ? "it failed" : "it was skipped";
        }
        return result.*member(deaths()) > 0 ? "it is a death test" : nullptr;
    }

    static void run(const testing::TestInfo &test) {
        std::unique_ptr<testing::Test> fixture((test.*member(factory()))->CreateTest());
        if (!testing::Test::HasFatalFailure() && !testing::Test::IsSkipped()) {
            (fixture.get()->*member(runner()))();
        }
    }

    // Test::Run() catches what the body throws, but not what the fixture's constructor does.
    static void run_guarded(const testing::TestInfo &test) {
#if GTEST_HAS_EXCEPTIONS
        try {
            run(test);
        } catch (const std::exception &thrown) {
            ADD_FAILURE_AT(test.file(), test.line()) << "Exception: " << thrown.what();
        } catch (...) {
            ADD_FAILURE_AT(test.file(), test.line()) << "Exception of an unknown type";
        }
#else
        run(test);
#endif
    }

    const leakloop_options *options_;
};

// The status of a test that calls exit(0) would pass the whole program.
__attribute__((destructor)) void at_exit() {
    if (leakloop_suite_abandoned_()) {
        std::fflush(nullptr);
        std::_Exit(LEAKLOOP_ERROR);
    }
}

inline int run_all(const leakloop_options *options) {
    testing::TestEventListeners &listeners = testing::UnitTest::GetInstance()->listeners();
    // The last listener hears of a test's end first, so the printers see the loop's failure.
    auto *listener = new repeater(options);
    listeners.Append(listener);
    int status = RUN_ALL_TESTS();
    bool is_sound = listener->is_sound;
    delete listeners.Release(listener);
    return is_sound ? status : static_cast<int>(LEAKLOOP_ERROR);
}

} // namespace
} // namespace gtest_

// In place of RUN_ALL_TESTS(). Returns what that would, or LEAKLOOP_ERROR if GoogleTest would pass
// a run in which nothing was looped.
static inline int run_all_tests() { return gtest_::run_all(nullptr); }
static inline int run_all_tests(const leakloop_options &chosen) { return gtest_::run_all(&chosen); }

} // namespace leakloop

#endif
