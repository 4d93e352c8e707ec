#include "session/timeline.h"

#include <inttypes.h>

void timeline_begin_epoch(timeline *timeline, uint64_t first_step) {
    uint64_t earlier = timeline->epochs++;
    if (earlier >> timeline->halvings == MOST_EPOCH_MARKS) {
        for (size_t i = 0; i < MOST_EPOCH_MARKS / 2; i++) {
            timeline->first_steps[i] = timeline->first_steps[2 * i];
        }
        timeline->halvings++;
    }
    if (earlier % (UINT64_C(1) << timeline->halvings) == 0) {
        timeline->first_steps[earlier >> timeline->halvings] = first_step;
    }
}

void timeline_add_json(text *json, const timeline *timeline) {
    text_add(json, "{\"step\": ");
    text_add_json(json, timeline->step);
    text_format(json, ", \"convicted_at\": %" PRIu64 ", ", timeline->flagged_at);
    if (timeline->ended_after > 0) {
        text_format(json, "\"ended_after\": %.6f, ", timeline->ended_after);
    }
    if (timeline->worker_of) {
        text_format(json, "\"worker_of\": %d, ", timeline->worker_of);
    }
    text_format(json, "\"epoch_count\": %" PRIu64 ", \"epochs\": [", timeline->epochs);
    for (uint64_t i = 0; i << timeline->halvings < timeline->epochs; i++) {
        text_format(json, "%s[%" PRIu64 ",%" PRIu64 "]", i ? ", " : "",
                    (i << timeline->halvings) + 1, timeline->first_steps[i]);
    }
    text_add(json, "],\n  \"clock\": [");
    const series *clock = &timeline->microseconds;
    for (size_t i = 0; i < clock->length; i++) {
        text_format(json, "%s[%" PRIu64 ",%" PRId64 "]", i ? ", " : "", i * clock->width + 1,
                    clock->buckets[i][FIELD_SIZE]);
    }
    text_add(json, "]}");
}
