/* The process's limits, from which growth caps follow. Free memory plays no part, so a busy machine
 * gives the same caps as an idle one. Each function returns UINT64_MAX for "no limit". */
#ifndef LEAKLOOP_BASE_LIMITS_H
#define LEAKLOOP_BASE_LIMITS_H

#include <stdint.h>

static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

uint64_t soft_limit(int resource);

/* What RLIMIT_AS and RLIMIT_DATA leave beyond what the process has mapped already. It may be
 * called inside an interposed call. */
uint64_t address_space_left(void);

/* By the limits of its control group and that one's ancestors. */
uint64_t memory_of_machine_or_group(void);
uint64_t threads_of_group(void);

/* The memory that the process may use, less what it has resident. */
uint64_t memory_left(void);

/* A loop's share of a limit. It is half of what earlier loops have left of the process's share. */
int64_t cap_within(uint64_t limit, uint64_t leaked);

/* That of the memory that the process may use. */
int64_t default_byte_cap(uint64_t leaked);

#endif
