/* The state of libc's shared generators: that of rand() and random(), and that of drand48(). */
#ifndef LEAKLOOP_DRIVERS_SUITES_RANDOMNESS_H
#define LEAKLOOP_DRIVERS_SUITES_RANDOMNESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct randomness {
    char *table_at; /* libc's own, or the one that the program gave to initstate() */
    int32_t table[64];
    unsigned short congruence[7]; /* as lcong48() takes it */
} randomness;

/* It leaves the generators as they are. */
void randomness_save(randomness *saved);
void randomness_restore(const randomness *saved);

bool randomness_differs(const randomness *a, const randomness *b);

#endif
