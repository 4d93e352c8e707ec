#include "cli/run/workers.h"

#include "cli/run/merging.h"
#include "cli/support/store.h"

#include <math.h>

enum { MOST_POINTS = 512 };

static json_t *watch_of(const json_t *result) { return json_object_get(result, "watch"); }

static const char *number_of(const json_t *worker) {
    return string_at(json_object_get(worker, "labels"), "worker");
}

static bool says(const json_t *result, const char *key, const char *word) {
    return !strcmp(string_at(result, key), word);
}

enum { ITERATION, MICROSECONDS };

/* Reads a result's clock either way, between its points. */
static double by_clock(const json_t *result, int given, double value) {
    const json_t *clock = json_object_get(watch_of(result), "clock");
    double before[2] = {0, 0};
    for (size_t i = 0; i <= json_array_size(clock); i++) {
        const json_t *point = json_array_get(clock, i);
        double after[2] = {number_at(result, "iterations") + number_at(result, "warmup"),
                           1e6 * number_at(result, "seconds")};
        for (size_t k = 0; point && k < 2; k++) {
            after[k] = json_number_value(json_array_get(point, k));
        }
        if (value < after[given] && after[given] > before[given]) {
            double part = fmax(0, value - before[given]) / (after[given] - before[given]);
            return before[!given] + part * (after[!given] - before[!given]);
        }
        memcpy(before, after, sizeof before);
    }
    return before[!given];
}

static double parents_step(const json_t *parent, const json_t *worker, double microseconds) {
    double delay = number_at(worker, "started_us") - number_at(parent, "started_us");
    return by_clock(parent, MICROSECONDS, delay + microseconds);
}

static double last_step(const json_t *parent) { return by_clock(parent, MICROSECONDS, INFINITY); }

/* A loader may run out a batch before the steps do, and the clock is only so exact. */
static bool has_lived_to_the_end(const json_t *parent, const json_t *worker) {
    const json_t *end = json_object_get(watch_of(worker), "ended_after");
    return !end || parents_step(parent, worker, 1e6 * json_number_value(end)) >=
                       last_step(parent) * 63 / 64 - 2;
}

static const json_t *heap_samples(const json_t *result) {
    const json_t *first = json_array_get(json_object_get(result, "meters"), 0);
    return says(first, "meter", "heap") ? json_object_get(first, "samples") : NULL;
}

/* A worker goes on the line of the one that it has replaced. */
static json_t *line_for(json_t *lines, const json_t *worker, double first_step) {
    size_t i;
    json_t *each;
    json_array_foreach(lines, i, each) {
        if (says(each, "worker", number_of(worker)) &&
            number_at(each, "last_step") <= first_step + 1) {
            return each;
        }
    }
    each = store_require(json_pack("{ss si sb s[]}", "worker", number_of(worker), "processes", 0,
                                   "grows", false, "samples"));
    json_array_append_new(lines, each);
    return each;
}

static json_t *draw(json_t *lines, const json_t *parent, const json_t *worker) {
    json_t *line = line_for(lines, worker, parents_step(parent, worker, 0)), *each;
    const json_t *end = json_object_get(watch_of(worker), "ended_after");
    double until = parents_step(parent, worker, end ? 1e6 * json_number_value(end) : INFINITY);
    json_object_set_new(line, "last_step", json_integer((json_int_t)until));
    json_object_set_new(line, "processes",
                        json_integer((json_int_t)number_at(line, "processes") + 1));
    size_t i;
    json_array_foreach(heap_samples(worker), i, each) {
        double time = by_clock(worker, ITERATION, json_number_value(json_array_get(each, 0)));
        json_array_append_new(json_object_get(line, "samples"),
                              json_pack("[IO]", (json_int_t)parents_step(parent, worker, time),
                                        json_array_get(each, 1)));
    }
    return line;
}

static void thin_out(json_t *line) {
    json_t *all = json_object_get(line, "samples"), *few = store_require(json_array());
    size_t count = json_array_size(all), stride = count / MOST_POINTS + 1;
    for (size_t i = count ? (count - 1) % stride : 0; i < count; i += stride) {
        json_array_append(few, json_array_get(all, i));
    }
    json_object_set_new(line, "samples", few);
}

static const char *details_of(const json_t *result) {
    return strchrnul(string_at(result, "message"), '\n');
}

