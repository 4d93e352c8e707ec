/* The level of each device, and of the host, kept apart so that a fall in one cannot hide growth in
 * another. Not thread-safe. Starts as {0}. */
#ifndef LEAKLOOP_METERS_CUDA_PLACES_H
#define LEAKLOOP_METERS_CUDA_PLACES_H

#include "meters/meter.h"

/* Place 0 is the host, and place 1 is device 0. */
enum { HOST_PLACE = 0, MAX_PLACES = 129, SITES_PER_PLACE = 2 };

static inline unsigned place_of_device(unsigned device) {
    return device + 1 < MAX_PLACES ? device + 1 : MAX_PLACES - 1;
}

typedef struct places {
    struct {
        amount held, released;
        int64_t highest;
        int64_t reserved;    /* what pools say that they have taken since the meter joined */
        int64_t marked;      /* the blocks that are taken to be those, and are not in `held` */
        int64_t unmarked;    /* the difference, at the last reading */
        int64_t of_libtorch; /* its pools' segments from the loop, which are in none of the above */
    } of[MAX_PLACES];
    size_t count;
    int64_t highest_total;
    amount sites[SITES_PER_PLACE * MAX_PLACES]; /* as of the last reading */
} places;

/* `change` is negative for a release. */
void places_count(places *places, unsigned place, amount change);

/* For a block that was there before the meter was. */
void places_release_earlier(places *places, unsigned place, int64_t size);

/* A pool's reserve is judged by the pool's own gauge, so it is left out of the level. `gains` gets
 * the bytes of the blocks that the pools have taken since the last call, and still have. */
void places_set_reserved(places *places, const int64_t reserved[MAX_PLACES],
                         int64_t gains[MAX_PLACES]);
void places_count_reserve(places *places, unsigned place, int64_t change);

/* Sets `held` and `released`, and brings `sites` up to date. */
void places_read(places *places, reading *reading);

#endif
