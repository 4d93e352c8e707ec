#include "symbols/symbol_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PARTS = 16 };

typedef struct word {
    const char *start;
    size_t length;
} word;

typedef struct scoped_name {
    word parts[MOST_PARTS];
    size_t count;
} scoped_name;

static void add_part(scoped_name *name, const char *start, size_t length) {
    if (name->count < MOST_PARTS && length > 0) {
        name->parts[name->count++] = (word){start, length};
    }
}

static scoped_name as_written(const char *at) {
    scoped_name name = {0};
    while (*at && *at != '(') {
        size_t length = strcspn(at, ":(< ");
        add_part(&name, at, length);
        at += length;
        at += *at == '<' ? strcspn(at, ":(") : strspn(at, ": ");
    }
    return name;
}

static bool are_equal(word a, word b) {
    return a.length == b.length && !strncmp(a.start, b.start, a.length);
}

/* A member of a class template follows its arguments, which take a whole parser to skip. */
static void add_member_of_template(scoped_name *name, const char *arguments, word member) {
    char spelled[256];
    int length = snprintf(spelled, sizeof spelled, "E%zu%.*s", member.length, (int)member.length,
                          member.start);
    const char *found = (size_t)length < sizeof spelled ? strstr(arguments, spelled) : NULL;
    if (found && found[length] && strchr("EIB", found[length])) {
        add_part(name, member.start, member.length);
    }
}

static scoped_name as_mangled(const char *at, word last) {
    scoped_name name = {0};
    bool is_nested = *at == 'N';
    at += is_nested ? 1 + strspn(at + 1, "KVRO") : 0;
    for (char *start; (is_nested || name.count == 0);) {
        bool is_tag = *at == 'B';
        at += is_tag || *at == 'L';
        size_t length = *at >= '1' && *at <= '9' ? strtoul(at, &start, 10) : 0;
        if (length == 0 || strnlen(start, length) < length) {
            break;
        }
        add_part(&name, start, is_tag ? 0 : length);
        at = start + length;
    }
    if (is_nested && *at == 'I' && name.count > 0 && !are_equal(name.parts[name.count - 1], last)) {
        add_member_of_template(&name, at, last);
    } else if (is_nested && *at != 'E' && *at != 'I') {
        name.count = 0; /* an operator, a constructor or a destructor of that scope */
    }
    return name;
}

bool symbol_is_of(const char *symbol, const char *wanted) {
    if (!strcmp(symbol, wanted)) {
        return true;
    }
    scoped_name sought = as_written(wanted), name = {0};
    if (sought.count == 0 || strstr(symbol, ".cold") || strstr(symbol, ".part.")) {
        return false;
    }
    if (!strncmp(symbol, "_Z", 2)) {
        name = as_mangled(symbol + 2, sought.parts[sought.count - 1]);
    } else {
        add_part(&name, symbol, strcspn(symbol, ".@"));
    }
    bool matches = name.count >= sought.count;
    for (size_t i = 1; matches && i <= sought.count; i++) {
        matches = are_equal(name.parts[name.count - i], sought.parts[sought.count - i]);
    }
    return matches;
}

bool bare_name_is_of(const char *name, const char *wanted) {
    scoped_name sought = as_written(wanted);
    return sought.count > 0 &&
           are_equal((word){name, strcspn(name, "<")}, sought.parts[sought.count - 1]);
}
