#include "drivers/watch/entries.h"

#include "base/files.h"
#include "stacks/queries.h"

void entries_find(const char *path, const char *wanted, bool with_inlined,
                  void (*visit)(function_entry entry, void *context), void *context) {
    /* Another process may open it. */
    text whole = {0};
    if (*path != '/') {
        text_format(&whole, "/proc/self/cwd/%s", path);
        path = text_string(&whole);
    }
    query query = {path, wanted, with_inlined ? QUERY_INLINED_ENTRIES : QUERY_ENTRIES,
                   .is_brief = true, .version = file_version(path)};
    answer_list answers = {0};
    queries_ask(&query, 1, &answers);
    for (size_t i = 0; i < answers.count; i++) {
        visit(answers.items[i].entry, context);
    }
    LIST_RELEASE(answers);
    text_release(&whole);
}
