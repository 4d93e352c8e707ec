/* Finds the containers that are excused by name, in the table of known holders or by a `holder:`
 * line. A name is `module.variable` or `module.Class.attribute`, or begins one. For use while
 * Python is held still. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_EXCUSED_H
#define LEAKLOOP_DRIVERS_PYTHON_EXCUSED_H

#include "model/suppressions.h"

/* Whether an object of exactly this class, which may be a module or a class itself, may have any.
 */
bool excused_may_be_of(const void *type, const suppression *of_user);

/* `words` is NULL for a name of the user's. */
typedef void excused_visitor(const void *container, const char *name, const char *words);

void excused_each_container(const void *object, const suppression *of_user, excused_visitor *visit);

#endif
