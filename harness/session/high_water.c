#include "session/high_water.h"

#include "base/fork.h"
#include "base/limits.h"
#include "session/describe.h"

#include <stdio.h>

/* A peak has to pass the last by such a part of it to be another. */
enum { MARGIN = 16, MOST_POOLS = 16, LINES_SHOWN = 3 };

static struct high_water {
    phase phase;
    memory_moment peak;
    uint64_t resident; /* at that peak */
    int64_t level;     /* the profile's highest */
    struct pool_peak {
        char name[32];
        int64_t bytes, when_noted;
        phase phase;
    } pools[MOST_POOLS];
} water;

static _Atomic int64_t next_level;
static _Atomic bool is_busy;

static void start_afresh(void) {
    water = (struct high_water){0};
    next_level = 0;
    is_busy = false;
}
IN_FORKED_CHILD(start_afresh);

void phase_set(phase phase) {
    if (phase.step < water.phase.step) {
        water.peak.phase.step = 0;
        for (size_t i = 0; i < MOST_POOLS; i++) {
            water.pools[i].phase.step = 0;
        }
    }
    /* The first of them could not be told from a step's. */
    water.peak.phase.is_in_passes |= phase.is_in_passes && water.peak.phase.step == phase.step;
    water.phase = phase;
}

phase phase_now(void) { return water.phase; }

static uint64_t highest_resident(void) {
    return 1024 * SUM_IN_FILE("/proc/self/status", "\nVmHWM:");
}

static bool is_near_highest(uint64_t resident) {
    return resident + resident / MARGIN >= highest_resident();
}

bool high_water_note(size_t request) {
    if (profile_level() < LOAD(next_level) || atomic_exchange(&is_busy, true)) {
        return false;
    }
    memory_moment now = {.phase = water.phase};
    profile_list(now.lines);
    int64_t level = profile_level();
    bool is_high = level >= next_level;
    if (is_high) {
        uint64_t resident = memory_resident() + request;
        if (level > water.level + water.level / MARGIN && is_near_highest(resident)) {
            water.peak = now;
            water.resident = resident;
            water.level = level;
        }
        next_level = level + level / MARGIN + SMALLEST_NAMED_PEAK;
    }
    is_busy = false;
    return is_high;
}

void high_water_note_within(uint64_t bytes) {
    next_level = (int64_t)smaller((uint64_t)next_level, (uint64_t)profile_level() + bytes);
}

void high_water_note_resident(void) {
    uint64_t resident = memory_resident();
    if (resident > water.resident + water.resident / MARGIN && is_near_highest(resident) &&
        !atomic_exchange(&is_busy, true)) {
        water.peak.phase = water.phase;
        profile_list(water.peak.lines);
        water.resident = resident;
        is_busy = false;
    }
}

void high_water_note_pool(const char *name, int64_t peak) {
    struct pool_peak *pool = water.pools;
    while (pool < water.pools + MOST_POOLS - 1 && *pool->name && strcmp(pool->name, name) != 0) {
        pool++;
    }
    snprintf(pool->name, sizeof pool->name, "%s", name);
    pool->bytes = peak;
    if (peak > pool->when_noted + pool->when_noted / MARGIN) {
        pool->when_noted = peak;
        pool->phase = water.phase;
    }
}

static bool is_at(const memory_share *share, const stack_frame *line) {
    return share->at->line == line->line && !strcmp(share->at->file, line->file) &&
           (*line->file || !strcmp(share->at->offset, line->offset));
}

static void add_line(memory_use *told, line_share share, bool may_name, arena *arena) {
    frame origin = share.line->python_depth ? **share.line->python_frames
                                            : origin_of_stack(share.line, may_name, arena);
    bool is_of_importing = origin.file && !strncmp(origin.file, "<frozen ", strlen("<frozen "));
    stack_frame *at = origin.module && !is_of_importing ? arena_take(arena, sizeof *at) : NULL;
    if (!at) {
        return;
    }
    *at = describe_line(&origin, arena);
    size_t place = 0;
    while (place < told->share_count && !is_at(&told->shares[place], at)) {
        place++;
    }
    if (place < told->share_count) {
        told->shares[place].bytes += (double)share.size;
    } else if (place < LINES_SHOWN && share.size >= SMALLEST_NAMED_PEAK) {
        ARENA_ADD(arena, told->shares, told->share_count,
                  (memory_share){(double)share.size, "", at});
    }
}

memory_use describe_moment(const memory_moment *moment, bool may_name, arena *arena) {
    memory_use told = {"",
                       moment->phase.step == 0      ? PHASE_START_UP
                       : moment->phase.is_in_passes ? PHASE_PASSES
                                                    : PHASE_STEPS,
                       .step = (double)moment->phase.step};
    for (size_t i = 0; i < LINES_LISTED && moment->lines[i].line; i++) {
        add_line(&told, moment->lines[i], may_name, arena);
    }
    return told;
}

static void add_peak(watch_record *told, memory_use peak, const outcome *outcome, arena *arena) {
    if (!strcmp(peak.phase, PHASE_STEPS) && told->ended_after > 0 && !told->shortage &&
        peak.step == (double)outcome->session.iterations) {
        peak.phase = PHASE_END;
    }
    ARENA_ADD(arena, told->peaks, told->peak_count, peak);
}

void describe_peaks(watch_record *told, const outcome *outcome, arena *arena) {
    memory_use peak = describe_moment(&water.peak, outcome->session.has_stopped, arena);
    peak.bytes = (double)highest_resident();
    /* Every program has some for its imports. */
    while (peak.share_count > 0 && peak.shares[peak.share_count - 1].bytes < peak.bytes / MARGIN) {
        peak.share_count--;
    }
    if (peak.bytes > 0) {
        add_peak(told, peak, outcome, arena);
    }
    for (const struct pool_peak *each = water.pools; each < water.pools + MOST_POOLS; each++) {
        if (each->bytes > 0) {
            peak = describe_moment(&(memory_moment){.phase = each->phase}, false, arena);
            peak.pool = each->name;
            peak.bytes = (double)each->bytes;
            add_peak(told, peak, outcome, arena);
        }
    }
}
