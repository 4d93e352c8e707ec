/* Suppression files in LeakSanitizer's format, with `holder:` lines beside its `leak:`. */
#ifndef LEAKLOOP_MODEL_SUPPRESSIONS_H
#define LEAKLOOP_MODEL_SUPPRESSIONS_H

#include "base/text.h"

typedef struct suppression {
    struct suppression *next;
    const char *pattern;
    bool is_holder; /* it is the dotted name of one, and matches no stack */
} suppression;

/* Each gives the patterns in the order of the file, taken from `arena`; on failure it returns false
 * and says why in `error`. */
bool suppressions_read(const char *path, arena *arena, suppression **first, text *error);
bool suppressions_parse(const char *content, size_t length, arena *arena, suppression **first,
                        text *error);

/* A pattern matches anywhere in a name; `*` matches any run, `^` the start and `$` the end. */
bool suppression_matches(const suppression *suppression, const char *name);

#endif
