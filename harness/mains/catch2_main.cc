// In place of Catch2WithMain, or of a file that only defines CATCH_CONFIG_MAIN. A project's own
// copy of Catch2 goes before the system's. LEAKLOOP_CATCH2_HEADER names one that is elsewhere.
#define CATCH_CONFIG_RUNNER
#if defined(LEAKLOOP_CATCH2_HEADER)
#include LEAKLOOP_CATCH2_HEADER
#elif __has_include(<catch_amalgamated.hpp>)
#include <catch_amalgamated.hpp>
#elif __has_include(<catch.hpp>)
#include <catch.hpp>
#elif __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <leakloop-catch2.hpp>

// Weak, so that with Catch2 3 a project may keep a main of its own.
__attribute__((weak)) int main(int argc, char **argv) { return Catch::Session().run(argc, argv); }
