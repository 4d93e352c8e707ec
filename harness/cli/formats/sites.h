/* The sites and stacks behind a cause. */
#ifndef LEAKLOOP_CLI_FORMATS_SITES_H
#define LEAKLOOP_CLI_FORMATS_SITES_H

#include "base/text.h"
#include "cli/report/groups.h"

typedef struct worded_site {
    const leak_site *site;
    const char *words; /* "heap, 240 B in 2 blocks per iteration" */
} worded_site;

typedef struct site_list {
    worded_site *items;
    size_t count;
} site_list;

/* A site of no cause comes with the first cause on its meter, and says so. */
site_list sites_of(member member, arena *arena);

/* Both add whole lines of plain text: every site with every frame, or the first few sites with the
 * user's own frames. */
void sites_add_all(text *out, site_list sites, const char *indent, arena *arena);
void sites_add_first(text *out, site_list sites, arena *arena);

#endif
