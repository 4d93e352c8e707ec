/* Dates as seconds since 1970, and as ISO 8601 writes them. */
#ifndef LEAKLOOP_CLI_SUPPORT_DATES_H
#define LEAKLOOP_CLI_SUPPORT_DATES_H

#include "base/pages.h"

#include <stdint.h>

enum { SECONDS_A_DAY = 24 * 60 * 60 };

/* Takes 2025-03-01, or that with a time such as T02:30 or T02:30:00.5 and perhaps Z or +01:00. A
 * date without a zone is in UTC. */
bool date_parse(const char *spelled, int64_t *date);

/* "2025-03-01", in UTC. */
const char *date_day(int64_t date, arena *arena);

/* A later date is in the future. Clocks differ by minutes. */
int64_t end_of_the_present(void);

#endif
