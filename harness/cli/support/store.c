#include "cli/support/store.h"

#include <leakloop.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *store_require(void *pointer) {
    if (!pointer) {
        fputs("leakloop: out of memory\n", stderr);
        _exit(LEAKLOOP_ERROR);
    }
    return pointer;
}

void *store_array(arena *arena, size_t count, size_t size) {
    return store_require(arena_take(arena, count * size));
}

void *store_grow(arena *arena, void *items, size_t count, size_t size) {
    return store_require(arena_grow(arena, items, count, size));
}

const char *store_printable(arena *arena, const char *string) {
    size_t length = 0;
    while (string[length] >= ' ' && string[length] <= '~') {
        length++;
    }
    if (!string[length]) {
        return length ? store_require(arena_copy(arena, string, length)) : "";
    }
    text printable = {0};
    text_add_printable(&printable, string);
    return store_text(arena, &printable);
}

const char *store_shortened(arena *arena, const char *string, size_t length) {
    if (strlen(string) <= length) {
        return string;
    }
    text shortened = {0};
    text_add(&shortened, string);
    text_limit(&shortened, length);
    return store_text(arena, &shortened);
}

char *store_text(arena *arena, text *text) {
    char *copy =
        store_require(text->cut_short ? NULL : arena_copy(arena, text_string(text), text->length));
    text_release(text);
    return copy;
}

char *store_format(arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    size_t size = length > 0 ? (size_t)length + 1 : 1;
    char *string = store_array(arena, size, 1);
    va_start(arguments, format);
    vsnprintf(string, size, format, arguments);
    va_end(arguments);
    return string;
}
