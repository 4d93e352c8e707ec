// Repeats every test of a Catch2 program, with its fixture, sections and generators, under a loop,
// and fails the tests that are not clean. Link with leakloop's catch2_main, or include this in one
// file, after Catch2. With Catch2 2 that is the file that has CATCH_CONFIG_MAIN or _RUNNER.
#ifndef LEAKLOOP_CATCH2_HPP
#define LEAKLOOP_CATCH2_HPP

#if !defined(CATCH_VERSION_MAJOR) && !defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED)
#include <catch2/catch_version_macros.hpp>
#endif
#if CATCH_VERSION_MAJOR >= 3 && !defined(CATCH_AMALGAMATED_HPP_INCLUDED)
#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_registry_hub.hpp>
#include <catch2/interfaces/catch_interfaces_testcase.hpp>
#include <catch2/internal/catch_run_context.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#elif CATCH_VERSION_MAJOR < 2 || (CATCH_VERSION_MAJOR == 2 && !defined(CATCH_IMPL))
#error "leakloop-catch2.hpp needs Catch2 3, or else to follow Catch2 2 in the file of its main"
#endif

#include <leakloop-suite.hpp>

#include <string>
#include <utility>
#include <vector>

namespace leakloop {
namespace suite_ {
namespace {

#if CATCH_VERSION_MAJOR >= 3
using catch_listener = Catch::EventListenerBase;
using catch_setup = const Catch::IConfig *;
using catch_reporter = Catch::IEventListenerPtr;
using catch_test = Catch::TestCaseHandle;
using catch_answer = void;
#else
using catch_listener = Catch::TestEventListenerBase;
using catch_setup = Catch::ReporterConfig;
using catch_reporter = Catch::IStreamingReporterPtr;
using catch_test = Catch::TestCase;
using catch_answer = bool;
#endif

LEAKLOOP_EXPOSE_(reporter, Catch::RunContext, m_reporter, catch_reporter);
LEAKLOOP_EXPOSE_(active_test, Catch::RunContext, m_activeTestCase, const catch_test *);
LEAKLOOP_EXPOSE_(test_tracker, Catch::RunContext, m_testCaseTracker, Catch::ITracker *);
LEAKLOOP_EXPOSE_(trackers, Catch::RunContext, m_trackerContext, Catch::TrackerContext);
LEAKLOOP_EXPOSE_(reports_passes, Catch::RunContext, m_includeSuccessfulResults, bool);
LEAKLOOP_EXPOSE_(totals, Catch::RunContext, m_totals, Catch::Totals);
#if CATCH_VERSION_MAJOR * 100 + CATCH_VERSION_MINOR >= 309
LEAKLOOP_EXPOSE_(counts, Catch::RunContext, m_atomicAssertionCount, Catch::Detail::AtomicCounts);
#endif

Catch::RunContext &catch_runner() {
    return static_cast<Catch::RunContext &>(Catch::getResultCapture());
}

void restore_totals(const Catch::Totals &earlier) {
    catch_runner().*member(totals()) = earlier;
#if CATCH_VERSION_MAJOR * 100 + CATCH_VERSION_MINOR >= 309
    Catch::Detail::AtomicCounts &live = catch_runner().*member(counts());
    live.passed = earlier.assertions.passed;
    live.failed = earlier.assertions.failed;
    live.failedButOk = earlier.assertions.failedButOk;
    live.skipped = earlier.assertions.skipped;
#endif
}

Catch::Counts assertions_since(const Catch::Totals &before) {
    return (catch_runner().*member(totals())).assertions - before.assertions;
}

bool has_failure(const Catch::Counts &counts) { return counts.failed + counts.failedButOk > 0; }

// Catch2 2 has no field for them.
size_t skips_in(const Catch::Counts &counts) {
    return counts.total() - counts.passed - counts.failed - counts.failedButOk;
}

// Takes the place of all reporters and listeners in the later runs, and holds on to them.
class quiet_listener : public catch_listener {
public:
    using catch_listener::catch_listener;

    catch_reporter others;
    std::string failures;

private:
    void sectionStarting(const Catch::SectionInfo &section) override { open_.push_back(section); }
    void sectionEnded(const Catch::SectionStats &) override { open_.pop_back(); }

    catch_answer assertionEnded(const Catch::AssertionStats &stats) override {
        const Catch::AssertionResult &result = stats.assertionResult;
        if (!result.isOk()) {
            failures += std::string("\n") + result.getSourceInfo().file + ":" +
                        std::to_string(result.getSourceInfo().line) + ": " +
                        result.getExpandedExpression() + " " + std::string(result.getMessage());
        }
        return catch_answer();
    }

    // The others are to hear of a crash, and so of the sections that Catch2 3 is about to end.
    void fatalErrorEncountered(Catch::StringRef error) override {
        for (size_t i = 0; CATCH_VERSION_MAJOR >= 3 && i < open_.size(); i++) {
            others->sectionStarting(open_[i]);
        }
        others->fatalErrorEncountered(error);
        std::swap(others, catch_runner().*member(reporter()));
    }

    std::vector<Catch::SectionInfo> open_;
};

class catch_repeater : public catch_listener {
public:
    explicit catch_repeater(const catch_setup &setup) : catch_listener(setup), setup_(setup) {}

    static std::string getDescription() { return "Repeats each test, and fails it if it leaks"; }

private:
    void testRunStarting(const Catch::TestRunInfo &) override {
        must_not_pass |= !leakloop_suite_begin_(&suite_options());
    }

