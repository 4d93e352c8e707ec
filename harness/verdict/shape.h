/* What one field of one series looks like. docs/contributing/verdict.md uses the same words. */
#ifndef LEAKLOOP_VERDICT_SHAPE_H
#define LEAKLOOP_VERDICT_SHAPE_H

#include "verdict/floors.h"

typedef struct shape {
    bool quiet;        /* the tail's floors are equal */
    bool within_noise; /* they rise by no more than their dips explain */
    bool rises_only;   /* they rise in the tail, and never dip there */
    bool steady;       /* the floors rise throughout, and keep their pace */
    bool steady_late;  /* they do so in the last half, at least */
    bool sure;         /* steady at nearly full pace, over enough steps to be sure of it */
    bool always_rises; /* every bucket is higher than the last */
    bool never_rests;  /* so is every sample */
    bool doubles;      /* the level multiplies as the run does */
    bool geometric;    /* its last steps, and the waits for them, grow by one factor */
    bool has_slowed;   /* the last half is clearly slower than the first */
    bool slows;        /* so is each quarter than the one before, from the second on */
    bool pauses;       /* its late steps are rare, and follow no clock */
    bool adds_little;  /* in the last half, beside all the growth before it */
} shape;

/* The tail spans at least `horizon` samples, so that a leak which recurs that often shows in it. */
shape shape_of(const series *series, field field, uint64_t horizon);

#endif
