/* Users' text with punctuation goes only in code spans and blocks. Backslashes would keep it from
 * being markup, but not from mentioning someone or linking an issue. */
#include "cli/formats/formats.h"
#include "cli/formats/sites.h"
#include "cli/formats/source_links.h"
#include "cli/report/group_facts.h"
#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/verdict_names.h"

#include <ctype.h>

/* A pull request comment takes 65,536 characters, and a step summary more. Stacks stop first, then
 * entries, which leaves room for each later heading and the first entry under it. */
enum { ROOM_FOR_STACKS = 28000, ROOM_FOR_ENTRIES = 42000, LARGEST_ENTRY = 6000 };
enum { LONGEST_SPAN = 400, LONGEST_LAST_SPAN = 120, LONGEST_FACT = 800, LONGEST_BLOCK = 2400 };
enum { LANES_SHOWN = 12 };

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

/* The same, with a link on the first position of `links` that it names. */
static void add_linked_words(text *out, const char *string, size_t longest, source_links links) {
    const char *start = NULL;
    const source_link *link = source_links_find(links, string, &start);
    if (!link) {
        add_words(out, string, longest);
        return;
    }
    text before = {0};
    text_add_bytes(&before, string, (size_t)(start - string));
    add_words(out, text_string(&before), longest);
    text_release(&before);
    text_add(out, "[");
    add_span(out, link->position, longest);
    const char *after = start + strlen(link->position);
    text_format(out, "](%s)%s", link->url, *after == ' ' ? " " : "");
    add_words(out, after + strspn(after, " "), longest);
}

/* Releases `block`. */
static void add_block(text *out, text *block, const char *indent) {
    text_limit(block, LONGEST_BLOCK);
    const char *code = text_string(block);
    text_format(out, "\n%s", indent);
    add_fence(out, code, 3);
    text_add(out, "text\n");
    for (const char *line = code; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        text_format(out, "%s%.*s\n", indent, length, line);
        line += length;
    }
    text_add(out, indent);
    add_fence(out, code, 3);
    text_add(out, "\n");
    text_release(block);
}

static void add_evidence(text *out, const group *group, arena *arena) {
    text block = {0};
    site_list sites = sites_of(*group->members, arena);
    if (sites.count > 0) {
        text_format(out, "\n  <details><summary>%zu site%s%s</summary>\n", sites.count,
                    plural(sites.count), group->count > 1 ? " in the first loop" : "");
        sites_add_first(&block, sites, arena);
        add_block(out, &block, "  ");
        text_add(out, "\n  </details>\n\n");
    }
}

static void add_headline(text *out, const group *group, const char *words, bool is_last,
                         source_links links) {
    size_t longest = is_last ? LONGEST_LAST_SPAN : LONGEST_SPAN, named = 0;
    for (; named < group->count && named < (is_last ? 1 : LOOPS_NAMED); named++) {
        text_add(out, named > 0 ? ", **" : "- **");
        add_span(out, group->members[named].entry->title, longest);
        text_add(out, "**");
    }
    if (named < group->count) {
        text_format(out, " and %zu more", group->count - named);
    }
    text_add(out, ": ");
    add_linked_words(out, words, longest, links);
    text_add(out, "\n");
}

/* A block has a button that copies it. Part of a command would be worse than none. */
static void add_command(text *out, group_fact fact) {
    text_format(out, "  - %s:", fact.label);
    if (strlen(fact.value) > LONGEST_BLOCK) {
        text_add(out, " the command is too long for here, and is in the HTML report\n");
        return;
    }
    text block = {0};
    text_add(&block, fact.value);
    add_block(out, &block, "    ");
}

static void add_fact(text *out, group_fact fact, source_links links) {
    if (labels_a_command(fact.label)) {
        add_command(out, fact);
        return;
    }
    text_format(out, "  - %s: ", fact.label);
    add_linked_words(out, fact.value, LONGEST_FACT, links);
    if (*fact.loops) {
        text_add(out, ", in ");
        add_span(out, fact.loops, LONGEST_SPAN);
    }
    text_add(out, "\n");
}

/* Stops once `out` is longer than `end`. */
static void add_details(text *out, const char **lines, group_facts facts, source_links links,
                        size_t end) {
    for (; *lines && out->length < end; lines++) {
        text_add(out, "  - ");
        add_linked_words(out, *lines, LONGEST_FACT, links);
        text_add(out, "\n");
    }
    size_t shown = 0;
    while (shown < facts.count && out->length < end) {
        add_fact(out, facts.items[shown++], links);
    }
    if (*lines || shown < facts.count) {
        text_add(out, "  - and more, which the HTML and JUnit reports have\n");
    }
}

/* Up to a NULL. */
static const char **lines_of_cause(const group *group, arena *arena) {
    const char **lines = NULL;
    size_t count = 0;
    text all = {0}, line = {0};
    group_add_cause(&all, group, "");
    for (const char *rest = store_text(arena, &all); text_take_line(&line, &rest);) {
        const char *words = text_string(&line);
        STORE_ADD(arena, lines, count, store_format(arena, "%s", words + strspn(words, " ")));
    }
    STORE_ADD(arena, lines, count, NULL);
    return lines;
}

static void add_group(text *out, const group *group, arena *arena) {
    const entry *leader = group_leader(group);
    const char **lines = lines_of_cause(group, arena);
    size_t start = out->length;
    source_links links =
        start < ROOM_FOR_ENTRIES ? source_links_of(*group->members, arena) : (source_links){0};
    add_headline(out, group, group_needs_summary(group) || !*lines ? leader->summary : *lines++,
                 start >= ROOM_FOR_ENTRIES, links);
    if (start < ROOM_FOR_ENTRIES) {
        add_details(out, lines, group_facts_gather(group, arena), links, start + LARGEST_ENTRY);
    }
    if (leader->counts_as != LEAKLOOP_CLEAN && out->length < ROOM_FOR_STACKS) {
        add_evidence(out, group, arena);
    }
}

static void add_section(text *out, const report *report, const group *first, size_t count) {
    category category = group_leader(first)->category;
    text_format(out, "\n### %s (%zu)\n\n", category_name(category), report->categories[category]);
    size_t shown = 0;
    do {
        add_group(out, &first[shown++], report->arena);
    } while (shown < count && out->length < ROOM_FOR_ENTRIES &&
             (group_leader(&first[shown])->counts_as != LEAKLOOP_CLEAN || shown < MOST_THAT_PASS));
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
    const group *first = report->groups, *end = first + report->group_count;
    while (first < end && group_leader(first)->category != CATEGORY_CLEAN) {
        size_t count = groups_of_category(report, first);
        add_section(out, report, first, count);
        first += count;
    }
}
