#include "explain/tokens.h"

#include "base/files.h"
#include "stacks/cells.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum { LARGEST_FILE = 16 << 20, LONGEST_LINE = 200, MOST_LINES = 80, MOST_LINES_BACK = 4 };

#define BLANKS " \t\r\f"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static struct timespec loaded_at;

__attribute__((constructor)) static void note_loading(void) {
    clock_gettime(CLOCK_REALTIME, &loaded_at);
}

static bool is_later(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* Python may have read its source at any time since the process began. A time in the future is from
 * another machine's clock. */
static bool is_edited_since_build(const frame *frame, const struct stat *source) {
    if (frame_is_python(frame)) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        return is_later(source->st_mtim, loaded_at) && !is_later(source->st_mtim, now);
    }
    struct stat built;
    return frame->module && stat(frame->module, &built) == 0 && source->st_mtime > built.st_mtime;
}

/* Opening a pipe would wait for ever. */
bool source_read(const frame *frame, text *file) {
    if (cell_of(frame->file) && frame->line > 0) {
        text_add(file, cell_of(frame->file)->text);
        return true;
    }
    struct stat status;
    return frame->file && frame->line > 0 && stat(frame->file, &status) == 0 &&
           S_ISREG(status.st_mode) && !is_edited_since_build(frame, &status) &&
           file_read(frame->file, LARGEST_FILE, file);
}

static const char *start_of_line(const text *file, int line) {
    const char *at = text_string(file);
    at += strncmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? 0 : strlen(BYTE_ORDER_MARK);
    while (at && --line > 0) {
        at = strchr(at, '\n');
        at += at != NULL;
    }
    return at;
}

static size_t length_without_blanks(const char *line) {
    size_t length = strcspn(line, "\n");
    while (length > 0 && strchr(BLANKS, line[length - 1])) {
        length--;
    }
    return length;
}

const char *source_line_of(const frame *frame, arena *arena) {
    text file = {0}, line = {0};
    const char *at = source_read(frame, &file) ? start_of_line(&file, frame->line) : NULL;
    if (at) {
        at += strspn(at, BLANKS);
        text_add_bytes(&line, at, length_without_blanks(at));
        text_limit(&line, LONGEST_LINE);
    }
    const char *kept = line.length > 0 ? arena_copy(arena, text_string(&line), line.length) : NULL;
    text_release(&line);
    text_release(&file);
    return kept;
}

static bool is_name_character(char c) {
    return c == '_' || c < 0 || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
}

bool token_is(const token *token, const char *spelling) {
    return token->length == strlen(spelling) && !strncmp(token->start, spelling, token->length);
}

bool tokens_are_alike(const token *a, const token *b) {
    return a->length == b->length && !strncmp(a->start, b->start, a->length);
}

bool token_is_name(const token *token) { return is_name_character(*token->start); }

static size_t length_of_comment(const char *at) {
    if (*at == '#' || !strncmp(at, "//", 2)) {
        return strcspn(at, "\n");
    }
    const char *end = !strncmp(at, "/*", 2) ? strstr(at + 2, "*/") : NULL;
    return end ? (size_t)(end + 2 - at) : 0;
}

/* As in R"x(...)x", which may have any text. */
static size_t length_of_raw_string(const char *at) {
    size_t mark = strncmp(at, "R\"", 2) ? 0 : 2 + strcspn(at + 2, "(\n");
    for (const char *end = at; mark && at[mark] == '(' && (end = strchr(end + 1, ')'));) {
        if (!strncmp(end + 1, at + 2, mark - 2) && end[mark - 1] == '"') {
            return (size_t)(end - at) + mark;
        }
    }
    return 0;
}

static size_t length_of_token(const char *at) {
    size_t length = 1, raw = length_of_raw_string(at);
    if (raw) {
        return raw;
    }
    if (*at == '"' || *at == '\'') {
        while (at[length] && at[length] != *at && at[length] != '\n') {
            length += 1 + (at[length] == '\\' && at[length + 1]);
        }
        return length + (at[length] == *at);
    }
    while (is_name_character(*at) && is_name_character(at[length])) {
        length++;
    }
    bool is_pair = !strncmp(at, "->", 2) || (at[1] == '=' && strchr("=!<>+-*/|&", *at));
    return length + is_pair;
}

/* A function's lines are indented, but for labels, and the next function's first is not. */
static bool leaves_function(const char *line) {
    const char *word = line + strspn(line, BLANKS),
               *after = word + (*word ? length_of_token(word) : 0);
    bool is_label = is_name_character(*word) && after[0] == ':' && after[1] != ':';
    return word == line && *line != '\n' && *line != '#' && !is_label;
}

/* With 0 for `own_line` it goes to the end of the file. */
static bool split(passage *passage, const char *at, int line, int own_line) {
    for (int depth = 0; *at && (!own_line || line < own_line + MOST_LINES);) {
        size_t comment = length_of_comment(at);
        size_t length = comment ? comment : length_of_token(at);
        depth -= !comment && depth > 0 && strchr(")]", *at);
        bool ends = !comment && depth == 0 && strchr(";{}", *at);
        if ((ends || (!comment && !strchr(BLANKS "\n", *at))) &&
            !LIST_ADD(passage->tokens, (token){at, length, line, depth, ends})) {
            return false;
        }
        depth += !comment && strchr("([", *at);
        for (const char *end = at + length; at < end; at++) {
            line += *at == '\n';
        }
        if (own_line && at[-1] == '\n' && line > own_line && depth == 0 && leaves_function(at)) {
            break;
        }
    }
    return LIST_ADD(passage->tokens, (token){";", 1, line, 0, true});
}

static bool goes_on(const char *line) {
    size_t length = length_without_blanks(line);
    return length > 0 && strchr("(,=", line[length - 1]);
}

bool passage_read(passage *passage, const frame *frame) {
    if (frame_is_python(frame) || !source_read(frame, &passage->file) ||
        !start_of_line(&passage->file, frame->line)) {
        return false;
    }
    int first = frame->line;
    while (first > 1 && first > frame->line - MOST_LINES_BACK &&
           goes_on(start_of_line(&passage->file, first - 1))) {
        first--;
    }
    return split(passage, start_of_line(&passage->file, first), first, frame->line);
}

bool passage_read_file(passage *passage, const frame *frame) {
    return !frame_is_python(frame) && source_read(frame, &passage->file) &&
           split(passage, start_of_line(&passage->file, 1), 1, 0);
}

void passage_release(passage *passage) {
    text_release(&passage->file);
    LIST_RELEASE(passage->tokens);
}
