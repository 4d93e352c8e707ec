/* Has the heap's pointers searched in the middle of a loop, and enters what they say in its
 * dossier. */
#ifndef LEAKLOOP_MEASUREMENT_INSPECTION_H
#define LEAKLOOP_MEASUREMENT_INSPECTION_H

#include "explain/holders/fates.h"
#include "measurement/account.h"

typedef struct claims {
    const claim *items;
    size_t count;
    const char *failure; /* if set, garbage or the links between objects would mislead a search */
} claims;

/* For a driver whose language has objects. It is called as own work, and lists what it knows of
 * them. If it has anything, or the search is needed in any case, it first clears garbage away. */
typedef claims claim_lister(inspection_need need);

/* `list_claims` may be NULL. Returns whether the dossier may have changed. */
bool inspect(account *heap, books *books, claim_lister *list_claims, inspection_need need);

#endif
