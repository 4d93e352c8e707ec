#include "meters/cuda/places.h"

static void include(places *places, unsigned place) {
    places->count = place < places->count ? places->count : place + 1;
}

void places_count(places *places, unsigned place, amount change) {
    include(places, place);
    places->of[place].held = amount_plus(places->of[place].held, change);
}

void places_release_earlier(places *places, unsigned place, int64_t size) {
    include(places, place);
    places->of[place].released = amount_plus(places->of[place].released, (amount){size, 1});
}

void places_set_reserved(places *places, const int64_t reserved[MAX_PLACES],
                         int64_t gains[MAX_PLACES]) {
    for (size_t i = 0; i < MAX_PLACES; i++) {
        places->of[i].reserved = reserved[i];
        gains[i] = reserved[i] - places->of[i].marked - places->of[i].unmarked;
    }
}

void places_count_reserve(places *places, unsigned place, int64_t change) {
    include(places, place);
    places->of[place].marked += change;
}

/* What is left is in blocks that were not marked, or is what pools gave back of their earlier ones.
 */
static void leave_out_reserve(int64_t unmarked, amount *held, amount *released) {
    int64_t given_back = unmarked < 0 ? -unmarked : 0;
    given_back = given_back < released->size ? given_back : released->size;
    released->size -= given_back;
    released->count = released->size > 0 ? released->count : 0;
    held->size -= unmarked + given_back;
}

static int64_t fall_from(int64_t *highest, int64_t level) {
    *highest = level > *highest ? level : *highest;
    return *highest - level;
}

void places_read(places *places, reading *reading) {
    amount all_held = {0, 0}, all_released = {0, 0};
    int64_t falls = 0;
    for (size_t i = 0; i < places->count; i++) {
        amount held = places->of[i].held, released = places->of[i].released;
        places->of[i].unmarked = places->of[i].reserved - places->of[i].marked;
        leave_out_reserve(places->of[i].unmarked, &held, &released);
        amount *sites = &places->sites[SITES_PER_PLACE * i];
        /* This one shows growth while a store from before the loop is being used up. */
        sites[0] = held;
        /* A site with no block count is judged by itself, whatever the total does. */
        sites[1] = (amount){held.size - released.size, 0};
        /* A block can only take over from one in the same place. */
        released.count = released.count < held.count ? released.count : held.count;
        all_held = amount_plus(all_held, held);
        all_released = amount_plus(all_released, released);
        falls += fall_from(&places->of[i].highest, held.size);
    }
    /* A fall that growth elsewhere makes up for goes on both sides: the net level stays true, and
     * the loop does not end early as flat. */
    amount made_up = {falls - fall_from(&places->highest_total, all_held.size), 0};
    reading->held = amount_plus(all_held, made_up);
    reading->released = amount_plus(all_released, made_up);
}
