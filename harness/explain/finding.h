/* What is said of one flagged meter. */
#ifndef LEAKLOOP_EXPLAIN_FINDING_H
#define LEAKLOOP_EXPLAIN_FINDING_H

#include "explain/holder.h"
#include "meters/meter.h"
#include "result/result.h"
#include "stacks/symbols.h"
#include "verdict/decision.h"

typedef struct blamed_site {
    double growth[FIELDS];
    const stack *stack;
    trace trace;            /* empty until finding_name_sites(), and past MAX_SITES */
    const holder *holder;   /* NULL if unknown. One that is set before holders_find() stands */
    double iterations_left; /* until its reserve is full, or 0 */
    /* Should its blocks be lost objects of Python's: the line that hands them to a call, or NULL,
     * and words for that call. */
    const stack *handover;
    const char *receiver;
    struct cause *cause; /* these two are for causes_find() */
    frame origin;
} blamed_site;

typedef struct target {
    const char *name;
    int64_t count;
} target;

typedef struct finding {
    struct finding *next;
    const meter *meter;
    const meter_history *history;
    reason reason;
    bool is_unproven;      /* its sites have only grown lately */
    bool has_holders;      /* they have been searched for already */
    double growth[FIELDS]; /* per iteration */
    blamed_site *sites;    /* all of them, the fastest first */
    size_t site_count;
    target targets[MAX_TARGETS]; /* the most frequent first */
    size_t target_count;
    const char *holder_note; /* why holders are missing or in doubt, or NULL */
} finding;

/* Adds one to the list, from `arena`. Returns false when out of memory. */
bool findings_add(finding **list, const meter *meter, const meter_history *history,
                  const assessment *assessment, arena *arena);

/* For a meter that takes no stacks of its own. Returns false when out of memory. */
bool finding_add_site(finding *finding, blamed_site site, arena *arena);

void finding_sort_sites(finding *finding);

/* Call while the meter still runs. */
void finding_list_targets(finding *finding, arena *arena);

/* Call before stacks_stop(). Stacks that read the same, as unrolled calls do, become one site. */
void finding_name_sites(finding *finding, arena *arena);

/* NULL if the meter has none. */
finding *finding_for(finding *findings, const meter *meter);

/* Takes the heap's finding out of the list. Those of its sites that keep descriptors open become
 * sites of the descriptors' finding. */
void findings_give_descriptors_sites(finding **list, arena *arena);

/* That of the first which is a leak. */
reason findings_reason(const finding *findings);

bool findings_blame(const finding *findings, const stack *stack);

/* Gives a holder to each site that has none, or its finding a note on why not. Call it while
 * the meters still run. It searches only if some site needs it. `is_last` says that the
 * meters stop next. */
void holders_find(finding *findings, bool is_last, arena *arena);

#endif
