/* The command lines of `report` and `history`: flags and operands, in any order. */
#ifndef LEAKLOOP_CLI_SUPPORT_FLAGS_H
#define LEAKLOOP_CLI_SUPPORT_FLAGS_H

#include "base/text.h"

#include <leakloop.h>

/* argv[0] is its name, and the verdict is the exit status. One that cannot do its work says why in
 * `error`. */
typedef leakloop_verdict subcommand(int argc, char **argv, arena *arena, text *error);

typedef struct words {
    const char **items;
    size_t count;
} words;

/* Sets exactly one of `given`, `value` and `values`; only the last may be repeated. */
typedef struct flag {
    const char *name, *placeholder, *help;
    bool *given;
    const char **value;
    words *values;
} flag;

typedef struct usage {
    const char *command; /* such as "history record" */
    const char *operands, *purpose, *closing;
    const flag *flags;
    size_t flag_count;
} usage;

typedef enum parsed { PARSED_REQUEST, PARSED_HELP, PARSED_BADLY } parsed;

/* argv[0] is skipped. Prints the help if that is asked for; says what is bad in `error`. */
parsed flags_parse(const usage *usage, int argc, char **argv, arena *arena, words *operands,
                   text *error);

#endif
