/* How fast a convicted meter grows, and which stacks are to blame. */
#ifndef LEAKLOOP_EXPLAIN_FINDING_H
#define LEAKLOOP_EXPLAIN_FINDING_H

#include "explain/holder.h"
#include "measurement/account.h"
#include "stacks/symbols.h"

enum { MAX_SITES = 32, MAX_TARGETS = 32 };

typedef struct blamed_site {
    double growth[FIELDS];
    const stack *stack;
    const part *part;     /* NULL if it has no samples */
    trace trace;          /* empty until finding_name_sites() */
    const holder *holder; /* NULL if unknown. One that is set before metering_stop() stands */
} blamed_site;

typedef struct target {
    const char *name;
    int64_t count;
} target;

typedef struct finding {
    struct finding *next;
    const account *account;
    const char *reason;
    double growth[FIELDS];        /* per iteration */
    blamed_site sites[MAX_SITES]; /* the fastest first */
    size_t site_count;
    target targets[MAX_TARGETS]; /* the most frequent first */
    size_t target_count;
    const char *holder_note; /* why holders are missing or in doubt, or NULL */
} finding;

/* Fills in the growth and the sites, without symbols. */
void finding_measure(finding *finding, const account *account, const books *books);

/* In its place by growth. The slowest site drops out if there is no room. */
void finding_add_site(finding *finding, blamed_site site);

/* Call while the meter still runs. */
void finding_list_targets(finding *finding, books *books);

/* Call before stacks_stop(). Stacks that read the same, as unrolled calls do, become one site. */
void finding_name_sites(finding *finding, books *books);

#endif
