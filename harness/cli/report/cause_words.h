/* A cause in words, much as the library prints it. Each phrase is one line from the arena. */
#ifndef LEAKLOOP_CLI_REPORT_CAUSE_WORDS_H
#define LEAKLOOP_CLI_REPORT_CAUSE_WORDS_H

#include "base/pages.h"
#include "cli/results/result.h"

/* A phrase is "" if the result does not say. */
typedef struct cause_words {
    const char *place, *growth, *holder, *origin, *inside, *callers, *fix;
    const char **notes; /* what was left behind, and why holders are missing */
    size_t note_count;
} cause_words;

cause_words word_cause(const loop_result *loop, const leak_cause *cause, arena *arena);

/* The phrases that are not empty, in the order in which they are read, up to a NULL. */
const char **cause_lines(cause_words words, arena *arena);

/* "heap grows by 240 B per iteration, at train.py:18  total = total + loss" */
const char *word_cause_briefly(const loop_result *loop, const leak_cause *cause, arena *arena);

#endif
