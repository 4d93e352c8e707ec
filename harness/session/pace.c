#include "session/pace.h"

#include "base/limits.h"

#include <sys/resource.h>

static void add_duration(text *out, double seconds) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"second", 1}, {"minute", 60}, {"hour", 3600}, {"day", 86400}, {"year", 31557600}};
    size_t unit = 0;
    while (unit + 1 < sizeof units / sizeof *units && seconds >= 2 * units[unit + 1].seconds) {
        unit++;
    }
    double count = seconds < 1 ? 1 : seconds / units[unit].seconds;
    text_format(out, "%.0f %s%s", count, units[unit].name, count < 1.5 ? "" : "s");
}

/* How far the meter can grow from here, or 0 if there is no telling. */
static double room_on(const finding *finding) {
    if (finding->meter == &heap_meter || finding->meter->is_last_resort) {
        return (double)memory_left();
    }
    if (finding->meter == &fds_meter) {
        uint64_t limit = soft_limit(RLIMIT_NOFILE);
        return limit == UINT64_MAX
                   ? 0
                   : (double)limit - (double)finding->history->climbs[FIELD_SIZE].top;
    }
    return (double)finding->history->room;
}

/* Whichever of its meters is full first. */
void pace_add(text *out, const cause *cause, const outcome *outcome) {
    enum { HOUR = 3600 };
    if (outcome->reason == REASON_PEAK) {
        text_add(out, "the limit is ");
        text_add_quantity(out, (double)outcome->session.plan.peak_limit, true);
        return;
    }
    double each_takes = outcome->seconds / (double)(outcome->session.iterations + 1), fewest = 0;
    const portion *first = NULL, *leading = cause->portions;
    for (const portion *each = leading; each; each = each->next) {
        double growth = each->growth[FIELD_SIZE];
        double iterations = growth > 0 ? room_on(each->finding) / growth : 0;
        if (iterations > 0 && (!first || iterations < fewest)) {
            first = each;
            fewest = iterations;
        }
    }
    fewest = cause->iterations_left > 0 ? cause->iterations_left : fewest;
    if (cause->iterations_left > 0 || (first && first->finding->history->has_capacity)) {
        text_format(out, "it is full in %.0f more iteration%s at this pace",
                    fewest < 1 ? 1 : fewest, fewest < 1.5 ? "" : "s");
    } else if (first) {
        const meter *meter = first->finding->meter;
        text_add(out, meter == &heap_meter || meter->is_last_resort ? "memory runs out in "
                      : meter == &fds_meter                         ? "descriptors run out in "
                                                                    : "the device is full in ");
        add_duration(out, fewest * each_takes);
        text_add(out, " at this pace");
    } else if (leading && each_takes > 0 && leading->growth[FIELD_SIZE] > 0) {
        text_add_quantity(out, leading->growth[FIELD_SIZE] * HOUR / each_takes,
                          leading->finding->meter->unit == LEAKLOOP_BYTES);
        text_add(out, " an hour at this pace");
    }
}