    void testRunEnded(const Catch::TestRunStats &stats) override {
        size_t listed = 0;
        for (const catch_test &each : Catch::getRegistryHub().getTestCaseRegistry().getAllTests()) {
            listed += !each.getTestCaseInfo().isHidden();
        }
        // Catch2 3 has its own statuses for a run of no tests, and for one that skips them all.
        const Catch::Counts &tests = stats.totals.testCases;
        bool passed =
            tests.failed == 0 && (CATCH_VERSION_MAJOR < 3 || tests.passed + tests.failedButOk > 0);
        must_not_pass |= !leakloop_suite_end_(listed, passed);
    }

    void testCaseStarting(const Catch::TestCaseInfo &test) override {
        leakloop_suite_start_(test.name.c_str());
        before_ = catch_runner().*member(totals());
        is_benchmark_ = false;
    }

#if CATCH_VERSION_MAJOR >= 3 || defined(CATCH_CONFIG_ENABLE_BENCHMARKING)
    void benchmarkStarting(const Catch::BenchmarkInfo &) override { is_benchmark_ = true; }
#endif

    // Listeners hear of the end of a pass before the reporters do. Catch2 3 has by then taken the
    // pass's output, and needs a section for a failure to be in.
#if CATCH_VERSION_MAJOR >= 3
    void testCasePartialEnded(const Catch::TestCaseStats &stats, uint64_t) override {
        std::string fault = repeat_after_last_pass();
        if (!fault.empty()) {
            Catch::SectionInfo section(stats.testInfo->lineInfo, stats.testInfo->name);
            Catch::IEventListener &all = *(catch_runner().*member(reporter()));
            all.sectionStarting(section);
            fail(section.lineInfo, fault);
            Catch::Totals now = catch_runner().*member(totals());
            all.sectionEnded(Catch::SectionStats(std::move(section),
                                                 now.assertions - before_.assertions, 0, false));
        }
    }
#else
    void sectionStarting(const Catch::SectionInfo &) override { depth_++; }

    void sectionEnded(const Catch::SectionStats &stats) override {
        std::string fault = --depth_ == 0 ? repeat_after_last_pass() : "";
        if (!fault.empty()) {
            fail(stats.sectionInfo.lineInfo, fault);
        }
    }

    size_t depth_ = 0;
#endif

    static void fail(const Catch::SourceLineInfo &place, const std::string &fault) {
        Catch::AssertionInfo check = {"leakloop", place, "",
                                      Catch::ResultDisposition::ContinueOnFailure};
        Catch::AssertionReaction ignored;
        catch_runner().handleMessage(check, Catch::ResultWas::ExplicitFailure, std::string(fault),
                                     ignored);
    }

    std::string repeat_after_last_pass() {
        Catch::RunContext &runner = catch_runner();
        Catch::ITracker *tracker = runner.*member(test_tracker());
        Catch::Counts first = assertions_since(before_);
        const char *obstacle = is_benchmark_        ? "it is a benchmark"
                               : has_failure(first) ? "it failed"
                                                    : nullptr;
        if (!obstacle && !tracker->isSuccessfullyCompleted()) {
            return "";
        }
        // One section may skip, as for want of a GPU, while the others are worth repeating.
        first_skips_ = skips_in(first);
        if (!obstacle && first_skips_ > 0 && first.passed == 0) {
            obstacle = "it was skipped";
        }
        test_ = runner.*member(active_test());
        Catch::TrackerContext first_run;
        bool hears_passes = false;
        catch_reporter reporters(quiet_ = new quiet_listener(setup_));
        auto swap_with_runner = [&] {
            std::swap(first_run, runner.*member(trackers()));
            std::swap(hears_passes, runner.*member(reports_passes()));
        };
        swap_with_runner();
        quiet_->others = std::move(runner.*member(reporter()));
        runner.*member(reporter()) = std::move(reporters);

        const char *fault =
            leakloop_suite_repeat_(obstacle, test_->getTestCaseInfo().okToFail(), run_again, this);

        reporters = std::move(runner.*member(reporter()));
        runner.*member(reporter()) = std::move(quiet_->others);
        swap_with_runner();
        runner.*member(active_test()) = test_;
        runner.*member(test_tracker()) = tracker;
        return fault ? fault + quiet_->failures : "";
    }

    static const char *run_again(void *context) {
        auto &self = *static_cast<catch_repeater *>(context);
        Catch::Totals before = catch_runner().*member(totals());
        self.quiet_->failures.clear();
#if CATCH_VERSION_MAJOR * 100 + CATCH_VERSION_MINOR >= 307
        self.test_->tearDownTestCase(); // The first run's persistent fixture is still there.
#endif
        catch_runner().runTest(*self.test_);
        Catch::Counts added = assertions_since(before);
        restore_totals(before);
        return has_failure(added)                    ? "it failed"
               : skips_in(added) > self.first_skips_ ? "it was skipped"
                                                     : nullptr;
    }

    catch_setup setup_;
    Catch::Totals before_;
    bool is_benchmark_ = false;
    size_t first_skips_ = 0;
    const catch_test *test_ = nullptr;
    quiet_listener *quiet_ = nullptr;
};

CATCH_REGISTER_LISTENER(catch_repeater)

} // namespace
} // namespace suite_
} // namespace leakloop

#endif
