// Repeats every test of a doctest program, with its fixture and subcases, under a loop, and fails
// the tests that are not clean. Link with leakloop's doctest_main, or include this after doctest in
// the file that has DOCTEST_CONFIG_IMPLEMENT or DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN.
#ifndef LEAKLOOP_DOCTEST_HPP
#define LEAKLOOP_DOCTEST_HPP

#if !defined(DOCTEST_VERSION) || !defined(DOCTEST_CONFIG_IMPLEMENT)
#error "leakloop-doctest.hpp must follow doctest, in the file that has DOCTEST_CONFIG_IMPLEMENT"
#elif !defined(DOCTEST_CONFIG_DISABLE)

#include <leakloop-suite.hpp>

#include <mutex>
#include <string>
#include <vector>

namespace leakloop {
namespace suite_ {
namespace {

using doctest::detail::g_cs;

// A run is a pass for each path through the subcases. The last says whether another is due.
#if DOCTEST_VERSION >= 20500
void begin_run() { g_cs->traversal.resetForTestCase(); }
void begin_pass() { g_cs->traversal.resetForRun(); }
bool end_pass() { return g_cs->traversal.advance(); }
#elif DOCTEST_VERSION >= 20409
void begin_run() { g_cs->fullyTraversedSubcases.clear(); }
void begin_pass() {
    g_cs->reachedLeaf = false;
    g_cs->subcaseStack.clear();
    g_cs->currentSubcaseDepth = 0;
}
bool end_pass() { return !g_cs->nextSubcaseStack.empty(); }
#else
void begin_run() { g_cs->subcasesPassed.clear(); }
void begin_pass() {
    g_cs->should_reenter = false;
    g_cs->subcasesCurrentMaxLevel = 0;
    g_cs->subcasesStack.clear();
}
bool end_pass() { return g_cs->should_reenter; }
#endif

int open_contexts;

// In the later runs it is the only reporter. After a crash in one, it passes on what ends a report.
class doctest_repeater : public doctest::IReporter {
public:
    explicit doctest_repeater(const doctest::ContextOptions &) {}

private:
    void report_query(const doctest::QueryData &) override {}
    void test_case_reenter(const doctest::TestCaseData &) override {}
    void test_case_skipped(const doctest::TestCaseData &) override {}
    void subcase_start(const doctest::SubcaseSignature &) override {}
    void subcase_end() override {}

    void test_run_start() override {
        // A test may run a context of its own.
        is_outermost_ = open_contexts++ == 0;
        if (is_outermost_) {
            must_not_pass |= !leakloop_suite_begin_(&suite_options());
        }
    }

    void test_run_end(const doctest::TestRunStats &stats) override {
        if (is_outermost_) {
            must_not_pass |= !leakloop_suite_end_(stats.numTestCases, !stats.numTestCasesFailed);
        }
        open_contexts--;
        pass_on(&IReporter::test_run_end, stats);
    }

    void test_case_start(const doctest::TestCaseData &test) override {
        std::string suite = test.m_test_suite;
        if (is_outermost_) {
            leakloop_suite_start_((suite + (suite.empty() ? "" : "/") + test.m_name).c_str());
        }
    }

    void test_case_exception(const doctest::TestCaseException &thrown) override {
        if (thrown.is_crash) {
            has_crashed_ = true;
            pass_on(&IReporter::test_case_exception, thrown);
        }
    }

    void log_assert(const doctest::AssertData &check) override {
        if (check.m_failed && !(check.m_at & doctest::assertType::is_warn)) {
            note(check.m_file, check.m_line, std::string(check.m_expr) + ", with ",
                 check.m_threw ? check.m_exception : check.m_decomp);
        }
    }

    void log_message(const doctest::MessageData &message) override {
        if (!(message.m_severity & doctest::assertType::is_warn)) {
            note(message.m_file, message.m_line, "", message.m_string);
        }
    }

