#ifndef LEAKLOOP_RESULT_WRITER_H
#define LEAKLOOP_RESULT_WRITER_H

#include "result/fields.h"

/* Replaces the file. `type` is loop_type or unchecked_type. Returns false with errno set. */
bool result_write(const char *path, const value_type *type, const loop_result *result);

#endif
