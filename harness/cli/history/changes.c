#include "cli/history/changes.h"

#include "cli/history/bisect.h"
#include "cli/report/wording.h"
#include "cli/support/store.h"

#include <math.h>

enum { NONE = -1 };

/* A leak that comes and is fixed is two changes. A third so soon is no ordinary regression. */
enum { FLIP_WINDOW = 10, FLIPS_THAT_MATTER = 3 };

/* A jump is measured from the most of a week's runs, and stays in the report for as long. */
enum { JUMP_WINDOW = 7 };

/* Counted bytes repeat exactly. Resident memory varies by itself, and is the whole process's. */
static const struct {
    const char *label;
    double factor, bytes;
} jumps[FOOTPRINTS] = {
    [FOOTPRINT_STEADY] = {"Steady memory", 1.25, 4 << 10},
    [FOOTPRINT_PEAK] = {"Peak memory", 1.25, 4 << 10},
    [FOOTPRINT_RESIDENT] = {"Resident memory", 1.5, 32 << 20},
};

static bool is(const trend *trend, long run, leakloop_verdict verdict) {
    return run != NONE && is_decided(&trend->observations[run]) &&
           trend->observations[run].verdict == verdict;
}

static long decided_before(const trend *trend, long run) {
    do {
        run--;
    } while (run != NONE && !is_decided(&trend->observations[run]));
    return run;
}

/* Of its own kind, since a longer loop has another footprint. */
static long clean_before(const trend *trend, long run) {
    bool is_quick = trend->observations[run].is_quick;
    do {
        run--;
    } while (run != NONE &&
             !(is(trend, run, LEAKLOOP_CLEAN) && trend->observations[run].is_quick == is_quick));
    return run;
}

static const char *name_run(const report *report, const trend *trend, long run) {
    return word_run(&trend->lane->runs[run], report->arena);
}

static void add_bounds(report *report, entry *entry, long leaking, const result_set *to_bisect) {
    const trend *trend = entry->trend;
    long before = decided_before(trend, leaking);
    while (is(trend, before, LEAKLOOP_LEAK)) {
        leaking = before;
        before = decided_before(trend, leaking);
    }
    report_add_fact(report, entry, "Last good",
                    before == NONE ? "none on record" : name_run(report, trend, before));
    report_add_fact(report, entry, "First bad", name_run(report, trend, leaking));
    const recorded_run *runs = trend->lane->runs;
    bool has_range = to_bisect && entry->loop && before != NONE &&
                     strcmp(runs[before].commit, runs[leaking].commit) != 0;
    const char *command = has_range ? bisect_command(to_bisect, entry->loop, runs[before].commit,
                                                     runs[leaking].commit)
                                    : NULL;
    if (command) {
        report_add_fact(report, entry, BISECT_LABEL, command);
        entry->leaks_since = runs[leaking].date;
    }
}

/* A leak that was replaced or got worse has a second pair of commits to bisect. */
static void add_last_change(report *report, entry *entry, long run) {
    const trend *trend = entry->trend;
    for (long before; is(trend, before = decided_before(trend, run), LEAKLOOP_LEAK); run = before) {
        if (*trend->observations[run].worsening) {
            report_add_fact(report, entry, "What changed", trend->observations[run].worsening);
            report_add_fact(report, entry, "Last unchanged", name_run(report, trend, before));
            report_add_fact(report, entry, "Worse since", name_run(report, trend, run));
            return;
        }
    }
}

static void judge_flips(report *report, entry *entry, long run) {
    const trend *trend = entry->trend;
    int flips = 0, seen = 1;
    for (long before; seen < FLIP_WINDOW && (before = decided_before(trend, run)) != NONE; seen++) {
        flips += trend->observations[before].verdict != trend->observations[run].verdict;
        run = before;
    }
    if (flips >= FLIPS_THAT_MATTER) {
        entry->category = CATEGORY_FLIPPING;
        report_add_fact(report, entry, "Changes",
                        store_format(report->arena, "%d between clean and leak in the last %d runs",
                                     flips, seen));
    }
}

static bool is_jump(footprint kind, double from, double to) {
    return to >= from * jumps[kind].factor && to - from >= jumps[kind].bytes;
}

/* Returns NAN if there is no clean run before. */
static double usual_level(const trend *trend, footprint kind, long run) {
    double most = NAN;
    for (int seen = 0; seen < JUMP_WINDOW && (run = clean_before(trend, run)) != NONE; seen++) {
        most = fmax(most, trend->observations[run].bytes[kind]);
    }
    return most;
}

/* Returns the recent run in which the footprint jumped to where it has stayed, or NONE. */
static long find_jump(const trend *trend, footprint kind, long run) {
    double lowest_since = INFINITY;
    for (int seen = 0; seen < JUMP_WINDOW && run != NONE; seen++) {
        lowest_since = fmin(lowest_since, trend->observations[run].bytes[kind]);
        if (is_jump(kind, usual_level(trend, kind, run), lowest_since)) {
            return run;
        }
        run = clean_before(trend, run);
    }
    return NONE;
}

static void judge_footprint(report *report, entry *entry, long latest) {
    const trend *trend = entry->trend;
    arena *arena = report->arena;
    for (footprint kind = 0; kind < FOOTPRINTS; kind++) {
        long run = find_jump(trend, kind, latest);
        if (run == NONE) {
            continue;
        }
        const char *change = store_format(
            arena, "from %s to %s", word_quantity(usual_level(trend, kind, run), true, arena),
            word_quantity(trend->observations[latest].bytes[kind], true, arena));
        report_add_fact(report, entry, jumps[kind].label,
                        store_format(arena, "%s, at %s, after %s", change,
                                     name_run(report, trend, run),
                                     name_run(report, trend, clean_before(trend, run))));
        if (entry->category == CATEGORY_CLEAN) {
            entry->category = CATEGORY_JUMPED;
            entry->summary =
                store_format(arena, "%s went %s, though nothing leaks", jumps[kind].label, change);
        }
    }
}

void changes_judge(report *report, entry *entry, const result_set *latest_set) {
    const trend *trend = entry->trend;
    long latest = (long)trend->lane->run_count - 1, previous = decided_before(trend, latest);
    bool leaks = is(trend, latest, LEAKLOOP_LEAK), leaked = is(trend, previous, LEAKLOOP_LEAK);
    bool is_clean = is(trend, latest, LEAKLOOP_CLEAN);
    if (leaked && !leaks) {
        report_add_fact(report, entry, "The leak was", trend->observations[previous].summary);
    }
    if (leaks || leaked) {
        add_bounds(report, entry, leaks ? latest : previous, leaks ? latest_set : NULL);
    }
    if (leaks) {
        add_last_change(report, entry, latest);
    }
    if (entry->category == CATEGORY_LEAK) {
        bool is_worse = leaks && *trend->observations[latest].worsening;
        entry->category = !leaked ? CATEGORY_NEW : is_worse ? CATEGORY_WORSE : CATEGORY_OPEN;
    } else if (is_clean && leaked) {
        entry->category = CATEGORY_FIXED;
        report_add_fact(report, entry, "Fixed in", name_run(report, trend, latest));
    }
    if (is_clean || (leaks && entry->category != CATEGORY_EXPECTED)) {
        judge_flips(report, entry, latest);
    }
    if (is_clean) {
        judge_footprint(report, entry, latest);
    }
}
