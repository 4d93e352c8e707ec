/* One bug: the sites, on any meter, that the same thing keeps or the same line has dropped. */
#ifndef LEAKLOOP_EXPLAIN_CAUSE_H
#define LEAKLOOP_EXPLAIN_CAUSE_H

#include "explain/finding.h"
#include "explain/fix_location.h"

/* What a cause adds to one meter. */
typedef struct portion {
    struct portion *next;
    const finding *finding;
    double growth[FIELDS];
} portion;

typedef struct cause {
    struct cause *next;
    bool is_listed;
    bool fills_cache; /* some of its blocks are entries of a known one, which has a bound */
    size_t index;
    portion *portions; /* the one that matters most first */
    size_t site_count;
    uint64_t seen_at;       /* the iteration after which it was found; for the finder to set */
    double descriptors;     /* per iteration that it may account for, at most */
    double iterations_left; /* until a reserve of its is full, or 0 */
    const holder *holder;   /* NULL if unknown */
    fix_location location;
    frame origin; /* the user's line that allocates most of it; all zero if there is none */
} cause;

/* Returns them, the largest first, and tells each site its own. Call once the sites are named and
 * before stacks_stop(). Out of memory, some are missing. */
cause *causes_find(finding *findings, arena *arena);

/* Of all growth on that meter. */
double portion_share(const portion *portion);

#endif
