#include "meters/skipped.h"

#include <string.h>

static const char *after(const char *name) {
    const char *comma = strchr(name, ',');
    return comma ? comma + 1 : NULL;
}

static bool names(const char *name, const meter *meter) {
    size_t length = strcspn(name, ",");
    return strlen(meter->name) == length && strncmp(name, meter->name, length) == 0;
}

bool meter_is_skipped(const meter *meter) {
    const char *name = variable_value(SKIP_METERS_VARIABLE);
    while (name && !names(name, meter)) {
        name = after(name);
    }
    return name != NULL;
}

/* Any gauge will do, since another program of the same run may be the one that has it. */
static bool exists(const char *name) {
    bool found = strncmp(name, "gauge:", strlen("gauge:")) == 0;
    for (size_t i = 0; !found && i < meter_count(); i++) {
        found = names(name, meter_at(i));
    }
    return found;
}

bool skipped_meters_exist(text *error) {
    const char *name = variable_value(SKIP_METERS_VARIABLE);
    while (name && exists(name)) {
        name = after(name);
    }
    if (name) {
        text unknown = {0};
        text_add_bytes(&unknown, name, strcspn(name, ","));
        text_add(error, SKIP_METERS_VARIABLE " names ");
        text_add_quoted(error, text_string(&unknown));
        text_add(error, ", which is no meter");
        text_release(&unknown);
    }
    return !name;
}
