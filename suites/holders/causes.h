#ifndef SUITES_HOLDERS_CAUSES_H
#define SUITES_HOLDERS_CAUSES_H

#include "holders.h"

static inline void assert_matches(json_t *result, const char *text, const char *pattern) {
    ck_assert_msg(fnmatch(pattern, text, FNM_NOESCAPE) == 0, "'%s' is not '%s' in: %s", text,
                  pattern, string_at(result, "message"));
}

/* The shell patterns are for the source of the line to change, and for the holder. Under a checker
 * there are no holders to go by, so this asserts only that there is a line, and returns NULL. */
static inline json_t *assert_cause(json_t *result, size_t index, size_t count, const char *line,
                                   const char *holder) {
    if (checker_note()) {
        ck_assert(number_at(result, "causes.0.at.line") > 0);
        return NULL;
    }
    json_t *cause = json_array_get(at(result, "causes"), index);
    ck_assert_msg(json_array_size(at(result, "causes")) == count, "not %zu causes: %s", count,
                  string_at(result, "message"));
    assert_matches(result, string_at(cause, "at.source"), line);
    assert_matches(result, string_at(cause, "holder.text"), holder);
    return cause;
}

#endif
