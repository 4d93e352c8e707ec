#include "verdict/cap.h"

/* Start-up often grows in each of the first two iterations. */
enum { SUSTAINED_STEPS = 3 };

enum { WARNING_SHARE = 16 };

/* The rest is for fragmentation, and for the step that passes the cap. */
enum { SHARE_OF_ROOM = 4 };

int64_t cap_for_room(int64_t host_cap, int64_t room) {
    return room / SHARE_OF_ROOM > host_cap ? room / SHARE_OF_ROOM : host_cap;
}

void climb_add(climb *climb, int64_t level) {
    if (level > climb->top) {
        int64_t step = level - climb->top;
        climb->largest_step = step > climb->largest_step ? step : climb->largest_step;
        climb->top = level;
        climb->steps++;
        climb->samples_at_top = climb->samples + 1;
    } else if (level - climb->base < (climb->top - climb->base) / 2) {
        *climb = (struct climb){.base = level, .top = level};
    }
    climb->samples += climb->steps > 0;
}

bool climb_reaches(const climb *climb, int64_t cap) {
    return cap > 0 && climb->steps >= SUSTAINED_STEPS &&
           climb->top - climb->base - climb->largest_step >= cap;
}

bool climb_nears(const climb *climb, int64_t cap) {
    int64_t sustained = climb->top - climb->base - climb->largest_step;
    return cap > 0 && climb->steps > 1 && sustained >= cap / WARNING_SHARE;
}

double climb_rate(const climb *climb) {
    if (climb->samples_at_top < 2) {
        return (double)(climb->top - climb->base);
    }
    return (double)(climb->top - climb->base - climb->largest_step) /
           (double)(climb->samples_at_top - 1);
}
