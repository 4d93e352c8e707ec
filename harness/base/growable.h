#ifndef LEAKLOOP_BASE_GROWABLE_H
#define LEAKLOOP_BASE_GROWABLE_H

#include <string.h>

/* Copies a public struct that starts with its own size, from a caller that may have been compiled
 * against an older or a newer header. Returns NULL, or why it cannot be used. */
static inline const char *copy_growable(void *copy, size_t known_size, const void *given) {
    enum { LARGEST_PLAUSIBLE = 4096 };
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > LARGEST_PLAUSIBLE) {
        return "the struct's `size` field is not set to its size";
    }
    for (size_t at = known_size; at < size; at++) {
        if (((const char *)given)[at]) {
            return "the struct sets a field that this version of leakloop does not have";
        }
    }
    memset(copy, 0, known_size);
    memcpy(copy, given, size < known_size ? size : known_size);
    return NULL;
}

#endif