/* The title ends where the verdict begins. */
static void take_verdict(json_t *parent, const json_t *worker, arena *arena) {
    const char *message = string_at(parent, "message"), *end = details_of(parent);
    while (end > message && strncmp(end, ": ", 2) != 0) {
        end--;
    }
    message = store_format(arena, "%.*s: %s after %.0f iterations", (int)(end - message), message,
                           string_at(worker, "verdict"), number_at(parent, "iterations"));
    json_object_update_new(parent, json_pack("{ss ss ss s[] s[] s[]}", "verdict",
                                             string_at(worker, "verdict"), "reason",
                                             string_at(worker, "reason"), "message", message,
                                             "causes", "findings", "suspects"));
}

static void add_details(json_t *parent, const char *details, arena *arena) {
    json_object_set_new(
        parent, "message",
        json_string(store_format(arena, "%s%s", string_at(parent, "message"), details)));
}

/* How much a result has to say. One that was cut off by a kill says less than a leak. */
static int gravity_of(const json_t *result) {
    return says(result, "verdict", "error")      ? (says(result, "reason", "unfinished") ? 3 : 5)
           : says(result, "verdict", "leak")     ? 4
           : says(result, "reason", "unsettled") ? 2
                                                 : says(result, "verdict", "inconclusive");
}

static bool speaks_against(const json_t *worker) {
    return gravity_of(worker) >= 2 && !says(worker, "reason", "unfinished");
}

static bool has_workers_cause(const json_t *result) {
    const json_t *causes = json_object_get(result, "causes");
    return json_object_get(json_array_get(causes, json_array_size(causes) - 1), "process");
}

static void accuse(json_t *parent, json_t *worker, arena *arena) {
    if (gravity_of(worker) > gravity_of(parent)) {
        take_verdict(parent, worker, arena);
    } else if (gravity_of(worker) < gravity_of(parent) || says(worker, "verdict", "error")) {
        return;
    }
    if (!has_workers_cause(parent)) {
        add_details(parent,
                    store_format(arena,
                                 "\n  In DataLoader worker %s, where an iteration is a batch:%s",
                                 number_of(worker), details_of(worker)),
                    arena);
    }
    /* One that a signal has stopped has not stored its last batches. */
    double until =
        json_object_get(watch_of(worker), "ended_after") ? INFINITY : number_at(worker, "seconds");
    double steps = parents_step(parent, worker, 1e6 * until) - parents_step(parent, worker, 0);
    merge_accusations(parent, worker, says(worker, "verdict", "leak") ? "findings" : "suspects",
                      number_at(worker, "iterations") / fmax(1, steps), number_of(worker), arena);
}

static void remark_on_restart(json_t *parent, const json_t *worker, arena *arena) {
    const json_t *cause = json_array_get(json_object_get(worker, "causes"), 0);
    const json_t *at = json_object_get(cause, "at");
    text words = {0};
    text_format(&words, "%s grew by ", string_at(cause, "meter"));
    text_add_quantity(&words, number_at(cause, "per_iteration"), says(cause, "unit", "bytes"));
    text_format(&words, " a batch in DataLoader worker %s", number_of(worker));
    if (at) {
        text_format(&words, " (%s:%.0f  %s)", store_printable(arena, string_at(at, "file")),
                    number_at(at, "line"), store_printable(arena, string_at(at, "source")));
    }
    text_add(&words,
             ", and was let go when the worker ended. With persistent_workers it would leak");
    const char *remark = store_text(arena, &words);
    json_array_append_new(json_object_get(parent, "remarks"),
                          json_pack("{ss ss}", "kind", "released_growth", "text", remark));
    add_details(parent, store_format(arena, "\n    remark: %s", remark), arena);
}

void workers_fold_into(json_t *parent, json_t *workers, arena *arena) {
    json_t *lines = store_require(json_array()), *each, *restarted = NULL;
    size_t i;
    json_array_foreach(workers, i, each) {
        json_t *line = draw(lines, parent, each);
        bool counts = says(each, "verdict", "error") || has_lived_to_the_end(parent, each);
        if (speaks_against(each) && counts) {
            json_object_set(line, "grows", json_true());
            accuse(parent, each, arena);
        } else if (speaks_against(each) &&
                   says(json_array_get(json_object_get(each, "causes"), 0), "unit", "bytes") &&
                   !(restarted && says(restarted, "verdict", "leak"))) {
            restarted = each;
        }
    }
    if (has_workers_cause(parent)) {
        merge_finish(parent, says(parent, "verdict", "leak") ? "findings" : "suspects");
    }
    if (restarted) {
        remark_on_restart(parent, restarted, arena);
    }
    json_array_foreach(lines, i, each) { thin_out(each); }
    json_object_set_new(watch_of(parent), "workers", lines);
}
