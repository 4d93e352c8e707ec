/* Everything in some results folders. Starts with only `arena` set, and perhaps `keeps_files`. */
#ifndef LEAKLOOP_CLI_RESULTS_RESULT_SET_H
#define LEAKLOOP_CLI_RESULTS_RESULT_SET_H

#include "base/pages.h"
#include "result/result.h"

/* A file or folder that makes the run an error. */
typedef struct result_fault {
    const char *path, *cause;
    bool is_unreadable; /* rather than a sign that something was cut short or went wrong */
} result_fault;

typedef struct result_file {
    const char *path, *content;
    size_t length;
} result_file;

typedef struct result_set {
    arena *arena;
    bool keeps_files; /* in the `content` of what is read from them */
    loop_result *loops, *unchecked;
    command_outcome *commands;
    result_fault *faults;
    size_t loop_count, command_count, fault_count, unchecked_count;
} result_set;

/* Takes in the files directly in each folder, or the one that is named instead, and finishes the
 * set. Whatever goes wrong becomes a fault. */
void result_set_read_folders(result_set *set, const char *const *folders, size_t count);

/* For both, the end of its path says what kind of file it is. */
void result_set_load_file(result_set *set, const char *path);
void result_set_add_file(result_set *set, result_file file);

void result_set_add_fault(result_set *set, result_fault fault);

/* Call once, after adding: drops copies, numbers the occurrences, sorts the loops by id and
 * shortens their source paths. */
void result_set_finish(result_set *set);

/* Returns NULL if the finished set has no such loop. */
const loop_result *result_set_find(const result_set *set, loop_id id);

/* Whether it lists a test of that name and those labels as unchecked. */
bool result_set_skips(const result_set *set, loop_id id);

#endif
