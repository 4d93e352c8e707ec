#include "cli/formats/formats.h"
#include "cli/formats/plain.h"
#include "cli/report/wording.h"
#include "cli/support/strings.h"
#include "model/style.h"
#include "model/verdict_names.h"

enum { LISTED_OF_A_STANDING = 20, LONGEST_PHRASE = 1000 };

/* GitHub's runner obeys "##[" anywhere in a line of the log. It obeys "::" only at the start, where
 * no user's text goes. */
static void add_defused(text *out, const char *lines) {
    for (const char *mark; (mark = strstr(lines, "##[")); lines = mark + strlen("##[")) {
        text_add_bytes(out, lines, (size_t)(mark - lines));
        text_add(out, "##\\x5b");
    }
    text_add(out, lines);
}

static void add_entry(text *out, const entry *entry) {
    text_add(out, "  ");
    if (entry->counts_as == LEAKLOOP_CLEAN) {
        text_add(out, standing_name(entry->standing));
    } else {
        style_add(out, entry->counts_as, standing_name(entry->standing));
    }
    text lines = {0};
    text_add(&lines, ": ");
    text_add_shortened(&lines, entry->title, LONGEST_PHRASE);
    text_add(&lines, ": ");
    text_add_shortened(&lines, entry->summary, LONGEST_PHRASE);
    text_add(&lines, "\n");
    if (entry->standing != STANDING_KNOWN) {
        plain_add_facts(&lines, entry, "      ");
    }
    add_defused(out, text_string(&lines));
    text_release(&lines);
}

void format_terminal(text *out, const report *report) {
    const entry *first = report->entries;
    for (standing each = 0; each < STANDING_CLEAN; first += report->standings[each++]) {
        size_t count = report->standings[each];
        /* An error is always listed: it may be the only trace of a crash or of a damaged file. */
        size_t listed =
            each == STANDING_ERROR || count < LISTED_OF_A_STANDING ? count : LISTED_OF_A_STANDING;
        for (size_t i = 0; i < listed; i++) {
            add_entry(out, &first[i]);
        }
        if (listed < count) {
            text_format(out, "  %s: %zu more\n", standing_name(each), count - listed);
        }
    }
    text_add(out, "leakloop: ");
    style_add(out, report->verdict, verdict_name(report->verdict));
    text_format(out, " (%zu loop%s: %s)\n", report->loop_count, plural(report->loop_count),
                word_counts(report, report->arena));
}
