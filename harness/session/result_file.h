/* A run's file in the results folder, from its first draft to its last. */
#ifndef LEAKLOOP_SESSION_RESULT_FILE_H
#define LEAKLOOP_SESSION_RESULT_FILE_H

#include "result/result.h"
#include "session/outcome.h"

/* These three return false with errno set. */

/* Creates the folder and chooses a path in it that no other loop has. */
bool result_file_place(const char *folder, const outcome *outcome, const char *suffix, text *path);

/* It fails unless the result has had all that it asked of `arena`. */
bool result_file_write(const char *path, const loop_result *result, const arena *arena);

/* So that a reader learns how far the loop got, should the process die. */
bool unfinished_store(const outcome *outcome, const char *path);

/* Every second, and in a fast loop whenever it has doubled its length while something grows. */
bool unfinished_is_due(const outcome *outcome, double stored_at);

/* Leaves a file for a test that ran without a loop. `options`, for its labels, may be NULL. */
void unchecked_store(const char *name, const leakloop_options *options, const char *why);

/* For a process that runs short of memory while it has no watch. `path` starts as {0}. */
void stepless_store(const char *name, text *path);

#endif
