// In place of doctest_with_main, or of a file that only defines DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN.
// A project's own copy of doctest goes before the system's. LEAKLOOP_DOCTEST_HEADER names one that
// is elsewhere.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#if defined(LEAKLOOP_DOCTEST_HEADER)
#include LEAKLOOP_DOCTEST_HEADER
#elif __has_include(<doctest.h>)
#include <doctest.h>
#else
#include <doctest/doctest.h>
#endif

#include <leakloop-doctest.hpp>
