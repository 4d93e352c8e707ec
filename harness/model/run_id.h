/* The id that the loops of one run share. It is part of each file name that the run leaves. */
#ifndef LEAKLOOP_MODEL_RUN_ID_H
#define LEAKLOOP_MODEL_RUN_ID_H

#include <stdbool.h>
#include <stdint.h>

enum { LONGEST_RUN_ID = 64 };

#define RESULT_SUFFIX ".json"
#define OUTCOME_SUFFIX ".outcome"
#define UNCHECKED_SUFFIX ".unchecked"

/* Ends the name of a file that a process leaves when a sanitizer reports an invalid access. */
#define CHECKER_SUFFIX ".checker"

/* Ends the name of the file that crash_mark.h describes. */
#define CRASH_SUFFIX ".crash"

/* Under `watch`, of a process's count of steps, and of the file in which Python notes its script.
 * The command removes both. */
#define STEPS_SUFFIX ".steps"
#define SCRIPTS_SUFFIX ".scripts"

typedef struct run_id {
    char text[LONGEST_RUN_ID + 1];
} run_id;

run_id run_id_create(void);
bool run_id_is_valid(const char *id);
bool is_file_name_character(char c);

/* Differs between calls, processes and machines. */
uint64_t unique_number(void);

#endif
