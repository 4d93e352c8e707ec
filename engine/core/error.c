#include <engine/error.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char reason[512];

const char *engine_error(void) { return reason; }

void engine_fail(const char *format, ...) {
    /* An argument may be the previous reason. */
    char text[sizeof reason] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(reason, text, sizeof reason);
}
