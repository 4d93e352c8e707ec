/* The verdict on one meter's samples, and when to ask for it. Pure functions; see docs/verdict.md.
 */
#ifndef LEAKLOOP_VERDICT_RULE_H
#define LEAKLOOP_VERDICT_RULE_H

#include "verdict/shape.h"

/* Every length below is for this horizon, and stretches with a wider one. */
enum { BASE_HORIZON = 100, FIRST_LOOK = 128, CONVICTING_LOOK = 1024, LAST_LOOK = 4096 };

/* The age, in iterations, from which a block is past any sawtooth or batch. */
enum { OLD_AGE = 256 };

typedef struct plan {
    uint64_t stretch;      /* the horizon, in units of BASE_HORIZON */
    uint64_t fixed_length; /* 0 for an adaptive loop */
} plan;

uint64_t plan_length(const plan *plan);

/* The first number of samples above `samples` at which to judge. */
uint64_t plan_next_look(const plan *plan, uint64_t samples);

/* The rarest recurrence that a clean verdict after `samples` rules out. */
uint64_t plan_horizon(const plan *plan, uint64_t samples);

/* Whether a loop with this horizon ran for long enough to convict a leak by its shape. */
bool plan_could_convict(double samples, double horizon);

/* One allocation site or call stack. */
typedef struct part {
    series live;
    bool lacks_start; /* a stack, which knows nothing from before stacks were taken */
    bool is_twin;     /* the regrown blocks of a stack, which speak only for one growing buffer */
    struct part *next;
} part;

typedef struct evidence {
    series net;      /* acquired in the loop and still held, less `released` */
    series released; /* held before the loop began, and released since */
    series old;      /* `net` without the young blocks; has no samples if the meter cannot tell */
    part *parts;
} evidence;

typedef enum ruling {
    RULING_FLAT,      /* clean: nothing at all is retained */
    RULING_BOUNDED,   /* clean: the level moves, but not upward */
    RULING_UNDECIDED, /* needs more samples; inconclusive at the last look */
    RULING_STAIR,     /* a leak */
    RULING_STEADY,    /* a leak */
} ruling;

ruling rule_on(const evidence *evidence, const plan *plan);

typedef enum suspicion {
    SUSPICION_NONE,
    SUSPICION_NOISE,  /* the level moves, so a leak could be hiding: worth stacks that are cheap */
    SUSPICION_GROWTH, /* worth stacks at any cost */
} suspicion;

suspicion rule_suspects(const evidence *evidence, const plan *plan);

/* The growth per iteration of the total that shows it most clearly. `exact` says that this total is
 * steady, so the figure can be trusted. */
double rule_total_growth(const evidence *evidence, const plan *plan, field field, bool *exact);

enum { MAX_REFILLERS = 10 };

/* Which of up to MAX_REFILLERS growing parts only refill a store from before the loop, a bit for
 * each. */
unsigned rule_refillers(const evidence *evidence, const series *const *parts, size_t count);

/* Whether a part has a share in a leak, and if so how large. `proven` asks for as much as a
 * conviction would. */
bool rule_blames(const part *part, const plan *plan, bool proven, double growth[FIELDS]);

#endif
