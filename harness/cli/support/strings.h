#ifndef LEAKLOOP_CLI_SUPPORT_STRINGS_H
#define LEAKLOOP_CLI_SUPPORT_STRINGS_H

#include "base/text.h"

static inline bool has_prefix(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static inline bool has_suffix(const char *string, const char *suffix) {
    return strlen(string) >= strlen(suffix) &&
           strcmp(string + strlen(string) - strlen(suffix), suffix) == 0;
}

static inline const char *plural(size_t count) { return count == 1 ? "" : "s"; }

#endif
