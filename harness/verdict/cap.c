#include "verdict/cap.h"

#include "verdict/floors.h"

enum { WARNING_SHARE = 16 };

/* Batches of random sizes come in rising order this many times in one run of 40,000. */
enum { HIGHS_BEYOND_CHANCE = 8 };

/* The rest is for fragmentation, and for the step that passes the cap. */
enum { SHARE_OF_ROOM = 4 };

/* A device that is nearly full before the loop leaves a healthy step room to move all the same. */
static const int64_t MODEST_CAP = 1LL << 30;

static int64_t modest_cap(int64_t host_cap) {
    return host_cap < MODEST_CAP ? host_cap : MODEST_CAP;
}

int64_t cap_for_room(int64_t host_cap, int64_t room) {
    int64_t least = room ? modest_cap(host_cap) : host_cap;
    return room / SHARE_OF_ROOM > least ? room / SHARE_OF_ROOM : least;
}

bool climb_has_run_out(climb *climb, int64_t cap, int64_t level, const reading *reading) {
    bool is_far_along = level > 0 && level >= modest_cap(cap) / 2;
    climb->refusals += reading->exhausted && level > 0;
    /* A request for more than the loop has gained would have failed in any case. */
    bool is_refused = reading->exhausted || (reading->refused > 0 && reading->refused <= level);
    return (is_refused && is_far_along) || climb->refusals >= FEWEST_REPEATS;
}

void climb_restart(climb *climb, int64_t level) {
    *climb = (struct climb){.base = level, .top = level, .largest_dip = climb->largest_dip};
}

void climb_add(climb *climb, int64_t level) {
    bool is_usual_dip = climb->top - level <= climb->largest_dip && level > climb->base;
    if (climb->top - level > climb->largest_dip) {
        climb->largest_dip = climb->top - level;
    }
    if (level > climb->top) {
        int64_t step = level - climb->top;
        climb->largest_step = step > climb->largest_step ? step : climb->largest_step;
        climb->top = level;
        climb->steps++;
        climb->samples_at_top = climb->samples + 1;
    } else if (level - climb->base < (climb->top - climb->base) / 2) {
        climb->refusals = 0;
        /* Or batches on top would keep a rising floor from ever being one climb. */
        if (!is_usual_dip) {
            climb_restart(climb, level);
        }
    }
    climb->samples += climb->steps > 0;
}

static int64_t sustained(const climb *climb) {
    return climb->top - climb->base - climb->largest_step;
}

/* A full device only refuses a request, so there is time to be sure. A full host kills. */
bool climb_reaches(const climb *climb, int64_t cap, bool is_on_device) {
    int64_t rise = sustained(climb), dip = climb->largest_dip;
    if (cap <= 0 || climb->steps < FEWEST_REPEATS) {
        return false;
    }
    if (!is_on_device) {
        return rise - (dip < cap ? dip : cap) >= cap;
    }
    bool has_had_time_to_dip = climb->steps >= HIGHS_BEYOND_CHANCE || climb->samples >= WINDOWS;
    return has_had_time_to_dip && rise - dip >= cap && !is_within_noise((double)rise, (double)dip);
}

bool climb_overflows(const climb *climb, int64_t level, int64_t left) {
    return left > 0 && climb->steps >= FEWEST_REPEATS && level == climb->top &&
           sustained(climb) > climb->largest_dip && climb->samples_at_top == climb->samples &&
           (double)left <= 2 * climb_rate(climb);
}

bool climb_nears(const climb *climb, int64_t cap) {
    return cap > 0 && climb->steps > 1 && sustained(climb) >= cap / WARNING_SHARE;
}

double climb_rate(const climb *climb) {
    if (climb->samples_at_top < 2) {
        return (double)(climb->top - climb->base);
    }
    return (double)(climb->top - climb->base - climb->largest_step) /
           (double)(climb->samples_at_top - 1);
}
