#include "verdict/series.h"

void series_init(series *series, uint64_t width) { *series = (struct series){.width = width}; }

void series_init_beside(series *late, const series *peer) {
    *late = (series){.width = peer->width,
                     .room = peer->room,
                     .samples = peer->samples,
                     .first = peer->samples,
                     .length = peer->length};
}

static int64_t lower(int64_t a, int64_t b) { return a < b ? a : b; }

static void merge_pairs(series *series) {
    series->length /= 2;
    series->width *= 2;
    for (size_t i = 0; i < series->length; i++) {
        for (field f = 0; f < FIELDS; f++) {
            series->buckets[i][f] = lower(series->buckets[2 * i][f], series->buckets[2 * i + 1][f]);
        }
    }
}

void series_add(series *series, amount sample) {
    if (series->room == 0) {
        if (series->length == SERIES_BUCKETS) {
            merge_pairs(series);
        }
        series->room = series->width;
        series->buckets[series->length][FIELD_SIZE] = INT64_MAX;
        series->buckets[series->length++][FIELD_COUNT] = INT64_MAX;
    }
    int64_t *last = series->buckets[series->length - 1];
    last[FIELD_SIZE] = lower(last[FIELD_SIZE], sample.size);
    last[FIELD_COUNT] = lower(last[FIELD_COUNT], sample.count);
    series->streak = sample.size > series->largest ? series->streak + 1 : 0;
    series->largest_before_streak =
        series->streak > 1 ? series->largest_before_streak : series->largest;
    series->largest = sample.size > series->largest ? sample.size : series->largest;
    series->gains += sample.count > series->most_blocks;
    series->most_blocks = sample.count > series->most_blocks ? sample.count : series->most_blocks;
    series->room--;
    series->samples++;
}
