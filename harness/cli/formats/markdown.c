/* Users' text with punctuation goes only in code spans and blocks. Backslashes would keep it from
 * being markup, but not from mentioning someone or linking an issue. */
#include "cli/formats/formats.h"
#include "cli/formats/plain.h"
#include "cli/report/wording.h"
#include "cli/support/strings.h"
#include "model/verdict_names.h"

#include <ctype.h>

/* A pull request comment takes 65,536 characters, and a step summary more. Stacks stop first, then
 * entries, which leaves room for each later heading and the first entry under it. */
enum { ROOM_FOR_STACKS = 28000, ROOM_FOR_ENTRIES = 42000, LARGEST_ENTRY = 6000 };
enum { LONGEST_SPAN = 400, LONGEST_LAST_SPAN = 120, LONGEST_FACT = 800, LONGEST_BLOCK = 2400 };
enum { LANES_SHOWN = 12, SITES_SHOWN = 1 };

/* Known leaks can be many, and must not bury the news. */
enum { MOST_THAT_PASS = 25 };

/* Code ends at a run of backticks as long as the one that opened it. */
static void add_fence(text *out, const char *code, size_t shortest) {
    size_t length = shortest;
    for (const char *at = strchr(code, '`'); at; at = strchr(at + strspn(at, "`"), '`')) {
        length = strspn(at, "`") >= length ? strspn(at, "`") + 1 : length;
    }
    while (length-- > 0) {
        text_add(out, "`");
    }
}

static void add_span(text *out, const char *string, size_t longest) {
    text shortened = {0};
    text_add(&shortened, *string ? string : " ");
    text_limit(&shortened, longest);
    const char *code = text_string(&shortened), *padding = strchr(code, '`') ? " " : "";
    add_fence(out, code, 1);
    text_format(out, "%s%s%s", padding, code, padding);
    add_fence(out, code, 1);
    text_release(&shortened);
}

/* Whether no reader could take any of it for markup, a mention or a link to an issue. */
static bool is_plain_words(const char *string) {
    for (const char *at = string; *at; at++) {
        bool is_in_number = strchr(".-", *at) && at > string && isdigit((unsigned char)at[-1]) &&
                            isdigit((unsigned char)at[1]);
        if (!isalnum((unsigned char)*at) && !strchr(" ,()", *at) && !is_in_number) {
            return false;
        }
    }
    return true;
}

static void add_words(text *out, const char *string, size_t longest) {
    if (strlen(string) <= longest && is_plain_words(string)) {
        text_add(out, string);
    } else {
        add_span(out, string, longest);
    }
}

static void add_fact(text *out, const char *label, const char *value) {
    if (*value) {
        text_format(out, "  - %s: ", label);
        add_words(out, value, LONGEST_FACT);
        text_add(out, "\n");
    }
}

static void add_evidence(text *out, const entry *entry, arena *arena) {
    text block = {0};
    plain_add_evidence(&block, entry, SITES_SHOWN, arena);
    text_limit(&block, LONGEST_BLOCK);
    const char *code = text_string(&block);
    if (*code) {
        text_add(out, "\n  ");
        add_fence(out, code, 3);
        text_add(out, "text\n");
        for (const char *line = code; *line; line += *line == '\n') {
            int length = (int)strcspn(line, "\n");
            text_format(out, "  %.*s\n", length, line);
            line += length;
        }
        text_add(out, "  ");
        add_fence(out, code, 3);
        text_add(out, "\n");
    }
    text_release(&block);
}

static void add_headline(text *out, const entry *entry, size_t longest) {
    text_add(out, "- **");
    add_span(out, entry->title, longest);
    text_add(out, "**: ");
    add_words(out, entry->summary, longest);
    text_add(out, "\n");
}

static void add_entry(text *out, const entry *entry, arena *arena) {
    size_t start = out->length;
    add_headline(out, entry, start < ROOM_FOR_ENTRIES ? LONGEST_SPAN : LONGEST_LAST_SPAN);
    if (start >= ROOM_FOR_ENTRIES) {
        return;
    }
    size_t headline_end = out->length;
    const site_holder *holder = leading_holder(entry);
    if (holder) {
        add_fact(out, "**Holder**", holder->text);
        add_fact(out, "Hint", holder->hint);
    }
    for (size_t i = 0; i < entry->fact_count && entry->standing != STANDING_KNOWN; i++) {
        add_fact(out, entry->facts[i].label, entry->facts[i].value);
    }
    if (entry->counts_as != LEAKLOOP_CLEAN && start < ROOM_FOR_STACKS) {
        add_evidence(out, entry, arena);
    }
    if (out->length - start > LARGEST_ENTRY) { /* Only runs of backticks get this long. */
        out->length = headline_end;
    }
}

static void add_section(text *out, const entry *first, size_t count, arena *arena) {
    text_format(out, "\n### %s (%zu)\n\n", standing_name(first->standing), count);
    size_t shown = 0;
    do {
        add_entry(out, &first[shown++], arena);
    } while (shown < count && out->length < ROOM_FOR_ENTRIES &&
             (first[shown].counts_as != LEAKLOOP_CLEAN || shown < MOST_THAT_PASS));
    if (shown < count) {
        text_format(out, "- and %zu more, which the HTML and JUnit reports list\n", count - shown);
    }
}

static void add_lanes(text *out, const report *report) {
    for (size_t i = 0; i < report->lane_count && i < LANES_SHOWN; i++) {
        const lane_history *lane = &report->lanes[i];
        text_add(out, i == 0 ? "\n- " : "- ");
        if (*lane->name) {
            add_span(out, lane->name, LONGEST_LAST_SPAN);
        }
        text_add(out, *lane->name ? " ran at " : "Ran at ");
        add_words(out, word_run(&lane->runs[lane->run_count - 1], report->arena),
                  LONGEST_LAST_SPAN);
        text_add(out, "\n");
    }
    if (report->lane_count > LANES_SHOWN) {
        text_format(out, "- and %zu more lanes\n", report->lane_count - LANES_SHOWN);
    }
}

void format_markdown(text *out, const report *report) {
    text_format(out, "## %s leakloop%s: %s\n\n%zu loop%s: %s.\n",
                report->verdict == LEAKLOOP_CLEAN ? "✅" : "❌",
                report->lane_count > 0 ? " nightly" : "", verdict_name(report->verdict),
                report->loop_count, plural(report->loop_count), word_counts(report, report->arena));
    add_lanes(out, report);
    const entry *first = report->entries;
    for (standing each = 0; each < STANDING_CLEAN; first += report->standings[each++]) {
        if (report->standings[each] > 0) {
            add_section(out, first, report->standings[each], report->arena);
        }
    }
}
