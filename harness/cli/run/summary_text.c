#include "cli/run/summary_text.h"

#include "base/ci_log.h"
#include "cli/formats/plain.h"
#include "cli/report/groups.h"
#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "model/style.h"
#include "model/verdict_names.h"

enum { LISTED_OF_A_KIND = 20 };

/* For what does not fail. */
static const char *const labels[CATEGORIES] = {
    [CATEGORY_INCONCLUSIVE] = "inconclusive",
    [CATEGORY_MISSING] = "missing",
    [CATEGORY_UNCHECKED] = "unchecked",
    [CATEGORY_JUMPED] = "peak rose",
    [CATEGORY_FIXED] = "fixed",
    [CATEGORY_FELL] = "peak fell",
    [CATEGORY_KNOWN] = "known",
    [CATEGORY_EXPECTED] = "expected",
};

/* An audit's loops print nothing themselves. The causes of one scenario share its heading and its
 * test. */
static void list_scenario(text *out, const group *group, const report *report) {
    const entry *leader = group_leader(group);
    if (group == report->groups || group_leader(group - 1) != leader) {
        text_add(out, "  ");
        style_add_verdict(out, leader->counts_as);
        text_format(out, " %s%s%s\n", group_titles(group, 1, report->arena),
                    group_needs_summary(group) ? ": " : "",
                    group_needs_summary(group) ? leader->summary : "");
    }
    if (group + 1 < report->groups + report->group_count && group_leader(group + 1) == leader) {
        group_add_cause(out, group, "    ");
    } else {
        plain_add_group(out, group, "    ", report->arena);
    }
}

static void list_group(text *out, const group *group, arena *arena) {
    const entry *leader = group_leader(group);
    const leak_cause *cause = group->members->cause;
    text_add(out, "  ");
    if (leader->counts_as == LEAKLOOP_CLEAN) {
        text_format(out, "%-12s", labels[leader->category]);
    } else {
        style_add_verdict(out, leader->counts_as);
    }
    size_t named = leader->category == CATEGORY_ERROR ? group->count : LOOPS_NAMED;
    const char *summary = group_needs_summary(group) ? leader->summary : "";
    text_format(out, " %s: %s%s", group_titles(group, named, arena), summary,
                *summary && cause ? "; " : "");
    if (cause) {
        words_add_cause_briefly(out, leader->loop, cause);
    }
    text_add(out, "\n");
    for (size_t i = 0; leader->counts_as != LEAKLOOP_CLEAN && i < leader->fact_count; i++) {
        if (strcmp(leader->facts[i].label, REMARK_LABEL) != 0) {
            text_format(out, "%15s%s: %s\n", "", leader->facts[i].label, leader->facts[i].value);
        }
    }
}

/* Test runners hide the output of what passes. */
static void list_remarks(text *out, const report *report) {
    size_t count = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        const entry *each = &report->entries[i];
        for (size_t k = 0;
             each->loop && each->loop->verdict == LEAKLOOP_CLEAN && k < each->loop->remark_count;
             k++) {
            if (count++ < LISTED_OF_A_KIND) {
                text_format(out, "  remark       %s: %s\n", each->title,
                            each->loop->remarks[k].text);
            }
        }
    }
    if (count > LISTED_OF_A_KIND) {
        text_format(out, "  and %zu more remarks\n", count - LISTED_OF_A_KIND);
    }
}

static void list_groups(text *out, const summary *summary, bool that_fail) {
    const report *report = &summary->report;
    size_t count = 0;
    for (size_t i = 0; i < report->group_count; i++) {
        const entry *leader = group_leader(&report->groups[i]);
        bool fails = leader->counts_as != LEAKLOOP_CLEAN;
        if (fails != that_fail || (!fails && !labels[leader->category]) ||
            (summary->is_watch && leader->loop)) {
            continue;
        }
        if (fails && leader->loop && leader->loop->scenario) {
            list_scenario(out, &report->groups[i], report);
            continue;
        }
        /* An error is always listed: it may be the only trace of a crash. */
        if (leader->category == CATEGORY_ERROR || leader->category == CATEGORY_EXPECTED ||
            count++ < LISTED_OF_A_KIND) {
            list_group(out, &report->groups[i], report->arena);
        }
    }
    if (count > LISTED_OF_A_KIND) {
        text_format(out, "  and %zu more\n", count - LISTED_OF_A_KIND);
    }
}

static void add_totals(text *out, const summary *summary) {
    enum { EXPECTED = VERDICTS, KNOWN, UNCHECKED, KINDS };
    size_t counts[KINDS] = {0}, quick = 0;
    for (size_t i = 0; i < summary->report.entry_count; i++) {
        const entry *each = &summary->report.entries[i];
        quick += each->loop && each->loop->is_quick;
        counts[each->category == CATEGORY_EXPECTED       ? EXPECTED
               : each->category == CATEGORY_KNOWN        ? KNOWN
               : each->category == CATEGORY_UNCHECKED    ? UNCHECKED
               : each->category == CATEGORY_INCONCLUSIVE ? (int)LEAKLOOP_INCONCLUSIVE
                                                         : (int)each->counts_as]++;
    }
    size_t loops = summary->report.entry_count - counts[UNCHECKED];
    text_format(out, " (%zu %s", loops,
                summary->is_watch ? (loops == 1 ? "process" : "processes")
                                  : (loops == 1 ? "loop" : "loops"));
    const char *separator = ": ";
    for (int kind = 0; kind < UNCHECKED; kind++) {
        if (counts[kind] > 0) {
            text_format(out, "%s%zu %s", separator, counts[kind],
                        kind == EXPECTED ? "expected to leak"
                        : kind == KNOWN  ? "known"
                                         : verdict_name((leakloop_verdict)kind));
            separator = ", ";
        }
    }
    if (counts[UNCHECKED] > 0) {
        text_format(out, "; %zu unchecked", counts[UNCHECKED]);
    }
    word_add_quick_count(out, quick);
    text_add(out, ")");
}

void summary_print(summary *summary, const char *folder) {
    leakloop_verdict verdict = summary_verdict(summary);
    if (summary->report.entry_count > 0) {
        report_arrange(&summary->report);
    }
    text out = {0};
    text_format(&out, "\n%s", text_string(&summary->messages));
    if (!summary->is_watch) {
        list_remarks(&out, &summary->report);
    }
    list_groups(&out, summary, false);
    list_groups(&out, summary, true);
    if (summary->command_verdict != LEAKLOOP_CLEAN) {
        text_add(&out, "  ");
        style_add_verdict(&out, summary->command_verdict);
        text_format(&out, " %s\n", text_string(&summary->command_fault));
    }
    text_add(&out,
             summary->was_stopped
                 ? "  The run was stopped by SIGTERM. The verdict is on the steps until then.\n"
                 : "");
    text_add(&out, "leakloop: ");
    style_add(&out, verdict, verdict_name(verdict));
    add_totals(&out, summary);
    text_add(&out, folder ? ". Results: " : "");
    text_add_printable(&out, folder ? folder : "");
    text_add(&out, "\n");
    ci_log_show(&out);
}
