#include "base/text.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char *text_string(const text *text) { return text->length ? text->storage.data : ""; }

/* A loop makes dozens of short texts, and mapping each would cost more than a small test does. */
enum { SPARE_COUNT = 12 };
static void *_Atomic spares[SPARE_COUNT];

/* Swaps `storage` for what is in a place that is empty if it is not, or the other way round. */
static void *swap_with_spare(void *storage) {
    for (size_t i = 0; i < SPARE_COUNT; i++) {
        void *found = atomic_load_explicit(&spares[i], memory_order_relaxed);
        if (!found != !storage && atomic_compare_exchange_strong(&spares[i], &found, storage)) {
            return found;
        }
    }
    return storage;
}

void text_release(text *text) {
    if (text->storage.capacity == FIRST_CAPACITY) {
        text->storage.data = swap_with_spare(text->storage.data);
    }
    buffer_release(&text->storage);
    text->length = 0;
    text->cut_short = false;
}

/* Returns room for `length` more bytes and a terminator. */
static char *extend(text *text, size_t length) {
    if (!text->storage.data && (text->storage.data = swap_with_spare(NULL))) {
        text->storage.capacity = FIRST_CAPACITY;
    }
    if (!buffer_reserve(&text->storage, text->length + length + 1)) {
        text->cut_short = true;
        return NULL;
    }
    char *room = (char *)text->storage.data + text->length;
    room[length] = '\0';
    text->length += length;
    return room;
}

void text_add_bytes(text *text, const char *bytes, size_t length) {
    char *room = extend(text, length);
    if (room) {
        memcpy(room, bytes, length);
    }
}

void text_add(text *text, const char *string) { text_add_bytes(text, string, strlen(string)); }

bool text_take_line(text *line, const char **lines) {
    if (!**lines) {
        text_release(line);
        return false;
    }
    size_t length = strcspn(*lines, "\n");
    line->length = 0;
    text_add_bytes(line, *lines, length);
    *lines += length + ((*lines)[length] == '\n');
    return true;
}

void text_format(text *text, const char *format, ...) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t previous = uselocale(plain);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = length > 0 ? extend(text, (size_t)length) : NULL;
    if (room) {
        va_start(arguments, format);
        vsnprintf(room, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    uselocale(previous);
    if (plain) {
        freelocale(plain);
    }
}

void text_add_quantity(text *text, double quantity, bool counts_bytes) {
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB"};
    enum { UNITS = sizeof units / sizeof *units, SHOWN_IN_FULL = 10000 };
    double size = quantity < 0 ? -quantity : quantity;
    size_t power = 0;
    while (counts_bytes && power + 1 < UNITS && size >= (power ? 1024 : SHOWN_IN_FULL)) {
        size /= 1024;
        power++;
    }
    text_format(text, size >= 100 ? "%.0f%s" : "%.3g%s", quantity < 0 ? -size : size,
                counts_bytes ? units[power] : "");
}

static bool is_continuation(unsigned char byte) { return (byte & 0xc0) == 0x80; }

/* Returns the length of the UTF-8 character at `at`, or 0 if it is malformed. */
static size_t decode(const unsigned char *at, unsigned *code) {
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = *at < 0x80 ? 1 : *at < 0xc0 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
    *code = length == 1 ? *at : *at & (0xffU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(at[i])) {
            return 0;
        }
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* Separators of lines and paragraphs, and what changes the direction of the text after it. */
static bool rearranges_text(unsigned code) {
    return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static void add_escaped(text *text, const char *string, bool json) {
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        unsigned code;
        size_t length = decode(at, &code);
        if (length == 0) {
            text_format(text, json ? "\\\\x%02x" : "\\x%02x", *at++);
            continue;
        }
        if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {
            text_format(text, json ? "\\u%04x" : "\\x%02x", code);
        } else if (rearranges_text(code)) {
            text_format(text, "\\u%04x", code);
        } else if (json && (code == '"' || code == '\\')) {
            text_format(text, "\\%c", (char)code);
        } else {
            text_add_bytes(text, (const char *)at, length);
        }
        at += length;
    }
}

void text_add_printable(text *text, const char *string) { add_escaped(text, string, false); }

void text_add_quoted(text *text, const char *string) {
    text_add(text, "'");
    add_escaped(text, string, false);
    text_add(text, "'");
}

void text_add_shell_word(text *out, const char *string) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./=,:+@";
    if (*string && *string != '=' && !string[strspn(string, plain)]) {
        text_add(out, string);
        return;
    }
    text shown = {0};
    text_add_printable(&shown, string);
    /* ci_log_add() would rewrite "##[". Not every shell has $'...', so printf spells these out. */
    bool needs_printf = strcmp(text_string(&shown), string) != 0 || strstr(string, "##[");
    text_release(&shown);
    text_add(out, needs_printf ? "\"$(printf -- '" : "'");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        if (needs_printf && (*at < ' ' || *at > '~' || strchr("\\%'[!", *at))) {
            text_format(out, "\\%03o", *at);
        } else {
            text_format(out, *at == '\'' ? "'\\%c'" : "%c", *at);
        }
    }
    text_add(out, needs_printf ? "')\"" : "'");
}

void text_add_json(text *text, const char *string) {
    text_add(text, "\"");
    add_escaped(text, string, true);
    text_add(text, "\"");
}

void text_limit(text *text, size_t length) {
    static const char ellipsis[] = "...";
    if (text->length <= length) {
        return;
    }
    const unsigned char *bytes = text->storage.data;
    text->length = length - strlen(ellipsis);
    while (text->length > 0 && is_continuation(bytes[text->length])) {
        text->length--;
    }
    text_add(text, ellipsis);
}

bool text_write(const text *text, int fd) {
    if (text->cut_short) {
        errno = ENOMEM;
        return false;
    }
    for (size_t done = 0; done < text->length;) {
        ssize_t written = write(fd, text_string(text) + done, text->length - done);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

void text_add_shortened(text *out, const char *string, size_t length) {
    text printable = {0};
    text_add_printable(&printable, string);
    text_limit(&printable, length);
    text_add(out, text_string(&printable));
    text_release(&printable);
}
