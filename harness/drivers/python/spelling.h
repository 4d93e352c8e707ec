/* Spells out how the user's code gets at an object, for a remark. The search for holders does that
 * for any object, and takes far longer. For use while Python is held still. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_SPELLING_H
#define LEAKLOOP_DRIVERS_PYTHON_SPELLING_H

#include "base/text.h"

/* Adds "`agent.memory`, ". Returns false unless a variable of the user's is a few steps from it. */
bool spelling_add(text *out, const void *object);

#endif
