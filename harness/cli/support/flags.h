/* A subcommand's flags and operands. */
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

void words_add(words *words, const char *word, arena *arena);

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
    const flag *flags;    /* up to one without a name */
    bool ends_in_command; /* which takes all words from the first operand on; else any order goes */
} usage;

/* argv[0] is skipped. Returns false if there is no more to do: it has printed the help that was
 * asked for, or says what is bad in `error`. */
bool flags_parse(const usage *usage, int argc, char **argv, arena *arena, words *operands,
                 text *error);

/* The exit status after that. */
static inline leakloop_verdict flags_verdict(const text *error) {
    return error->length > 0 ? LEAKLOOP_ERROR : LEAKLOOP_CLEAN;
}

#endif
