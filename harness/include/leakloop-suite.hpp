// What leakloop's headers for the C++ test frameworks share. Each of them includes it.
#ifndef LEAKLOOP_SUITE_HPP
#define LEAKLOOP_SUITE_HPP

#include <leakloop-suite.h>
#ifdef __cpp_exceptions
#include <leakloop.hpp> // for leakloop::options; its loops throw
#endif

#include <cstdio>
#include <cstdlib>

namespace leakloop {

// Those of every test that leakloop-catch2.hpp or leakloop-doctest.hpp repeats. A main of your own
// may set them before it runs the tests.
inline leakloop_options &suite_options() {
    static leakloop_options chosen;
    chosen.size = sizeof chosen;
    return chosen;
}

// Names that end in an underscore serve leakloop's other headers and are not for callers.
namespace suite_ {
namespace {

// The frameworks have no public way to run a test again. An explicit instantiation may name a
// private member, and the compiler checks its name and type, so no layout is assumed. An error at
// one of these means a version of the framework that this leakloop does not know.
template <class Tag, class Pointer, Pointer pointer> struct expose {
    friend Pointer member(Tag) { return pointer; }
};

// Then `object.*member(tag())` is the member `name` of that object.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LEAKLOOP_EXPOSE_(tag, Class, name, ...)                                                    \
    struct tag {                                                                                   \
        using of = __VA_ARGS__;                                                                    \
        using type = of Class::*;                                                                  \
    };                                                                                             \
    tag::type member(tag);                                                                         \
    template struct expose<tag, tag::type, &Class::name>
// NOLINTEND(bugprone-macro-parentheses)

// For a framework whose own main has the last word.
bool must_not_pass;

// The status of a test that calls exit(0) would pass the whole program.
__attribute__((destructor)) void at_exit() {
    if (leakloop_suite_abandoned_() || must_not_pass) {
        std::fflush(nullptr);
        std::_Exit(LEAKLOOP_ERROR);
    }
}

} // namespace
} // namespace suite_
} // namespace leakloop

#endif
