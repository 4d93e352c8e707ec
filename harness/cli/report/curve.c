#include "cli/report/curve.h"

#include "verdict/shape.h"

#include <math.h>

/* A sawtooth within the horizon has a trough in every wide window. The first holds the start-up. */
enum { POINTS = SERIES_BUCKETS, NARROW_WINDOW = POINTS / WINDOWS, WIDE_WINDOW = 2 * NARROW_WINDOW };
enum { SETTLED = WIDE_WINDOW - 1, MIDDLE = POINTS / 2 - 1, LAST = POINTS - 1 };

/* A series holds whole numbers, so a residue counts in a unit that makes the largest this long. */
enum { LEVEL_BITS = 60 };

/* A container that grows by half at a time adds 0.5 of its size whenever the loop doubles in
 * length. A cache that is filling adds less. */
static const double MIN_LATE_SHARE = 0.45;

/* An earlier rise that is less than this share of the last is rounding. */
static const double MIN_STEP_SHARE = 0.02;

/* The samples at even distances, less the growth that the finding accounts for. */
typedef struct residue {
    series levels;
    double unit, spacing;
    bool dips;
} residue;

static double explained_rate(const leak_finding *finding) {
    double sum = 0;
    for (size_t i = 0; finding && i < finding->site_count; i++) {
        sum += finding->sites[i].rate.size;
    }
    return finding && finding->site_count == 0 ? finding->rate.size : sum;
}

static residue residue_of(const meter_record *record, double rate) {
    const meter_sample *first = record->samples, *last = first + record->sample_count - 1;
    residue residue = {.spacing = (last->iteration - first->iteration) / LAST};
    double levels[POINTS], largest = 1;
    const meter_sample *from = first;
    for (int i = 0; i < POINTS; i++) {
        double iteration = first->iteration + i * residue.spacing;
        while (from + 1 < last && from[1].iteration <= iteration) {
            from++;
        }
        double width = fmax(from[1].iteration - from->iteration, 1);
        double slope = (from[1].value - from->value) / width;
        levels[i] = from->value + slope * (iteration - from->iteration) - rate * iteration;
        largest = fmax(largest, fabs(levels[i]));
        residue.dips |= slope < 0 && i > SETTLED;
    }
    residue.unit = ldexp(1, ilogb(largest) - LEVEL_BITS);
    series_init(&residue.levels, 1);
    for (int i = 0; i < POINTS; i++) {
        series_add(&residue.levels, (amount){.size = llround(levels[i] / residue.unit)});
    }
    return residue;
}

static double lowest(const residue *residue, int from, int to) {
    return residue->unit *
           floor_of((slice){&residue->levels, FIELD_SIZE, (size_t)from, (size_t)to});
}

/* The level that is never undercut again, which ignores a sawtooth. */
static double lasting_level(const residue *residue, int point) {
    return lowest(residue, point, POINTS);
}

/* From how much the windows differ in what they add. */
static double noise_of(const residue *residue) {
    int width = residue->dips ? WIDE_WINDOW : NARROW_WINDOW, count = 0;
    int trough = residue->dips ? width : 1;
    double sum = 0, squares = 0;
    for (int at = SETTLED; at + width + trough <= POINTS; at += width, count++) {
        double rise =
            lowest(residue, at + width, at + width + trough) - lowest(residue, at, at + trough);
        sum += rise;
        squares += rise * rise;
    }
    double variance = fmax(squares - sum * sum / count, 0) / (count - 1);
    return sqrt(variance / count) / (width * residue->spacing);
}

/* Growth that comes once or twice is not a leak. */
static bool grew_repeatedly(const residue *residue, double late_rise) {
    enum { DOUBLINGS = 3, NEEDED = 2 };
    int rises = 0, to = MIDDLE;
    for (int i = 0; i < DOUBLINGS; i++, to /= 2) {
        rises += lasting_level(residue, to) - lasting_level(residue, to / 2) >
                 MIN_STEP_SHARE * late_rise;
    }
    double earlier_rise = lasting_level(residue, MIDDLE) - lasting_level(residue, to);
    return rises >= NEEDED && late_rise >= fmax(MIN_LATE_SHARE * earlier_rise, 1);
}

curve curve_of(const loop_result *loop, meter_id meter) {
    const meter_record *record = record_of(loop, meter);
    if (!record || !record->is_judged || record->sample_count < 2 ||
        record->samples[record->sample_count - 1].iteration < record->samples[0].iteration + 1) {
        return (curve){0};
    }
    double explained = explained_rate(finding_on(loop, meter));
    residue residue = residue_of(record, explained);
    /* The last tooth has had no chance to fall yet. */
    int end = residue.dips ? POINTS - WIDE_WINDOW : LAST;
    double top = lasting_level(&residue, end), late_rise = top - lasting_level(&residue, MIDDLE);
    double start = lowest(&residue, SETTLED, SETTLED + POINTS - end);
    return (curve){
        .exists = true,
        .rate = explained + (top - start) / ((end - SETTLED) * residue.spacing),
        .noise = noise_of(&residue),
        .explained = explained,
        .unexplained =
            (top - lasting_level(&residue, SETTLED)) / ((end - SETTLED) * residue.spacing),
        .late_rate = late_rise / ((end - MIDDLE) * residue.spacing),
        .keeps_growing = grew_repeatedly(&residue, late_rise),
    };
}
