/* The judged results, which every format then shows. Starts with only `arena` and the choices set.
 * All strings are printable text on one line, and may hold anything that a user named. */
#ifndef LEAKLOOP_CLI_REPORT_REPORT_H
#define LEAKLOOP_CLI_REPORT_REPORT_H

#include "cli/report/trend.h"
#include "cli/results/result_set.h"
#include "cli/support/strings.h"

/* In the order of the attention that they need. */
typedef enum category {
    CATEGORY_ERROR,
    CATEGORY_NEW,
    CATEGORY_WORSE,
    CATEGORY_PEAK,
    CATEGORY_LEAK, /* with nothing to compare it to */
    CATEGORY_OPEN,
    CATEGORY_FLIPPING,
    CATEGORY_INCONCLUSIVE,
    CATEGORY_MISSING,
    CATEGORY_UNCHECKED,
    CATEGORY_JUMPED,
    CATEGORY_FIXED,
    CATEGORY_FELL,
    CATEGORY_KNOWN,
    CATEGORY_EXPECTED,
    CATEGORY_REMARKED,
    CATEGORY_CLEAN,
    CATEGORIES
} category;

/* What a comparison adds to a result, such as "First bad" and a commit. The label is ours. One
 * that begins with "To " has a shell command, which every format shows whole and by itself. */
typedef struct fact {
    const char *label, *value;
} fact;

#define CAVEAT_LABEL "Note"
#define REMARK_LABEL "Remark"
#define TEST_LABEL "To reproduce it"
#define BISECT_LABEL "To find the commit"

static inline bool labels_a_command(const char *label) { return has_prefix(label, "To "); }

typedef struct entry {
    category category;
    leakloop_verdict counts_as; /* clean if it does not fail the report */
    const char *title, *summary;
    const char *lane;          /* "" unless the history adds one to the loop's labels */
    const loop_result *loop;   /* NULL for a file, a command, or what is missing */
    const loop_result *absent; /* a loop that is missing or a test that is unchecked; only its id
                                  and labels are sure */
    const trend *trend;        /* NULL without a history */
    const char *caveat;        /* NULL, or what a known leak may hide */
    int64_t leaks_since;       /* the date of its first bad commit if it can be bisected, or 0 */
    fact *facts;
    size_t fact_count;
} entry;

typedef struct report {
    arena *arena;
    bool allows_inconclusive, has_baseline, shows_sites, has_peak_margin;
    double peak_margin; /* as a share */
    entry *entries;
    lane_history *lanes; /* only in a nightly report */
    size_t entry_count, lane_count;
    /* Set by report_finish(). */
    leakloop_verdict verdict;
    struct group *groups;
    size_t group_count, loop_count, quick_count, failing_count, categories[CATEGORIES];
} report;

/* Each returns the new entry, which moves when the next is added. A loop stands by its verdict. */
entry *report_add_loop(report *report, const loop_result *loop, const char *lane);
entry *report_add_missing(report *report, const loop_result *loop, const char *lane);
entry *report_add_unchecked(report *report, const loop_result *test, const char *lane);
entry *report_add_other(report *report, category category, leakloop_verdict counts_as,
                        const char *title, const char *summary);

void report_add_fact(report *report, entry *entry, const char *label, const char *value);

/* Sorts the entries, worst first, and groups them by cause. There must be some. */
void report_arrange(report *report);

/* Counts and arranges the entries, and gives the verdict. */
void report_finish(report *report);

/* Such as "Still open". */
const char *category_name(category category);

#endif
