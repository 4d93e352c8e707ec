#include "cli/report/report.h"

#include "cli/report/groups.h"
#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "model/verdict_names.h"
#include "result/memory_words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *category_name(category category) {
    static const char *const names[CATEGORIES] = {
        [CATEGORY_ERROR] = "Error",
        [CATEGORY_NEW] = "New",
        [CATEGORY_WORSE] = "Worse",
        [CATEGORY_PEAK] = "Higher peak",
        [CATEGORY_LEAK] = "Leak",
        [CATEGORY_OPEN] = "Still open",
        [CATEGORY_FLIPPING] = "Flip-flopping",
        [CATEGORY_INCONCLUSIVE] = "Inconclusive",
        [CATEGORY_MISSING] = "Missing",
        [CATEGORY_JUMPED] = "Footprint jumped",
        [CATEGORY_UNCHECKED] = "Unchecked",
        [CATEGORY_FIXED] = "Fixed",
        [CATEGORY_FELL] = "Lower peak",
        [CATEGORY_KNOWN] = "Known",
        [CATEGORY_EXPECTED] = "Expected",
        [CATEGORY_REMARKED] = "Clean with remarks",
        [CATEGORY_CLEAN] = "Clean",
    };
    return names[category];
}

entry *report_add_other(report *report, category category, leakloop_verdict counts_as,
                        const char *title, const char *summary) {
    report->entries =
        store_grow(report->arena, report->entries, report->entry_count, sizeof(entry));
    entry *added = &report->entries[report->entry_count++];
    *added = (entry){category, counts_as, title, summary, .lane = ""};
    return added;
}

static void add_memory_facts(report *report, entry *entry) {
    text lines = {0}, line = {0};
    words_add_memory(&lines, entry->loop->watch, "");
    for (const char *rest = text_string(&lines); text_take_line(&line, &rest);) {
        char *label = store_format(report->arena, "%s", text_string(&line));
        label += strspn(label, " ");
        char *end = label + strcspn(label, ":");
        *label = (char)toupper(*label);
        *end = '\0';
        report_add_fact(report, entry, label, end + strlen(": "));
    }
    text_release(&lines);
}

entry *report_add_loop(report *report, const loop_result *loop, const char *lane) {
    static const category by_verdict[] = {[LEAKLOOP_CLEAN] = CATEGORY_CLEAN,
                                          [LEAKLOOP_LEAK] = CATEGORY_LEAK,
                                          [LEAKLOOP_ERROR] = CATEGORY_ERROR,
                                          [LEAKLOOP_INCONCLUSIVE] = CATEGORY_INCONCLUSIVE};
    bool is_excused = is_expected_leak(loop) ||
                      (loop->verdict == LEAKLOOP_INCONCLUSIVE && report->allows_inconclusive);
    entry *added = report_add_other(
        report, is_expected_leak(loop) ? CATEGORY_EXPECTED : by_verdict[loop->verdict],
        is_excused ? LEAKLOOP_CLEAN : loop->verdict, word_title(loop, lane, report->arena),
        word_summary(loop, report->arena));
    added->loop = loop;
    added->lane = lane_is_a_label(loop, lane) ? "" : lane;
    add_memory_facts(report, added);
    for (size_t i = 0; i < loop->remark_count; i++) {
        report_add_fact(report, added, REMARK_LABEL, loop->remarks[i].text);
    }
    if (loop->scenario) {
        text test = {0};
        for (size_t i = 0; i < loop->scenario->line_count; i++) {
            text_format(&test, "%s%s", i > 0 ? "\n" : "", loop->scenario->test[i]);
        }
        report_add_fact(report, added, TEST_LABEL, store_text(report->arena, &test));
    }
    return added;
}

entry *report_add_missing(report *report, const loop_result *loop, const char *lane) {
    entry *added = report_add_other(report, CATEGORY_MISSING, LEAKLOOP_CLEAN,
                                    word_title(loop, lane, report->arena), "it did not run");
    added->absent = loop;
    added->lane = lane_is_a_label(loop, lane) ? "" : lane;
    return added;
}

entry *report_add_unchecked(report *report, const loop_result *test, const char *lane) {
    entry *added = report_add_missing(report, test, lane);
    added->category = CATEGORY_UNCHECKED;
    added->summary = test->explanation;
    return added;
}

void report_add_fact(report *report, entry *entry, const char *label, const char *value) {
    entry->facts = store_grow(report->arena, entry->facts, entry->fact_count, sizeof(fact));
    entry->facts[entry->fact_count++] = (fact){label, value};
}

static int by_urgency(const void *left, const void *right) {
    const entry *a = left, *b = right;
    int order = (int)a->category - (int)b->category;
    order =
        order ? order : leakloop_verdict_rank(b->counts_as) - leakloop_verdict_rank(a->counts_as);
    order = order ? order : compare_numbers(leading_growth(b->loop), leading_growth(a->loop));
    return order ? order : strverscmp(a->title, b->title);
}

void report_arrange(report *report) {
    qsort(report->entries, report->entry_count, sizeof(entry), by_urgency);
    groups_gather(report);
}

static void count(report *report, const entry *entry) {
    report->categories[entry->category]++;
    report->loop_count += entry->loop != NULL;
    report->quick_count += entry->loop && entry->loop->is_quick;
    report->failing_count += entry->counts_as != LEAKLOOP_CLEAN;
    report->verdict = worse_verdict(report->verdict, entry->counts_as);
}

void report_finish(report *report) {
    for (size_t i = 0; i < report->entry_count; i++) {
        entry *each = &report->entries[i];
        if (each->category == CATEGORY_CLEAN && each->loop &&
            (each->loop->remark_count > 0 || (each->loop->watch && each->loop->watch->shortage))) {
            each->category = CATEGORY_REMARKED;
        }
        count(report, each);
    }
    if (report->loop_count == 0 && report->verdict != LEAKLOOP_ERROR) {
        count(report, report_add_other(report, CATEGORY_ERROR, LEAKLOOP_ERROR, "the results",
                                       "there is no loop, so nothing was checked"));
    }
    report_arrange(report);
}
