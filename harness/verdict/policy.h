/* All that differs between a thorough loop, a quick one and a watch. Other code asks for one of
 * these traits, and not for the mode. Each count is of samples, before a horizon stretches it. */
#ifndef LEAKLOOP_VERDICT_POLICY_H
#define LEAKLOOP_VERDICT_POLICY_H

#include <stdbool.h>
#include <stdint.h>

typedef enum mode { MODE_THOROUGH, MODE_QUICK, MODE_WATCH, MODES } mode;

typedef struct policy {
    uint64_t first_look;   /* at which counts are judged; those before it are for graphs */
    uint64_t first_pass;   /* the first that can be clean */
    uint64_t blaming_look; /* the first at which what is not flat has stacks taken */
    uint64_t looks_per_doubling;
    uint64_t patience; /* unless the user sets one */

    bool goes_by_drift;           /* of drift.h, in place of the shapes of rule.h */
    bool misses_rare_growth;      /* it promises only what shows in every iteration */
    bool searches_before_passing; /* for lost blocks, if any were kept */
    bool searches_early;          /* for those and for graphs, long before counts could flag */
    bool traces_from_start;       /* every site, until it is spared */
    /* The program decides how long it runs, is never waited for, and goes on after a verdict,
     * which may then be retracted. */
    bool program_is_in_charge;

    /* In Python, held growth below so many bytes an iteration and such a share is no cause. */
    double trickle, trickle_share;
} policy;

extern const policy policies[MODES];

#endif
