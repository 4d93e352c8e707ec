#include "cli/results/worker_lines.h"

#include "cli/support/store.h"

#include <math.h>

enum { MOST_POINTS = 512 };

const char *worker_number(const loop_result *worker) {
    for (size_t i = 0; i < worker->label_count; i++) {
        if (!strcmp(worker->labels[i].key, "worker")) {
            return worker->labels[i].value;
        }
    }
    return "";
}

bool worker_loads_data(const loop_result *worker) {
    return strcmp(worker->watch->step, PARENTS_STEP) != 0;
}

enum { ITERATION, MICROSECONDS };

/* Reads a result's clock either way, between its points. */
static double by_clock(const loop_result *result, int given, double value) {
    const watch_record *watch = result->watch;
    double before[2] = {0, 0};
    for (size_t i = 0; i <= watch->clock_count; i++) {
        meter_sample end = {result->iterations + result->warmup, 1e6 * result->seconds};
        meter_sample point = i < watch->clock_count ? watch->clock[i] : end;
        double after[2] = {point.iteration, point.value};
        if (value < after[given] && after[given] > before[given]) {
            double part = fmax(0, value - before[given]) / (after[given] - before[given]);
            return before[!given] + part * (after[!given] - before[!given]);
        }
        memcpy(before, after, sizeof before);
    }
    return before[!given];
}

static double parents_step(const loop_result *parent, const loop_result *worker, double seconds) {
    return by_clock(parent, MICROSECONDS, worker->started_us - parent->started_us + 1e6 * seconds);
}

static double step_at_end(const loop_result *parent, const loop_result *worker) {
    double end = fmax(worker->watch->ended_after, worker->watch->killed_after);
    return parents_step(parent, worker, end > 0 ? end : INFINITY);
}

double worker_steps(const loop_result *parent, const loop_result *worker) {
    /* One that a signal has stopped has not stored its last batches. */
    double until = worker->watch->ended_after > 0 ? INFINITY : worker->seconds;
    return parents_step(parent, worker, until) - parents_step(parent, worker, 0);
}

/* A loader may run out a batch before the steps do, and the clock is only so exact. */
bool worker_has_lived_to_the_end(const loop_result *parent, const loop_result *worker) {
    return step_at_end(parent, worker) >= by_clock(parent, MICROSECONDS, INFINITY) * 63 / 64 - 2;
}

worker_record *worker_line_add(loop_result *parent, const loop_result *worker, arena *arena) {
    watch_record *watch = parent->watch;
    size_t at = 0;
    while (at < watch->worker_count &&
           (strcmp(watch->workers[at].number, worker_number(worker)) != 0 ||
            watch->workers[at].last_step > parents_step(parent, worker, 0) + 1)) {
        at++;
    }
    if (at == watch->worker_count) {
        STORE_ADD(arena, watch->workers, watch->worker_count,
                  (worker_record){.number = worker_number(worker)});
    }
    worker_record *line = &watch->workers[at];
    line->last_step = trunc(step_at_end(parent, worker));
    line->processes++;
    const meter_record *heap = meter_record_of(worker, (meter_id){"heap", true});
    for (size_t i = 0; heap && i < heap->sample_count; i++) {
        double seconds = by_clock(worker, ITERATION, heap->samples[i].iteration) / 1e6;
        STORE_ADD(arena, line->samples, line->sample_count,
                  (meter_sample){parents_step(parent, worker, seconds), heap->samples[i].value});
    }
    return line;
}

void worker_lines_thin_out(watch_record *watch) {
    for (size_t k = 0; k < watch->worker_count; k++) {
        worker_record *line = &watch->workers[k];
        size_t count = line->sample_count, stride = count / MOST_POINTS + 1;
        line->sample_count = 0;
        for (size_t i = count ? (count - 1) % stride : 0; i < count; i += stride) {
            line->samples[line->sample_count++] = line->samples[i];
        }
    }
}
