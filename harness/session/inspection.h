/* Has the heap's pointers searched in the middle of a loop, and enters what they say in its
 * history. */
#ifndef LEAKLOOP_SESSION_INSPECTION_H
#define LEAKLOOP_SESSION_INSPECTION_H

#include "explain/holders/reachability.h"
#include "session/meter_state.h"

typedef struct object_facts {
    const object_fact *items;
    size_t count;
    const char *filling; /* the known holders that have gained most, in words, or NULL */
    const char *failure; /* if set, garbage or the links between objects would mislead a search */
} object_facts;

/* For a driver whose language has objects. It is called as own work, and lists what it knows of
 * them. If it has anything, or the search is needed in any case, it first clears garbage away. */
typedef object_facts fact_lister(inspection_need need);

/* `list_facts` may be NULL. Returns whether the history may have changed. */
bool inspect(meter_state *heap, session *session, fact_lister *list_facts, inspection_need need);

#endif
