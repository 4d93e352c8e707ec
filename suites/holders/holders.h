/* What the tests of holders share. Under a checker there is no search, and each of these asserts
 * the note that says so in place of a holder. */
#ifndef SUITES_HOLDERS_HOLDERS_H
#define SUITES_HOLDERS_HOLDERS_H

#include "loops.h"
#include "suite.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdint.h>

/* Long enough for stacks, which start at the first look. */
#define SHORT_LOOP WITH(.iterations = 256)

/* Returns what the note must say here, or NULL if there is a search. */
static inline const char *checker_note(void) {
    if (dlsym(RTLD_DEFAULT, "__sanitizer_get_allocated_size")) {
        return "under a sanitizer";
    }
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "vgpreload") ? "under Valgrind" : NULL;
}

static inline json_t *finding_on(json_t *result, const char *meter) {
    json_t *finding = about(result, "findings", meter);
    ck_assert_msg(at(finding, "sites.0"), "no site on %s: %s", meter, string_at(result, "message"));
    return finding;
}

static inline void assert_no_holder(json_t *finding, const char *note) {
    ck_assert_msg(!at(finding, "sites.0.holder"), "%s", leakloop_message());
    assert_contains(string_at(finding, "holder_note"), checker_note() ? checker_note() : note);
}

/* The steps of a held site's path, which leave out no block, or else its text. */
static inline const char *whole_path_of(json_t *holder) {
    static char joined[4096];
    if (strcmp(string_at(holder, "kind"), "held") != 0) {
        return string_at(holder, "text");
    }
    json_t *step;
    size_t i;
    int length = 0;
    json_array_foreach(at(holder, "path"), i, step) {
        length += snprintf(joined + length, sizeof joined - (size_t)length, "%s%s",
                           i ? " -> " : "held by ", string_at(step, "text"));
    }
    return joined;
}

/* Some site's path must match the shell pattern, and all must be of the kind. Returns that site's
 * holder, or NULL under a checker. */
static inline json_t *assert_holder_on(json_t *finding, const char *kind, const char *pattern) {
    if (checker_note()) {
        assert_no_holder(finding, "");
        return NULL;
    }
    json_t *site, *matched = NULL;
    size_t i;
    json_array_foreach(at(finding, "sites"), i, site) {
        ck_assert_msg(!strcmp(string_at(site, "holder.kind"), kind), "not %s: %s", kind,
                      leakloop_message());
        if (!matched && fnmatch(pattern, whole_path_of(at(site, "holder")), 0) == 0) {
            matched = at(site, "holder");
        }
    }
    ck_assert_msg(matched, "no '%s' in: %s", pattern, leakloop_message());
    return matched;
}

static inline json_t *assert_holder(json_t *result, const char *kind, const char *pattern) {
    json_t *finding = finding_on(result, "heap");
    json_t *holder = assert_holder_on(finding, kind, pattern);
    if (holder) {
        ck_assert_str_eq(string_at(finding, "holder_note"), "");
    }
    return holder;
}

typedef struct item {
    struct item *next, *other;
} item;

/* As a plain wrapper it is left out of paths, which name its caller. */
static inline __attribute__((always_inline)) void *new_item(item *next) {
    item *made = (item *)calloc(1, sizeof *made);
    made->next = next;
    keep(made);
    return made;
}

static inline void free_items(item *first) {
    for (item *next; first; first = next) {
        next = first->next;
        free(first);
    }
}

/* Blocks that no scan finds, and that can still be freed before a checker looks at exit. */
enum { MOST_HIDDEN = 1 << 14 };
static volatile uintptr_t hidden[MOST_HIDDEN];
static size_t hidden_count;

static inline void *hide(void *block) {
#ifdef __clang_analyzer__
    hoard(block); /* It cannot follow the disguise either. */
#endif
    hidden[hidden_count++ % MOST_HIDDEN] = ~(uintptr_t)block;
    return block;
}

static inline void free_hidden(void) {
    while (hidden_count > 0) {
        free((void *)~hidden[--hidden_count]);
    }
}

static inline TCase *add_holder_case(Suite *suite, const char *name) {
    TCase *tests = add_loop_case(suite, name);
    tcase_add_checked_fixture(tests, NULL, free_hidden);
    return tests;
}

#endif
