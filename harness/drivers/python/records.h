/* Describes objects to the package as plain data, as _holders/records.py has it. Of the program's
 * objects the package gets only classes, code, plain keys and arrays. For use while Python is held
 * still. Each function returns a new reference, or NULL when out of memory. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_RECORDS_H
#define LEAKLOOP_DRIVERS_PYTHON_RECORDS_H

#include "drivers/python/tree.h"

/* `holder` refers to the object, and may be NULL. */
void *record_of(const tree *tree, const void *holder, const void *object);

/* The way from a variable to the object, and what is newest in that. */
void *record_of_path(const tree *tree, object_id last, const void *fixtures);

/* Adds `made` to the list and lets go of it. Returns the list, or lets go of that too and returns
 * NULL if either is NULL. */
void *records_add(void *list, void *made);

#endif
