/* Goes through the objects that the collector tracks, by its own links. Unlike gc.get_objects() it
 * writes to none of them, keeps none alive, and sees the frozen ones. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_TRACKED_H
#define LEAKLOOP_DRIVERS_PYTHON_TRACKED_H

#include "drivers/python/api.h"

/* How many of the collector's lists, from the youngest. _library.py mirrors these. */
typedef enum generations { YOUNG_OBJECTS = 2, UNFROZEN_OBJECTS = 3, ALL_OBJECTS = 4 } generations;

/* What the caller makes of a type. 0 passes its objects over. */
typedef int type_classifier(const void *type, void *context);
typedef void tracked_visitor(const void *object, int class, void *context);

/* While Python is held still, and in no useful order. `classify` is asked once or a few times for
 * each type, and may be NULL for all objects. Returns false if the lists could not be found. */
bool each_tracked(generations generations, type_classifier *classify, tracked_visitor *visit,
                  void *context);

/* The same for what the collector has listed after `mark`, which is an object that only C refers
 * to. That is nearly all that was made since, and of the older objects a few. */
bool each_tracked_since(const void *mark, tracked_visitor *visit, void *context);

#endif
