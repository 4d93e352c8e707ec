// Repeats every test of a GoogleTest program, with its fixture, under a loop, and fails the tests
// that are not clean. Link with leakloop's gtest_main, or write:
//
//     int main(int argc, char **argv) {
//         testing::InitGoogleTest(&argc, argv);
//         return leakloop::run_all_tests();
//     }
#ifndef LEAKLOOP_GTEST_HPP
#define LEAKLOOP_GTEST_HPP

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>
#include <leakloop-suite.hpp>

#include <memory>
#include <string>
#include <vector>

namespace leakloop {
namespace suite_ {
namespace {

using test_parts = std::vector<testing::TestPartResult>;

LEAKLOOP_EXPOSE_(factory, testing::TestInfo, factory_, testing::internal::TestFactoryBase *const);
LEAKLOOP_EXPOSE_(runner, testing::Test, Run, void());
LEAKLOOP_EXPOSE_(parts, testing::TestResult, test_part_results_, test_parts);
LEAKLOOP_EXPOSE_(deaths, testing::TestResult, death_test_count_, int);

// While it lasts, failures and skips reach the test's result, as HasFailure() needs, but no
// printer.
class quiet_reporter : public testing::ScopedFakeTestPartResultReporter {
public:
    explicit quiet_reporter(test_parts &kept)
        : ScopedFakeTestPartResultReporter(INTERCEPT_ALL_THREADS, nullptr), kept_(kept) {}

    void ReportTestPartResult(const testing::TestPartResult &part) override {
        if (!part.passed()) {
            kept_.push_back(part);
        }
    }

private:
    test_parts &kept_;
};

class gtest_repeater : public testing::EmptyTestEventListener {
public:
    explicit gtest_repeater(const leakloop_options *options) : options_(options) {}

    bool is_sound = true;

private:
    void OnTestIterationStart(const testing::UnitTest &, int) override {
        is_sound = leakloop_suite_begin_(options_) && is_sound;
    }

    void OnTestIterationEnd(const testing::UnitTest &program, int) override {
        int enabled = program.total_test_count() - program.disabled_test_count();
        // There may be more shards than tests.
        bool passed = program.Passed() &&
                      (program.test_to_run_count() > 0 || !std::getenv("GTEST_SHARD_INDEX"));
        is_sound = leakloop_suite_end_(static_cast<size_t>(enabled), passed) && is_sound;
    }

    void OnTestStart(const testing::TestInfo &test) override {
        leakloop_suite_start_((std::string(test.test_suite_name()) + "." + test.name()).c_str());
    }

    // GoogleTest has made the first run, and still counts failures as this test's.
    void OnTestEnd(const testing::TestInfo &test) override {
        test_ = &test;
        if (const char *fault = leakloop_suite_repeat_(obstacle(), false, run_again, this)) {
            for (const testing::TestPartResult &part : last_parts_) {
                GTEST_MESSAGE_AT_(part.file_name(), part.line_number(), part.message(),
                                  part.type());
            }
            ADD_FAILURE_AT(test.file(), test.line()) << fault;
        }
        // A cleared vector keeps stale pointers, which could pass for a later leak's holder.
        test_parts().swap(last_parts_);
    }

    const char *obstacle() const {
        const testing::TestResult &result = *test_->result();
        if (!result.Passed()) {
            return result.Failed() ? "it failed" : "it was skipped";
        }
        return result.*member(deaths()) > 0 ? "it is a death test" : nullptr;
    }

    static const char *run_again(void *context) {
        auto &self = *static_cast<gtest_repeater *>(context);
        test_parts &kept =
            const_cast<testing::TestResult &>(*self.test_->result()).*member(parts());
        self.last_parts_.clear();
        kept.swap(self.last_parts_);
        {
            quiet_reporter quiet(kept);
            run_guarded(*self.test_);
        }
        const char *obstacle = self.obstacle();
        kept.swap(self.last_parts_);
        return obstacle;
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
    const testing::TestInfo *test_ = nullptr;
    test_parts last_parts_;
};

inline int run_all(const leakloop_options *options) {
    testing::TestEventListeners &listeners = testing::UnitTest::GetInstance()->listeners();
    // The last listener hears of a test's end first, so the printers see the loop's failure.
    auto *listener = new gtest_repeater(options);
    listeners.Append(listener);
    int status = RUN_ALL_TESTS();
    bool is_sound = listener->is_sound;
    delete listeners.Release(listener);
    return is_sound ? status : static_cast<int>(LEAKLOOP_ERROR);
}

} // namespace
} // namespace suite_

// In place of RUN_ALL_TESTS(). Returns what that would, or LEAKLOOP_ERROR if GoogleTest would pass
// a run in which nothing was looped.
static inline int run_all_tests() { return suite_::run_all(nullptr); }
static inline int run_all_tests(const leakloop_options &chosen) { return suite_::run_all(&chosen); }

} // namespace leakloop

#endif
