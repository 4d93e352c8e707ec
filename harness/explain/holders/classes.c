#include "explain/holders/classes.h"

#include "base/loaded.h"
#include "explain/python_objects.h"
#include "stacks/symbols.h"

#include <stdio.h>

enum { LONGEST_MANGLED = 1024 };

#define COUNTS_IN_PLACE "std::_Sp_counted_ptr_inplace<"

static size_t match_among(const char *at, const char *const *prefixes) {
    for (; *prefixes; prefixes++) {
        if (!strncmp(at, *prefixes, strlen(*prefixes))) {
            return strlen(*prefixes);
        }
    }
    return 0;
}

/* The comma or the bracket that ends the template argument in which `at` is. */
static const char *end_of_argument(const char *at) {
    for (int depth = 0; *at && (depth > 0 || !strchr(",>", *at)); at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
    }
    return at;
}

static void add_readable(text *out, const char *at, const char *end) {
    static const char *const noise[] = {
        "(anonymous namespace)::", "__cxx11::", "__1::", "[abi:cxx11]", NULL};
    static const char *const defaults[] = {", std::allocator<",
                                           ", std::default_delete<",
                                           ", std::less<",
                                           ", std::hash<",
                                           ", std::equal_to<",
                                           ", std::char_traits<",
                                           NULL};
    static const char *const strings[] = {"basic_string<char,", "basic_string<char>", NULL};
    while (at < end) {
        if (match_among(at, noise)) {
            at += match_among(at, noise);
        } else if (match_among(at, defaults)) {
            at = end_of_argument(at + 1);
        } else if (match_among(at, strings)) {
            text_add(out, "string");
            at = end_of_argument(at);
        } else {
            text_add_bytes(out, at, at[0] != ' ' || at[1] != '>');
            at++;
        }
    }
}

void classes_add_readable(text *out, const char *name) {
    add_readable(out, name, name + strlen(name));
}

static bool read_pointer_into_file(memory *memory, uintptr_t address, uintptr_t *value) {
    return memory_read(memory, address, value, sizeof *value) && extent_around((void *)*value).path;
}

/* The word before the table leads to the type's record, whose second word leads to its name. */
static const char *class_of(memory *memory, const node *block) {
    static char name[LONGEST_MANGLED], mangled[LONGEST_MANGLED + sizeof "_ZTS"];
    uintptr_t table, record, characters;
    if (block->size < sizeof table || !read_pointer_into_file(memory, block->start, &table) ||
        !read_pointer_into_file(memory, table - sizeof table, &record) ||
        !read_pointer_into_file(memory, record + sizeof record, &characters)) {
        return NULL;
    }
    memset(name, 0, sizeof name);
    memory_read(memory, characters, name, sizeof name - 1); /* It may end with its mapping. */
    const char *bare = name + (*name == '*');               /* as gcc marks a private type */
    snprintf(mangled, sizeof mangled, "_ZTS%s", bare);
    const char *readable =
        *bare && strchr("NSZ123456789", *bare) ? readable_name(mangled) : mangled;
    return readable == mangled ? NULL : readable + strlen("typeinfo name for ");
}

/* Namespaces are in lower case, and a class says enough without them. */
static const char *past_namespaces(const char *name) {
    for (size_t length; (length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")) > 0 &&
                        !strncmp(name + length, "::", 2) && strncmp(name, "std::", 5) != 0;) {
        name += length + 2;
    }
    return name;
}

bool classes_add_of_block(text *out, memory *memory, const node *block) {
    const char *name = class_of(memory, block);
    if (!name) {
        return python_objects_add_class(out, memory, node_span(block)) > 0;
    }
    if (!strncmp(name, COUNTS_IN_PLACE, strlen(COUNTS_IN_PLACE))) {
        name += strlen(COUNTS_IN_PLACE);
        add_readable(out, past_namespaces(name), end_of_argument(name));
        return true;
    }
    bool tells = !strstr(name, "std::_");
    if (tells) {
        classes_add_readable(out, past_namespaces(name));
    }
    return tells;
}

bool classes_is_shared(memory *memory, const node *block) {
    const char *name = class_of(memory, block);
    return name && (strstr(name, "::_Sp_counted_") || strstr(name, "::__shared_ptr_"));
}

bool classes_is_stream(memory *memory, const node *block) {
    enum { GLIBC_MARK = 0xfbad };
    uint32_t flags;
    return block->size >= sizeof(FILE) && memory_read(memory, block->start, &flags, sizeof flags) &&
           flags >> 16 == GLIBC_MARK;
}
