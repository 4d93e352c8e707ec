/* Reads one result file. */
#ifndef LEAKLOOP_CLI_RESULT_READER_H
#define LEAKLOOP_CLI_RESULT_READER_H

#include "base/text.h"

#include <jansson.h>
#include <leakloop.h>

/* Returns a new reference to the file's object, or NULL after saying why in `error`. */
json_t *result_read(const char *path, leakloop_verdict *verdict, text *error);

#endif
