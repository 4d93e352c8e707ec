/* What a history knows of one loop. */
#ifndef LEAKLOOP_CLI_REPORT_TREND_H
#define LEAKLOOP_CLI_REPORT_TREND_H

#include <leakloop.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The lanes and shards of one night start within hours of each other. */
enum { SECONDS_A_NIGHT = 20 * 60 * 60 };

typedef struct recorded_run {
    int64_t row, date; /* the date is in seconds since 1970 */
    const char *commit;
} recorded_run;

typedef struct lane_history {
    const char *name;
    recorded_run *runs; /* oldest first, and at least one */
    size_t run_count;
} lane_history;

typedef enum footprint {
    FOOTPRINT_STEADY,
    FOOTPRINT_PEAK,
    FOOTPRINT_RESIDENT,
    FOOTPRINTS
} footprint;

typedef struct observation {
    bool is_present, is_expected, is_quick;
    bool is_too_quick; /* a clean run that could not have seen the leak which came after it */
    leakloop_verdict verdict;
    double bytes[FOOTPRINTS];
    /* Each may be "". */
    const char *summary, *worsening; /* of a leak */
    const char *unmeasured;          /* a meter whose leak this clean run could not have seen */
} observation;

typedef struct trend {
    const lane_history *lane;
    observation *observations; /* one for each of the lane's runs */
} trend;

/* An error, an inconclusive run or an absence says nothing about a leak. */
static inline bool is_decided(const observation *seen) {
    return seen->is_present &&
           (seen->verdict == LEAKLOOP_LEAK ||
            (seen->verdict == LEAKLOOP_CLEAN && !*seen->unmeasured && !seen->is_too_quick));
}

#endif
