/* Figures that are shown and never judged, because they depend on timing and on the allocator.
 * Beside the heap meter they tell fragmentation from a leak. */
#include "base/files.h"
#include "hooks/next.h"
#include "meters/meter.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool read_rss(int64_t *bytes) {
    enum { STATM_RESIDENT = 1 };
    uint64_t pages = 0;
    bool known = file_read_number("/proc/self/statm", STATM_RESIDENT, &pages);
    *bytes = (int64_t)pages * getpagesize();
    return known;
}

static meter_availability rss_start(const meter *meter, meter_setup *setup) {
    (void)meter;
    int64_t bytes;
    if (!read_rss(&bytes)) {
        text_format(setup->explanation, "/proc/self/statm cannot be read: %m");
        return METER_NOT_MEASURED;
    }
    return METER_MEASURING;
}

static reading rss_read(const meter *meter, moment moment) {
    (void)meter;
    (void)moment;
    reading reading = {0};
    reading.fault = read_rss(&reading.held.size) ? NULL : "/proc/self/statm cannot be read";
    return reading;
}

const meter rss_meter = {.name = "rss", .shown_only = true, .start = rss_start, .read = rss_read};

static int (*mallctl)(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

static bool read_jemalloc(const meter *meter, int64_t *bytes) {
    char statistic[32];
    snprintf(statistic, sizeof statistic, "stats.%s", strchr(meter->name, ':') + 1);
    uint64_t epoch = 1; /* Writing it refreshes the statistics. */
    size_t value = 0, size = sizeof value;
    bool known = mallctl("epoch", NULL, NULL, &epoch, sizeof epoch) == 0 &&
                 mallctl(statistic, &value, &size, NULL, 0) == 0;
    *bytes = (int64_t)value;
    return known;
}

static meter_availability jemalloc_start(const meter *meter, meter_setup *setup) {
    mallctl = program_definition("mallctl");
    int64_t bytes;
    if (!extent_holds(next.allocator, mallctl)) {
        text_add(setup->explanation, "the allocator is not jemalloc");
    } else if (!read_jemalloc(meter, &bytes)) {
        text_add(setup->explanation, "this jemalloc was built without statistics");
    } else {
        return METER_MEASURING;
    }
    return METER_NOT_MEASURED;
}

static reading jemalloc_read(const meter *meter, moment moment) {
    (void)moment;
    reading reading = {0};
    reading.fault = read_jemalloc(meter, &reading.held.size) ? NULL : "mallctl failed";
    return reading;
}

#define JEMALLOC_METER(statistic)                                                                  \
    {                                                                                              \
        .name = "jemalloc:" statistic, .shown_only = true, .start = jemalloc_start,                \
        .read = jemalloc_read                                                                      \
    }

const meter jemalloc_allocated_meter = JEMALLOC_METER("allocated");
const meter jemalloc_active_meter = JEMALLOC_METER("active");
const meter jemalloc_resident_meter = JEMALLOC_METER("resident");
