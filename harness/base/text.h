/* A string that grows in leakloop's own storage. Starts as {0}. */
#ifndef LEAKLOOP_BASE_TEXT_H
#define LEAKLOOP_BASE_TEXT_H

#include "base/pages.h"

#include <string.h>

typedef struct text {
    buffer storage;
    size_t length;
    bool cut_short; /* memory ran out, so something is missing */
} text;

/* Both may be NULL. */
static inline bool same_string(const char *a, const char *b) {
    return a == b || (a && b && !strcmp(a, b));
}

static inline bool starts_with(const char *string, const char *prefix) {
    return string && strncmp(string, prefix, strlen(prefix)) == 0;
}

static inline const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *text_string(const text *text);
void text_release(text *text);

void text_add_bytes(text *text, const char *bytes, size_t length);
void text_add(text *text, const char *string);

/* Replaces `line` with the first of `*lines`, without its newline, and moves on to the next. At the
 * end it releases `line` and returns false. */
bool text_take_line(text *line, const char **lines);

/* Like printf, but numbers ignore the program's locale. */
__attribute__((format(printf, 2, 3))) void text_format(text *text, const char *format, ...);

/* "240 B", "1.5 MiB", or a bare number of objects. */
void text_add_quantity(text *text, double quantity, bool counts_bytes);

/* For a user's string in a message: control characters and bytes that are not UTF-8 become \xNN, so
 * that it can neither drive the terminal nor forge a line. What would reverse the text or break the
 * line becomes \uNNNN. */
void text_add_printable(text *text, const char *string);
void text_add_quoted(text *text, const char *string);

/* Adds printable text that a POSIX shell reads back as the one word `string`, less any newlines at
 * its end. */
void text_add_shell_word(text *out, const char *string);

/* Adds a JSON string. A byte that is not UTF-8 becomes the four characters \xNN. */
void text_add_json(text *text, const char *string);

/* Shortens the text to at most `length` bytes, ending in "..." and on a whole character. */
void text_limit(text *text, size_t length);

/* Adds `string` as printable text of at most `length` bytes. */
void text_add_shortened(text *out, const char *string, size_t length);

/* Returns false, with errno set, unless all of the text was written. */
bool text_write(const text *text, int fd);

#endif
