#include "verdict/policy.h"

#include "verdict/schedule.h"

const policy policies[MODES] = {
    [MODE_THOROUGH] = {.first_look = FIRST_LOOK,
                       .first_pass = FIRST_LOOK,
                       .blaming_look = FIRST_LOOK,
                       .looks_per_doubling = 4, /* so a verdict is late by a quarter at most */
                       .patience = 5UL * BASE_HORIZON,
                       .searches_before_passing = true,
                       .trickle = 1,
                       .trickle_share = 0.1},
    [MODE_QUICK] = {.first_look = QUICK_LOOK,
                    .first_pass = QUICK_LOOK,
                    .blaming_look = 2UL * QUICK_LOOK,
                    .looks_per_doubling = 4,
                    .patience = 5UL * BASE_HORIZON,
                    .misses_rare_growth = true,
                    .searches_early = true,
                    .trickle = 1,
                    .trickle_share = 0.1},
    [MODE_WATCH] = {.first_look = START_UP / 2,
                    .first_pass = START_UP, /* until its first search, growth may yet be lost */
                    .looks_per_doubling = 16,
                    .patience = 32, /* short, since the verdict is retracted if growth stops */
                    .goes_by_drift = true,
                    .traces_from_start = true,
                    .program_is_in_charge = true,
                    .trickle = 256, /* more than a list of losses or a log takes */
                    .trickle_share = 0.5},
};
