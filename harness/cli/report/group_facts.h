#ifndef LEAKLOOP_CLI_REPORT_GROUP_FACTS_H
#define LEAKLOOP_CLI_REPORT_GROUP_FACTS_H

#include "cli/report/groups.h"

/* A fact of a group, and the loops of which it is true; those are "" if it is true of all, or
 * is a command. */
typedef struct group_fact {
    const char *label, *value, *loops;
} group_fact;

typedef struct group_facts {
    group_fact *items;
    size_t count;
} group_facts;

/* The members' facts and caveats, each once, and where their causes differ from the leader's. One
 * loop is bisected for all. A known leak is spared its facts. */
group_facts group_facts_gather(const group *group, arena *arena);

#endif