    // doctest has counted the first run, and its reporters have yet to hear of the end.
    void test_case_end(const doctest::CurrentTestCaseStats &stats) override {
        if (has_crashed_ || !is_outermost_) {
            return pass_on(&IReporter::test_case_end, stats);
        }
        const doctest::detail::TestCase &test = *g_cs->currentTest;
        bool has_failed =
            stats.failure_flags & ~(doctest::TestCaseFailureReason::ShouldHaveFailedButDidnt |
                                    doctest::TestCaseFailureReason::DidntFailExactlyNumTimes);
        bool may_fail = test.m_may_fail || test.m_should_fail || test.m_expected_failures > 0;
        others_.assign(1, this);
        others_.swap(g_cs->reporters_currently_used);
        const char *fault =
            leakloop_suite_repeat_(has_failed ? "it failed" : nullptr, may_fail, run_again, this);
        others_.swap(g_cs->reporters_currently_used);
        others_.clear();
        if (fault) {
            fail(test, fault + failures_);
        }
        failures_.clear();
    }

    static const char *run_again(void *context) {
        auto &self = *static_cast<doctest_repeater *>(context);
        self.failures_.clear();
        begin_run();
        do {
            begin_pass();
            g_cs->stringifiedContexts.clear();
            self.run_pass(*g_cs->currentTest);
        } while (end_pass());
        g_cs->numAssertsFailedCurrentTest_atomic = 0;
        return self.failures_.empty() ? nullptr : "it failed";
    }

    void run_pass(const doctest::detail::TestCase &test) {
        using namespace doctest; // Some of these have moved from the one to the other.
        using namespace doctest::detail;
        FatalConditionHandler handles_crashes;
#ifdef DOCTEST_CONFIG_NO_EXCEPTIONS
        test.m_test();
#else
        try {
            test.m_test();
        } catch (const TestFailureException &) {
            note(test.m_file.c_str(), static_cast<int>(test.m_line), "the test ended there", "");
        } catch (...) {
            note(test.m_file.c_str(), static_cast<int>(test.m_line), "it threw ",
                 translateActiveException());
        }
#endif
        handles_crashes.reset();
    }

    // Has doctest count the test anew, with one more assertion and the time of its first run.
    static void fail(const doctest::detail::TestCase &test, const std::string &fault) {
        double seconds = g_cs->seconds;
        g_cs->numAsserts -= g_cs->numAssertsCurrentTest;
        g_cs->numAssertsCurrentTest_atomic = g_cs->numAssertsCurrentTest;
        g_cs->numTestCasesFailed -= g_cs->failure_flags != 0; // as one that should have failed
        g_cs->failure_flags = 0;
        // Unlike a message, an assertion reaches every version's report for JUnit.
        doctest::detail::ResultBuilder check(doctest::assertType::DT_CHECK, test.m_file.c_str(),
                                             static_cast<int>(test.m_line), "leakloop");
        check.setResult(doctest::detail::Result(false, fault.c_str()));
        check.log();
        g_cs->timer.start();
        g_cs->finalizeTestCaseData();
        g_cs->seconds = seconds;
    }

    void note(const char *file, int line, const std::string &words, const doctest::String &value) {
        if (!others_.empty()) {
            std::lock_guard<std::mutex> guard(mutex_);
            failures_ +=
                "\n" + (file + (":" + std::to_string(line))) + ": " + words + value.c_str();
        }
    }

    template <class Event>
    void pass_on(void (IReporter::*hear)(const Event &), const Event &event) {
        for (doctest::IReporter *each : others_) {
            if (each != this) {
                (each->*hear)(event);
            }
        }
    }

    bool is_outermost_ = false, has_crashed_ = false;
    std::vector<doctest::IReporter *> others_;
    std::mutex mutex_;
    std::string failures_;
};

const int is_listening = doctest::registerReporter<doctest_repeater>("leakloop", 0, false);

} // namespace
} // namespace suite_
} // namespace leakloop

#endif
#endif
