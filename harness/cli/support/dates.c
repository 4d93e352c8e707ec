#include "cli/support/dates.h"

#include "cli/support/store.h"

#include <string.h>
#include <time.h>

/* Returns what follows the time of day, or NULL. */
static const char *parse_time(const char *spelled, struct tm *parts) {
    const char *rest = strptime(spelled, "%R", parts);
    if (rest && *rest == ':') {
        rest = strptime(rest, ":%S", parts);
        size_t fraction =
            rest && (*rest == '.' || *rest == ',') ? strspn(rest + 1, "0123456789") : 0;
        rest = fraction ? rest + 1 + fraction : rest;
    }
    return rest && *rest ? strptime(rest, " %z", parts) : rest;
}

bool date_parse(const char *spelled, int64_t *date) {
    enum { YEAR_1970 = 70 };
    struct tm parts = {0};
    const char *rest = strptime(spelled, "%F", &parts);
    if (rest && (*rest == 'T' || *rest == ' ')) {
        rest = parse_time(rest + 1, &parts);
    }
    /* An earlier year is most likely 01-02-03, which can be read three ways. */
    if (!rest || *rest || parts.tm_year < YEAR_1970) {
        return false;
    }
    int day = parts.tm_mday;
    long zone = parts.tm_gmtoff;
    *date = timegm(&parts) - zone;
    return parts.tm_mday == day; /* timegm() turns 30 February into a day of March */
}

const char *date_day(int64_t date, arena *arena) {
    time_t seconds = date;
    struct tm parts;
    char day[32];
    bool is_valid = gmtime_r(&seconds, &parts) && strftime(day, sizeof day, "%F", &parts) > 0;
    return is_valid ? store_format(arena, "%s", day) : "no date";
}

int64_t end_of_the_present(void) {
    enum { MINUTES = 5 };
    return (int64_t)time(NULL) + 60L * MINUTES;
}
