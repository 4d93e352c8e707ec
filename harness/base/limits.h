/* The process's limits, from which growth caps follow. Free memory plays no part, so a busy machine
 * gives the same caps as an idle one. Each function returns UINT64_MAX for "no limit". */
#ifndef LEAKLOOP_BASE_LIMITS_H
#define LEAKLOOP_BASE_LIMITS_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

uint64_t soft_limit(int resource);

/* What RLIMIT_AS and RLIMIT_DATA leave beyond what the process has mapped already. It may be
 * called inside an interposed call. */
uint64_t address_space_left(void);

/* By the limits of its control group and that one's ancestors. */
uint64_t memory_of_machine_or_group(void);
uint64_t threads_of_group(void);

uint64_t memory_resident(void);

/* The memory that the process may use, less what it has resident. */
uint64_t memory_left(void);

/* What all processes together have left of the machine's or the group's. No verdict goes by it. */
uint64_t memory_available(void);

/* Of the numbers after some keys, each of which starts with a newline, in a file such as /proc's.
 */
struct text;
uint64_t sum_in(const struct text *lines, const char *const *keys);
uint64_t sum_in_file(const char *path, const char *const *keys);
#define SUM_IN(lines, ...) sum_in(lines, (const char *const[]){__VA_ARGS__, NULL})
#define SUM_IN_FILE(path, ...) sum_in_file(path, (const char *const[]){__VA_ARGS__, NULL})

/* A loop's share of a limit. It is half of what earlier loops have left of the process's share. */
int64_t cap_within(uint64_t limit, uint64_t leaked);

/* That of the memory that the process may use. */
int64_t default_byte_cap(uint64_t leaked);

#endif
