/* What a reader sees as one item: a cause with the loops that it is in, or an entry that has no
 * cause. A loop with two causes is in two groups. */
#ifndef LEAKLOOP_CLI_REPORT_GROUPS_H
#define LEAKLOOP_CLI_REPORT_GROUPS_H

#include "base/text.h"
#include "cli/report/report.h"

typedef struct member {
    const entry *entry;
    const leak_cause *cause; /* NULL if the entry has none */
} member;

/* Its members have one category and fail or pass alike. The first speaks for all: the cause grows
 * fastest there, or it is an audit's simplest scenario. */
typedef struct group {
    member *members;
    size_t count;
} group;

void group_add(group *group, member added, arena *arena);

/* Sets the report's groups, in the order of its entries. */
void groups_gather(report *report);

static inline const entry *group_leader(const group *group) { return group->members->entry; }

/* Whether its entries' summary says something that its cause does not. */
static inline bool group_needs_summary(const group *group) {
    const loop_result *loop = group_leader(group)->loop;
    return !group->members->cause || !loop || loop->verdict != LEAKLOOP_LEAK;
}

/* How many groups from `first` on have its category. */
size_t groups_of_category(const report *report, const group *first);

enum { LOOPS_NAMED = 3 };

/* "a, b, c and 17 more" */
const char *group_titles(const group *group, size_t most, arena *arena);

/* Whole lines, or none if it has no cause. */
void group_add_cause(text *out, const group *group, const char *indent);

#endif
