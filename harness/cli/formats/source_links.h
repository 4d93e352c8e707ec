/* Where the CI service that runs the command shows the lines that a report names. */
#ifndef LEAKLOOP_CLI_FORMATS_SOURCE_LINKS_H
#define LEAKLOOP_CLI_FORMATS_SOURCE_LINKS_H

#include "cli/report/groups.h"

typedef struct source_link {
    const char *position; /* as it is worded: "train.py:18" */
    const char *url;      /* has nothing that needs escaping in markup */
} source_link;

typedef struct source_links {
    source_link *items;
    size_t count;
} source_links;

/* For the lines of its cause and of its peaks that are in the checkout. Empty outside GitHub
 * Actions and GitLab CI. */
source_links source_links_of(member member, arena *arena);

/* Returns the link whose position comes first in `words`, and sets `start` to there; or NULL. */
const source_link *source_links_find(source_links links, const char *words, const char **start);

#endif
