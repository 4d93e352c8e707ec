/* Takes the place of sampling, judging and accepting for a program that stays in charge. The
 * measurement is decided only by a fault, or when the program ends. Until then it stands flagged
 * for as long as it has findings. */
#ifndef LEAKLOOP_SESSION_WATCHING_H
#define LEAKLOOP_SESSION_WATCHING_H

#include "session/measurement.h"

typedef bool news_test(const meter_history *history);

/* Starts as {0}, and must not move. Each count is of samples. */
typedef struct watching {
    timeline timeline;
    uint64_t searched_at, explained_at, evictions_found_at;
    double explained_growth;
    bool is_of_graph;     /* the findings are, at least in part */
    int64_t leading_size; /* what the first site held at the last look that flagged */
    uint64_t last_flagged_at;
    int64_t top_at_look;
    collection made, owed; /* before this sample, and before the next */
    news_test *search;     /* that calls for one at the next look, or NULL */
    status status;         /* at the last look */
} watching;

/* For the end of the first step, once the timeline says what a step is. */
void watching_open(watching *watching, measurement *measurement, const char *name,
                   const leakloop_options *options);

/* For each step, the first too. */
void watching_step(watching *watching, measurement *measurement);

/* Gives the verdict for the length that has run. Close the measurement next. */
void watching_end(watching *watching, measurement *measurement);

#endif
