/* Adds what one result accuses to another, as JSON. */
#ifndef LEAKLOOP_CLI_RUN_MERGING_H
#define LEAKLOOP_CLI_RUN_MERGING_H

#include "base/pages.h"

#include <jansson.h>

/* `list` is "findings" or "suspects". The rates of `from` are multiplied by `scale`, and its causes
 * are marked as those of `worker`. It is left in pieces. */
void merge_accusations(json_t *into, json_t *from, const char *list, double scale,
                       const char *worker, arena *arena);

/* Afterwards: puts the largest cause and site first, and works out the shares again. */
void merge_finish(json_t *result, const char *list);

static inline double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static inline const char *string_at(const json_t *object, const char *key) {
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "";
}

#endif
