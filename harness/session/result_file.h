/* A loop's result file; docs/reference/files.md has the format. */
#ifndef LEAKLOOP_SESSION_RESULT_FILE_H
#define LEAKLOOP_SESSION_RESULT_FILE_H

#include "session/outcome.h"

/* Each returns false with errno set. */

/* Creates the folder and chooses a path in it that no other loop has. */
bool result_file_place(const char *folder, const outcome *outcome, const char *suffix, text *path);

bool result_file_write(const char *path, const outcome *outcome, const char *message);

bool result_file_write_unchecked(const char *path, const outcome *test, const char *why);

#endif
