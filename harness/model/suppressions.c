#include "model/suppressions.h"

#include "base/files.h"

#include <string.h>

enum { LARGEST_FILE = 1 << 20, LONGEST_QUOTE = 80 };

typedef struct slice {
    const char *start, *end;
} slice;

static size_t length_of(slice s) { return (size_t)(s.end - s.start); }

static bool skip(slice *s, const char *prefix) {
    bool found = length_of(*s) >= strlen(prefix) && memcmp(s->start, prefix, strlen(prefix)) == 0;
    s->start += found ? strlen(prefix) : 0;
    return found;
}

static bool is_blank(char c) { return c == ' ' || c == '\t'; }

static slice trim(slice s) {
    while (s.start < s.end && is_blank(*s.start)) {
        s.start++;
    }
    while (s.start < s.end && is_blank(s.end[-1])) {
        s.end--;
    }
    return s;
}

/* Takes the next line off `rest`, without its comment. A # inside a word is part of a name, as in
 * "{lambda()#1}". */
static slice next_line(slice *rest) {
    slice line = {rest->start, rest->start};
    bool in_comment = false;
    for (; rest->start < rest->end && *rest->start != '\n' && *rest->start != '\r'; rest->start++) {
        in_comment |=
            *rest->start == '#' && (rest->start == line.start || is_blank(rest->start[-1]));
        line.end += !in_comment;
    }
    skip(rest, "\r");
    skip(rest, "\n");
    return trim(line);
}

static bool has_stray_bytes(slice line) {
    for (const char *at = line.start; at < line.end; at++) {
        if ((unsigned char)*at < ' ' && *at != '\t') {
            return true;
        }
    }
    return false;
}

/* Returns NULL, or what is wrong with the line. */
static const char *find_pattern(slice line, slice *pattern, bool *is_holder) {
    if (has_stray_bytes(line)) {
        return "it is not plain text; save the file as UTF-8";
    }
    *is_holder = skip(&line, "holder");
    bool has_kind = *is_holder || skip(&line, "leak");
    line = trim(line);
    if (!has_kind || !skip(&line, ":")) {
        return "expected leak:PATTERN or holder:NAME";
    }
    *pattern = trim(line);
    if (*is_holder) {
        bool is_name = length_of(*pattern) > 0;
        for (const char *at = pattern->start; at < pattern->end; at++) {
            is_name &= !strchr("*^$:/` \t", *at);
        }
        return is_name ? NULL : "expected a dotted name, as in holder:package.module.variable";
    }
    return length_of(*pattern) ? NULL : "the pattern after leak: is missing";
}

bool suppressions_parse(const char *content, size_t length, arena *arena, suppression **first,
                        text *error) {
    slice rest = {content, content + length};
    *first = NULL;
    skip(&rest, "\xef\xbb\xbf");
    for (size_t number = 1; length_of(rest) > 0; number++) {
        slice line = next_line(&rest), pattern;
        if (length_of(line) == 0) {
            continue;
        }
        bool is_holder;
        const char *fault = find_pattern(line, &pattern, &is_holder);
        suppression *added = fault ? NULL : arena_take(arena, sizeof *added);
        if (added && (added->pattern = arena_copy(arena, pattern.start, length_of(pattern)))) {
            added->is_holder = is_holder;
            *first = added;
            first = &added->next;
            continue;
        }
        char quote[LONGEST_QUOTE + 1] = "";
        memcpy(quote, line.start,
               length_of(line) < LONGEST_QUOTE ? length_of(line) : LONGEST_QUOTE);
        text_format(error, "line %zu, ", number);
        text_add_quoted(error, quote);
        text_format(error, ": %s", fault ? fault : "out of memory");
        return false;
    }
    return true;
}

bool suppressions_read(const char *path, arena *arena, suppression **first, text *error) {
    text content = {0}, cause = {0};
    bool read = file_read(path, LARGEST_FILE, &content);
    if (!read) {
        text_format(&cause, "%m");
    }
    read = read && suppressions_parse(text_string(&content), content.length, arena, first, &cause);
    if (!read) {
        text_add(error, "suppressions file ");
        text_add_quoted(error, path);
        text_format(error, ": %s", text_string(&cause));
    }
    text_release(&content);
    text_release(&cause);
    return read;
}

bool suppression_matches(const suppression *suppression, const char *name) {
    const char *pattern = suppression->pattern;
    if (!name || !*name || suppression->is_holder) {
        return false;
    }
    bool anchored = *pattern == '^';
    pattern += anchored;
    for (;;) {
        size_t length = strcspn(pattern, "*$"), left = strlen(name);
        const char *found = memmem(name, left, pattern, length);
        if (pattern[length] == '$') {
            bool fits = anchored ? left == length : left >= length;
            return fits && memcmp(name + left - length, pattern, length) == 0;
        }
        if (!found || (anchored && found != name)) {
            return false;
        }
        if (pattern[length] == '\0') {
            return true;
        }
        name = found + length;
        pattern += length + 1;
        anchored = false;
    }
}
