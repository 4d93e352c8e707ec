/* The ruling on one meter of a watched program, after however many steps. Unlike a loop's it may
 * change again, either way. See docs/contributing/verdict.md. */
#ifndef LEAKLOOP_VERDICT_VIGIL_H
#define LEAKLOOP_VERDICT_VIGIL_H

#include "verdict/decision.h"

/* In samples. Before the second nothing is clean, since it may yet turn out to be lost. */
enum { FIRST_VIGIL = 8, FIRST_INSPECTION = 16 };

/* The next number of steps at which to look. */
uint64_t vigil_next_look(uint64_t samples);

/* Whether the heap has risen so far since the last look that the next should not wait. */
static inline bool vigil_is_surge(int64_t top_then, int64_t top) {
    return top - top_then >= SURGE + top_then / 4;
}

/* The standing is ALLOWED for growth that is too slow to be a leak. `is_convicted` keeps a pace
 * that wavers about the limit from changing the verdict at every look. */
void hear_watched(hearing *hearing, const dossier *dossier, const plan *plan, bool is_convicted);

static inline bool trail_gains_blocks(const trail *trail) {
    return !trail->is_left_out && trail_drift(trail).growth[FIELD_COUNT] > 0;
}

/* Whether a stack gains blocks that no inspection has seen the like of. */
bool vigil_has_news(const dossier *dossier);

/* Whether one has begun to do so steadily, which should not wait: the run may soon end. */
bool vigil_has_newcomer(const dossier *dossier);

/* For a run that is not convicted, by the worst of its meters. */
decision decide_on_watch(standing worst, uint64_t samples);

/* A cap convicts at once. Once the counts have had time to speak for themselves, this lifts it. */
void vigil_reconsider_cap(dossier *dossier);

#endif
