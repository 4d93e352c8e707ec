/* Finds the known holders and the user's excused ones that are filling, and what nothing but those
 * keeps. An attribute that merely has the name of a bound proves nothing: a cache that forgets to
 * evict has one too. For use while Python is held still. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_BOUNDS_H
#define LEAKLOOP_DRIVERS_PYTHON_BOUNDS_H

#include "explain/holders/reachability.h"
#include "model/suppressions.h"

typedef LIST(object_fact) fact_list;

/* The most items that the object will hold, or 0. */
uint64_t bound_of(const void *object);

/* Call when a loop or a watch begins. The suppressions must last as long. */
void bounds_begin_run(const suppression *suppressions);

/* Nonzero for a class whose objects may be such holders. */
int holder_class_of(const void *type);

/* A survey is shown each object of such a class once. It notes their lengths, and at its end adds
 * the facts for those that are filling. A function's cache must have gained `least_cached` since
 * the last survey. `filling` gets words for those that have gained most. The end returns false
 * when out of memory. */
void bounds_begin_survey(uint64_t least_cached, fact_list *facts, text *filling);
void bounds_note(const void *object, int class);
bool bounds_end_survey(void);

#endif
