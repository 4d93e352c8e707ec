#include "base/ci_log.h"
#include "cli/formats/formats.h"
#include "cli/formats/plain.h"
#include "cli/formats/sites.h"
#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/style.h"
#include "model/verdict_names.h"

enum { LISTED_OF_A_CATEGORY = 20, LONGEST_PHRASE = 1000 };

#define INDENT "      "

static void add_sites(text *out, const group *group, arena *arena) {
    const char *above = "";
    for (const member *each = group->members; each < group->members + group->count; each++) {
        text listed = {0};
        sites_add_all(&listed, sites_of(*each, arena), INDENT "  ", arena);
        const char *sites = store_text(arena, &listed);
        if (*sites) {
            text_format(out, INDENT "Sites in %s:",
                        store_shortened(arena, each->entry->title, LONGEST_PHRASE));
            text_format(out, strcmp(sites, above) ? "\n%s" : " as above\n", sites);
            above = sites;
        }
    }
}

static void add_group(text *out, const group *group, const report *report) {
    const entry *leader = group_leader(group);
    arena *arena = report->arena;
    text_add(out, "  ");
    if (leader->counts_as == LEAKLOOP_CLEAN) {
        text_add(out, category_name(leader->category));
    } else {
        style_add(out, leader->counts_as, category_name(leader->category));
    }
    text lines = {0};
    size_t named = leader->category == CATEGORY_ERROR ? group->count : LOOPS_NAMED;
    text_format(&lines, ": %s", group_titles(group, named, arena));
    if (group_needs_summary(group)) {
        text_format(&lines, ": %s", store_shortened(arena, leader->summary, LONGEST_PHRASE));
    }
    text_add(&lines, "\n");
    plain_add_group(&lines, group, INDENT, arena);
    if (report->shows_sites) {
        add_sites(&lines, group, arena);
    }
    ci_log_add(out, text_string(&lines));
    text_release(&lines);
}

void format_terminal(text *out, const report *report) {
    const group *first = report->groups, *end = first + report->group_count;
    while (first < end && group_leader(first)->category != CATEGORY_CLEAN) {
        category category = group_leader(first)->category;
        size_t count = groups_of_category(report, first);
        /* An error is always listed: it may be the only trace of a crash or of a damaged file. */
        bool lists_all =
            category == CATEGORY_ERROR || report->shows_sites || count < LISTED_OF_A_CATEGORY;
        size_t listed = lists_all ? count : LISTED_OF_A_CATEGORY;
        for (size_t i = 0; i < listed; i++) {
            add_group(out, &first[i], report);
        }
        if (listed < count) {
            text_format(out, "  %s: %zu more\n", category_name(category), count - listed);
        }
        first += count;
    }
    text_add(out, "leakloop: ");
    style_add(out, report->verdict, verdict_name(report->verdict));
    text_format(out, " (%zu loop%s: %s)\n", report->loop_count, plural(report->loop_count),
                word_counts(report, report->arena));
}
