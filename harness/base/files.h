/* File helpers that never touch the heap. Each returns false with errno set. */
#ifndef LEAKLOOP_BASE_FILES_H
#define LEAKLOOP_BASE_FILES_H

#include "base/text.h"

#include <stdint.h>

/* Appends the file to `content`. A file longer than `limit` bytes fails with EFBIG. */
bool file_read(const char *path, size_t limit, text *content);

/* Reads the whole number that is field `index` (from 0) of a one-line file such as /proc's. */
bool file_read_number(const char *path, unsigned index, uint64_t *number);

/* Readers see the old file or the new one, never a part. The draft's name ends in ".part". */
bool file_replace(const char *path, const text *content);

/* Creates the folder and its parents, and gives its absolute path, which survives a chdir. */
bool folder_create(const char *path, text *absolute);

#endif
