// The range-for form, and C++'s ways of allocating.
#include "loops.h"
#include "suite.h"

#include <leakloop.hpp>

#include <functional>
#include <memory>
#include <new>
#include <vector>

namespace model {

struct alignas(128) Aligned {
    char bytes[256];
};

template <typename T> struct History {
    std::vector<T> values;
    NOINLINE void record(T value) {
        values.push_back(value);
        keep(values.data());
    }
};

} // namespace model

static std::string failure_of(const std::function<void()> &test, leakloop_verdict expected) {
    try {
        test();
    } catch (const leakloop::failure &failure) {
        return failure.verdict() == expected ? failure.what() : "another verdict";
    }
    return "no failure";
}

START_TEST(a_clean_loop_counts_from_zero) {
    leakloop::options options;
    options.iterations = 20;
    std::uint64_t expected = 0;
    for (auto i : leakloop::loop("clean", options)) {
        expected += i == expected;
        keep(std::make_unique<model::Aligned[]>(3).get());
        keep(std::make_unique<model::Aligned>().get());
        keep(std::unique_ptr<char[]>(new (std::nothrow) char[5]).get());
    }
    ck_assert_uint_eq(expected, 20);
    assert_verdict(at(take_results(), "0"), "clean", "flat");
}
END_TEST

START_TEST(a_leak_throws_with_demangled_names) {
    model::History<double> history;
    std::string message = failure_of(
        [&] {
            for (auto i : leakloop::loop("history")) {
                history.record(static_cast<double>(i));
            }
        },
        LEAKLOOP_LEAK);
    assert_contains(message.c_str(), "in model::History<double>::record");
    json_t *site = at(take_results(), "0.findings.0.sites.0");
    assert_contains(string_at(frame_in(site, "History<double>::record"), "file"), "test_cpp.cc");
    assert_contains(string_at(site, "stack.0.file"), "/c++/");
}
END_TEST

START_TEST(every_operator_new_counts) {
    std::vector<std::unique_ptr<model::Aligned>> aligned(32);
    std::vector<std::unique_ptr<char[]>> arrays(32), nothrow(32);
    leakloop::options options;
    options.iterations = 32;
    failure_of(
        [&] {
            for (auto i : leakloop::loop("new", options)) {
                aligned[i] = std::make_unique<model::Aligned>();
                arrays[i] = std::make_unique<char[]>(10);
                nothrow[i].reset(new (std::nothrow) char[1]);
            }
        },
        LEAKLOOP_LEAK);
    ck_assert_uint_eq(reinterpret_cast<std::uintptr_t>(aligned[5].get()) % 128, 0);
    ck_assert_double_eq(number_at(take_results(), "0.findings.0.per_iteration"), 267);
}
END_TEST

START_TEST(an_exception_passes_through_and_spares_the_next_loop) {
    int caught = 0;
    try {
        for (auto i : leakloop::loop("throws")) {
            if (i == 5) {
                throw 42;
            }
        }
    } catch (int thrown) {
        caught = thrown;
    }
    ck_assert_int_eq(caught, 42);
    for (auto i : leakloop::loop("catches its own")) {
        try {
            throw std::runtime_error(std::to_string(i));
        } catch (const std::runtime_error &) {
        }
    }
    json_t *results = take_results();
    assert_verdict(at(results, "0"), "error", "left_early");
    assert_verdict(at(results, "1"), "clean", "flat");
}
END_TEST

START_TEST(a_break_throws) {
    std::string message = failure_of(
        [] {
            for (auto i : leakloop::loop("breaks")) {
                if (i == 5) {
                    break;
                }
            }
        },
        LEAKLOOP_ERROR);
    assert_contains(message.c_str(), "left before it had a verdict");
}
END_TEST

START_TEST(a_failed_new_calls_the_handler_and_throws) {
    static volatile std::size_t impossible = SIZE_MAX / 4;
    static int handled;
    int thrown = 0;
    for (auto i : leakloop::loop("bad_alloc")) {
        (void)i;
        std::set_new_handler([] {
            handled++;
            std::set_new_handler(nullptr);
        });
        try {
            keep(std::unique_ptr<char[]>(new char[impossible]).get());
        } catch (const std::bad_alloc &) {
            thrown += !std::unique_ptr<char[]>(new (std::nothrow) char[impossible]);
        }
    }
    ck_assert_int_eq(thrown, 128);
    ck_assert_int_eq(handled, 128);
}
END_TEST

extern "C" void __register_frame(void *table);

// libgcc sorts such tables at the next throw, and calls malloc under the lock that unwinding takes.
START_TEST(a_jit_may_register_frames_and_throw) {
    // One common entry, and one for a function of 16 bytes at 0x1000.
    static const unsigned char common[24] = {20, 0, 0,    0,  0, 0, 0,    0, 1, 'z',  'R',
                                             0,  1, 0x78, 16, 1, 0, 0x0c, 7, 8, 0x90, 1};
    static const uint32_t function[9] = {28, sizeof common + 4, 0x1000, 0, 16};
    leakloop_run *run = leakloop_begin("jit", nullptr);
    while (leakloop_next(run)) {
        auto *table = static_cast<char *>(calloc(1, sizeof common + sizeof function));
        memcpy(table, common, sizeof common);
        memcpy(table + sizeof common, function, sizeof function);
        __register_frame(table);
        try {
            throw std::bad_alloc();
        } catch (const std::bad_alloc &) {
        }
    }
    ck_assert_int_eq(leakloop_end(run), LEAKLOOP_LEAK);
}
END_TEST

int main() {
    Suite *suite = suite_create("cpp");
    TCase *tests = add_loop_case(suite, "cpp");
    tcase_add_test(tests, a_clean_loop_counts_from_zero);
    tcase_add_test(tests, a_leak_throws_with_demangled_names);
    tcase_add_test(tests, every_operator_new_counts);
    tcase_add_test(tests, an_exception_passes_through_and_spares_the_next_loop);
    tcase_add_test(tests, a_break_throws);
    tcase_add_test(tests, a_jit_may_register_frames_and_throw);
    tests = add_loop_case(suite, "failure");
    tcase_set_tags(tests, "unsanitized"); // Their operator new aborts instead.
    tcase_add_test(tests, a_failed_new_calls_the_handler_and_throws);
    return suite_run(suite);
}
