/* File helpers that never touch the heap. One that fails returns false with errno set. */
#ifndef LEAKLOOP_BASE_FILES_H
#define LEAKLOOP_BASE_FILES_H

#include "base/text.h"

#include <stdint.h>

#define DRAFT_SUFFIX ".part"

/* Appends the file to `content`. A file longer than `limit` bytes fails with EFBIG. */
bool file_read(const char *path, size_t limit, text *content);

/* These two may be called inside an interposed call. */

/* Skips blanks. Returns what follows the number, or NULL if there is none. */
const char *read_whole_number(const char *at, uint64_t *number);

/* Reads the whole number that is field `index` (from 0) of a one-line file such as /proc's. */
bool file_read_number(const char *path, unsigned index, uint64_t *number);

/* Tells apart the files that have had this path. 0 if there is none. */
uint64_t file_version(const char *path);

/* For a file that exists. */
bool file_append(const char *path, const text *content);

/* Writes `draft` and renames it, so readers see the old file or the new one, never a part. With
 * `to_disk` that holds after a power cut too. */
bool file_replace_through(const char *draft, const char *path, const text *content, bool to_disk);

/* The same for a file with one writer. Its draft is its path and DRAFT_SUFFIX. */
bool file_replace(const char *path, const text *content);

/* A full disk often has room for an empty file, which readers take for an error. */
bool file_replace_or_leave_empty(const char *path, const text *content);

/* Creates the folder and its parents, and gives its absolute path, which survives a chdir. */
bool folder_create(const char *path, text *absolute);

/* Whether a source file or a module is the system's or an installed package's. Takes NULL. */
bool is_system_path(const char *path);

#endif
