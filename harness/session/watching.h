/* What a program that stays in charge needs around the one sequence of look.h. Its measurement is
 * decided only by a fault, or when it ends. Until then it has one of these states:
 *
 *   state       is when                                   and is left
 *   level       `status` is below UNDECIDED               for confirming, when a look is worse
 *   confirming  a collection is `owed`, since growth      for the worse state if the growth
 *               may be garbage; it looks at every step    outlasts a full one, or else back
 *   in doubt    `status` is UNDECIDED                     for confirming, or for level
 *   flagged     `status` is FLAGGED; see watch_findings.h for either, when a look is better
 */
#ifndef LEAKLOOP_SESSION_WATCHING_H
#define LEAKLOOP_SESSION_WATCHING_H

#include "session/measurement.h"

typedef bool news_test(const meter_history *history);

/* Each count is of samples. */
typedef struct watch_findings {
    uint64_t explained_at, evictions_found_at, last_flagged_at;
    double explained_growth;
    bool is_of_graph;     /* at least in part */
    bool is_unsaid;       /* in the terminal */
    int64_t leading_size; /* what the first site held at the last look that flagged */
} watch_findings;

/* Starts as {0}, and must not move. */
typedef struct watching {
    timeline timeline;
    status status;         /* at the last look */
    collection made, owed; /* before this sample, and before the next */
    news_test *search;     /* that calls for one at this look, or NULL */
    uint64_t searched_at;
    int64_t top_at_look;
    watch_findings findings;
} watching;

/* For the end of the first step, once the timeline says what a step is. Step it next. */
void watching_open(watching *watching, measurement *measurement, const char *name,
                   const leakloop_options *options);

/* Gives the verdict for the length that has run. Close the measurement next. */
void watching_end(measurement *measurement);

/* The rest are for the sequence. The first two return whether to look at this step. */
bool watching_before_sample(measurement *measurement, bool is_look_due);
bool watching_after_sample(measurement *measurement);
bool watching_awaits_collection(measurement *measurement);
inspection_need watching_inspection_need(const measurement *measurement, const meter_state *heap);

#endif
