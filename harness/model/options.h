/* A loop's options: from code, overridden by the environment. The command turns each flag into its
 * variable, which is how a flag beats a variable. */
#ifndef LEAKLOOP_MODEL_OPTIONS_H
#define LEAKLOOP_MODEL_OPTIONS_H

#include "base/text.h"

#include <leakloop.h>

#define RESULTS_VARIABLE "LEAKLOOP_RESULTS"
#define RUN_VARIABLE "LEAKLOOP_RUN"
#define LABELS_VARIABLE "LEAKLOOP_LABELS"
#define QUICK_VARIABLE "LEAKLOOP_QUICK"
#define SETTLE_VARIABLE "LEAKLOOP_SETTLE"
#define SKIP_METERS_VARIABLE "LEAKLOOP_SKIP_METERS"
#define STEP_VARIABLE "LEAKLOOP_STEP"
#define SUPPRESSIONS_VARIABLE "LEAKLOOP_SUPPRESSIONS"
#define VENDORED_VARIABLE "LEAKLOOP_VENDORED"
/* Set by `leakloop watch`, to the base names of its command's words with a slash before each. */
#define WATCH_VARIABLE "LEAKLOOP_WATCH"
/* Likewise: the id of the process that reads debug information, and the name of its socket. */
#define SYMBOLS_VARIABLE "LEAKLOOP_SYMBOLS"
/* The files in which the processes above this one have found the step, a line for each. */
#define STEP_FILES_VARIABLE "LEAKLOOP_STEP_FILES"
/* What `leakloop watch` has put at the start of PYTHONPATH. */
#define PYTHON_PATH_VARIABLE "LEAKLOOP_PYTHONPATH"
/* The interpreter that a wheel's command belongs to, for `leakloop audit`. */
#define PYTHON_VARIABLE "LEAKLOOP_PYTHON"
/* The folder of results that the command will remove. */
#define TEMPORARY_RESULTS_VARIABLE "LEAKLOOP_TEMPORARY_RESULTS"

/* A list of them ends with one that has no spellings. */
typedef struct unit {
    const char *spellings; /* each with a space after it */
    double factor;
} unit;

typedef struct numeric_option {
    const char *flag, *variable, *field;
    const char *placeholder, *help;
    size_t offset;            /* in leakloop_options */
    bool is_whole;            /* a uint64_t, or else a double */
    const struct unit *units; /* that may follow the number, or NULL */
    double lowest, highest;
    const char *expected;
} numeric_option;

enum { NUMERIC_OPTIONS = 8 };
extern const numeric_option numeric_options[NUMERIC_OPTIONS];

typedef struct label {
    struct label *next;
    const char *key, *value;
} label;

/* An empty variable counts as unset. */
const char *variable_value(const char *name);

/* The rest return false after saying why in `error`. `source` names the flag or variable. */

/* Takes "4", "1.5K" or "1 MiB". This one says nothing. `units` may be NULL. */
bool quantity_parse(const char *value, const unit *units, double *number);

bool option_parse(const numeric_option *option, const char *source, const char *value,
                  leakloop_options *options, text *error);

/* Adds "key=value,key=value" to a list that is sorted by key; a later value replaces an earlier. */
bool labels_parse(const char *source, const char *pairs, arena *arena, label **labels, text *error);

/* `given` may be NULL. `labels` starts empty, and is filled in as far as possible even on failure.
 */
bool options_resolve(const leakloop_options *given, arena *arena, leakloop_options *options,
                     label **labels, text *error);

#endif
