#include "meters/faults.h"

#include "base/loaded.h"

void explain_bypass(const char *symbol, const char *function, text *explanation) {
    const void *definition = program_definition(symbol);
    const char *path = extent_around(definition).path;
    if (is_leakloop_code(definition) && !under_valgrind()) {
        text_format(explanation,
                    "a library of the program has its own %s, which does not call malloc. Judge "
                    "its memory with a gauge, and leave out this meter",
                    function);
    } else if (is_leakloop_code(definition)) {
        text_format(explanation,
                    "Valgrind has replaced leakloop's %s. Use `leakloop run --valgrind`, or give "
                    "Valgrind --soname-synonyms=somalloc=nouserintercepts",
                    function);
    } else if (!path || !*path) {
        text_format(explanation,
                    "the program has its own %s built in, which leakloop cannot get in front of. "
                    "Move it to a shared library and start the program under `leakloop run`",
                    function);
    } else {
        text_format(explanation, "%s is taken from ", function);
        text_add_quoted(explanation, path);
        text_add(explanation,
                 ", ahead of leakloop. Start the program under `leakloop run`, or link "
                 "-lleakloop directly and before any allocator");
    }
}
