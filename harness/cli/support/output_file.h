#ifndef LEAKLOOP_CLI_SUPPORT_OUTPUT_FILE_H
#define LEAKLOOP_CLI_SUPPORT_OUTPUT_FILE_H

#include "base/text.h"

/* Creates the folders that lead to a file. Returns false with errno set. */
bool output_make_folders(const char *path, arena *arena);

/* Whatever happens, and however many write at once, the file is the old one or a whole new one.
 * A pipe or a device is written as it is. Returns false with errno set. */
bool output_write(const char *path, const text *content, arena *arena);

#endif
