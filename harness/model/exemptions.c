#include "model/exemptions.h"

#include "base/files.h"
#include "model/suppressions.h"

bool name_is_left_out(const char *name) {
    const char *pattern = variable_value(ONLY_VARIABLE);
    text printable = {0};
    text_add_printable(&printable, name);
    bool is_left_out = pattern && !suppression_matches(&(suppression){.pattern = pattern},
                                                       text_string(&printable));
    text_release(&printable);
    return is_left_out;
}

/* Of all loops with that name and those labels. Returns whether there is any. */
static bool gather_signatures(const char *known, const char *name, const label *labels,
                              text *signatures) {
    text wanted = {0};
    text_add_printable(&wanted, name);
    for (const label *each = labels; each; each = each->next) {
        text_add(&wanted, "\t");
        text_add_printable(&wanted, each->key);
        text_add(&wanted, "=");
        text_add_printable(&wanted, each->value);
    }
    bool is_found = false, is_its_own = false;
    for (const char *line = known; *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        if (*line != '\t') {
            is_its_own = length == wanted.length && !memcmp(line, text_string(&wanted), length);
        } else if (is_its_own) {
            text_format(signatures, "%.*s\n", (int)length, line);
        }
        is_found |= is_its_own;
        line += length;
    }
    text_release(&wanted);
    return is_found;
}

bool exemptions_read(const char *name, const label *labels, arena *arena, exemptions *found,
                     text *error) {
    enum { LARGEST_FILE = 1 << 30 };
    *found = (exemptions){name_is_left_out(name),
                          variable_value(ALLOW_INCONCLUSIVE_VARIABLE) != NULL, NULL};
    const char *path = variable_value(KNOWN_VARIABLE);
    text known = {0}, signatures = {0};
    bool is_read = !path || file_read(path, LARGEST_FILE, &known);
    if (!is_read) {
        text_format(error,
                    "the list of known leaks from `leakloop run --baseline` cannot be read: %m");
    } else if (gather_signatures(text_string(&known), name, labels, &signatures)) {
        found->known_signatures = arena_copy(arena, text_string(&signatures), signatures.length);
    }
    text_release(&known);
    text_release(&signatures);
    return is_read;
}

bool exemptions_know_signature(const exemptions *exemptions, const char *signature) {
    text line = {0};
    text_format(&line, "\t%s\n", signature);
    bool knows = strstr(exemptions->known_signatures, text_string(&line)) ||
                 strstr(exemptions->known_signatures, "\t" ANY_SIGNATURE "\n");
    text_release(&line);
    return knows;
}

void signature_add(text *out, const char *meter, const char *function, const char *source) {
    text_add(out, meter);
    if (function && *function) {
        text_format(out, " in %s", function);
    }
    if (source && *source) {
        text_format(out, ", at `%s`", source);
    }
}
