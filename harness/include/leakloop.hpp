// Loops for C++11 and later, in any test framework. Any verdict but clean throws leakloop::failure.
//
//     for (auto i : leakloop::loop("optim/sgd")) {
//         train_step(model, i);
//     }
//
// Leaving the body by break or return throws too. An exception from the body passes through, and
// the loop is recorded as an error.
#ifndef LEAKLOOP_HPP
#define LEAKLOOP_HPP

#include <leakloop-suite.h>
#include <leakloop.h>

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>

// Catch2 enters a SECTION once in a pass through its test, and so does doctest before 2.4.9 with a
// SUBCASE. A loop around one would judge empty iterations. This is the table of virtual functions
// of Catch2's note of a section, which is found whatever the order of the includes, or else null.
extern const void *const
    leakloop_catch2_section_[] __asm__("_ZTVN5Catch16TestCaseTracking14SectionTrackerE")
        __attribute__((weak));

#if defined(DOCTEST_VERSION) && DOCTEST_VERSION < 20409 && !defined(DOCTEST_CONFIG_DISABLE)
#undef DOCTEST_SUBCASE
#define DOCTEST_SUBCASE(name)                                                                      \
    if (const doctest::detail::Subcase & DOCTEST_ANONYMOUS(leakloop_subcase_) =                    \
            doctest::detail::Subcase((leakloop_sections_refuse_(), name), __FILE__, __LINE__))
#endif

namespace leakloop {

// Starts with every default.
struct options : leakloop_options {
    options() : leakloop_options() { size = sizeof(leakloop_options); }
};

// what() is the finding.
class failure : public std::runtime_error {
public:
    failure(leakloop_verdict verdict, const char *message)
        : std::runtime_error(message), verdict_(verdict) {}

    leakloop_verdict verdict() const noexcept { return verdict_; }

private:
    leakloop_verdict verdict_;
};

class loop {
public:
    class iterator {
    public:
        explicit iterator(loop *owner) : owner_(owner) {}

        std::uint64_t operator*() const { return index_; }
        bool operator!=(const iterator &other) const { return owner_ != other.owner_; }
        iterator &operator++() {
            ++index_;
            owner_ = owner_->advance();
            return *this;
        }

    private:
        loop *owner_; // null at the end
        std::uint64_t index_ = 0;
    };

    explicit loop(const std::string &name, const leakloop_options &chosen = options())
        : run_(leakloop_begin(name.c_str(), &chosen)) {
        leakloop_sections_expect_(run_, leakloop_catch2_section_);
    }
    loop(const loop &) = delete;
    loop &operator=(const loop &) = delete;

    // NOLINTNEXTLINE(bugprone-exception-escape): a break must not read as clean
    ~loop() noexcept(false) {
        if (ended_) {
            return;
        }
        if (exceptions_in_flight() > exceptions_at_start_) {
            leakloop_end(run_);
        } else {
            finish();
        }
    }

    iterator begin() {
        if (ended_) {
            throw failure(LEAKLOOP_ERROR, "a leakloop::loop can be run only once");
        }
        return iterator(advance());
    }
    iterator end() { return iterator(nullptr); }

private:
    static int exceptions_in_flight() {
#ifdef __cpp_lib_uncaught_exceptions
        return std::uncaught_exceptions();
#else
        return std::uncaught_exception() ? 1 : 0;
#endif
    }

    loop *advance() {
        if (leakloop_next(run_)) {
            return this;
        }
        finish();
        return nullptr;
    }

    void finish() {
        ended_ = true;
        leakloop_verdict verdict = leakloop_end(run_);
        if (verdict != LEAKLOOP_CLEAN) {
            throw failure(verdict, leakloop_message());
        }
    }

    leakloop_run *run_;
    bool ended_ = false;
    int exceptions_at_start_ = exceptions_in_flight();
};

} // namespace leakloop

#endif
