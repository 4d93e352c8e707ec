/* leakloop runs an operation many times and says whether memory grows.
 *
 *     leakloop_run *run = leakloop_begin("optim/sgd", NULL);
 *     while (leakloop_next(run))
 *         train_step(model);
 *     leakloop_verdict verdict = leakloop_end(run);
 *
 * The meters cover the whole process, so one loop runs at a time. */
#ifndef LEAKLOOP_H
#define LEAKLOOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LEAKLOOP_API __attribute__((visibility("default")))

/* The numbers double as exit codes. */
typedef enum leakloop_verdict {
    LEAKLOOP_CLEAN = 0,
    LEAKLOOP_LEAK = 1,
    LEAKLOOP_ERROR = 2,
    LEAKLOOP_INCONCLUSIVE = 3
} leakloop_verdict;

typedef struct leakloop_run leakloop_run;

/* Zero is the default of every field but `size`. Fields are only ever added at the end, and `size`
 * tells the library which ones the caller was compiled with. The variable named beside a field
 * overrides it. */
typedef struct leakloop_options {
    size_t size;           /* sizeof(leakloop_options) */
    uint64_t iterations;   /* LEAKLOOP_ITERATIONS: judge exactly this many, 16 or more */
    uint64_t warmup;       /* LEAKLOOP_WARMUP: iterations to run first, unjudged */
    uint64_t horizon;      /* LEAKLOOP_HORIZON: the rarest recurrence to catch, 100 or more */
    double allowed_growth; /* LEAKLOOP_ALLOWED_GROWTH: bytes per iteration that still pass */
    uint64_t cap;          /* LEAKLOOP_CAP: bytes of sustained growth that end the loop as a leak */
    double time_limit;     /* LEAKLOOP_TIME_LIMIT: seconds until the loop ends as inconclusive */
    void (*settle)(void *context); /* LEAKLOOP_SETTLE: runs before each sample */
    void *settle_context;
    const char *labels;       /* "key=value,key=value"; LEAKLOOP_LABELS overrides key by key */
    const char *suppressions; /* LEAKLOOP_SUPPRESSIONS: a file of `leak:pattern` lines */
    bool expect_leak;         /* a leak passes, and a loop that no longer leaks is an error */
    /* For ranks that must all run the same number of iterations. Called before each iteration and
     * after the last, it returns the largest `vote` of all ranks, as MPI_Allreduce with MPI_MAX
     * does, or a negative number if a rank is gone. */
    int (*agree)(void *context, int vote);
    void *agree_context;
    /* LEAKLOOP_QUICK: catch only growth that shows in every iteration, and leave as soon as that is
     * settled. A flat loop takes 4 to 8 iterations. */
    bool quick;
    uint64_t patience; /* LEAKLOOP_PATIENCE: iterations that something may go on filling for */
    /* LEAKLOOP_VENDORED: folders, separated by colons, whose code is not yours to change. */
    const char *vendored;
    /* LEAKLOOP_PEAK_LIMIT: the most bytes, beyond those at its start, that the loop may have at
     * once on the heap or on a device. A higher peak is a leak. */
    uint64_t peak_limit;
} leakloop_options;

/* In C: leakloop_options options = LEAKLOOP_OPTIONS(.warmup = 10);
 * In C++: leakloop::options, from leakloop.hpp. */
#define LEAKLOOP_OPTIONS(...)                                                                      \
    { .size = sizeof(leakloop_options), __VA_ARGS__ }

/* Starts a loop, copying `name` and `options` (NULL for the defaults). Whatever goes wrong, the
 * result is safe to pass on: it gives no iterations, then LEAKLOOP_ERROR. */
LEAKLOOP_API leakloop_run *leakloop_begin(const char *name, const leakloop_options *options);

/* Samples the meters and says whether to run the operation once more. */
LEAKLOOP_API bool leakloop_next(leakloop_run *run);

/* Reports the verdict on standard error and in the result file, and frees `run`. Ending a loop
 * before leakloop_next() has returned false is an error. */
LEAKLOOP_API leakloop_verdict leakloop_end(leakloop_run *run);

/* Describes the loop that ended last, as plain text of under 4,000 bytes. Never NULL; valid until
 * the next leakloop_end(). */
LEAKLOOP_API const char *leakloop_message(void);

typedef enum leakloop_unit { LEAKLOOP_BYTES = 0, LEAKLOOP_OBJECTS = 1 } leakloop_unit;

/* A counter of your own, such as a pool's bytes in use. Grows like leakloop_options. */
typedef struct leakloop_gauge {
    size_t size; /* sizeof(leakloop_gauge) */
    const char *name;
    /* Runs on the loop's thread, after `settle`. Returning false when a loop begins lists the gauge
     * as not measured; returning false later makes the loop an error. */
    bool (*read)(void *context, int64_t *value);
    void *context;
    leakloop_unit unit;
    bool shown_only;     /* recorded in the result, never judged */
    const char *why_not; /* what the result says if it is not measured; must outlive the gauge */
    /* For the bytes in use of a pool on a device: the most that they could reach, from which the
     * default cap follows. Called after `read`; false leaves the host's cap. */
    bool (*read_capacity)(void *context, int64_t *value);
    /* "cuda:0", or "cuda:host" for pinned memory: this gauge is what a pool has taken from there.
     * It is only shown, and the cuda meter leaves those bytes out. */
    const char *reserved_from;
    /* A value that it must never reach, or 0. Growth that is about to is a leak at once. */
    int64_t capacity;
    /* The highest value since the last call, for `peak_limit`. Called after `read`. */
    bool (*read_peak)(void *context, int64_t *value);
    /* It counts all that a caching pool keeps, in use or not. Such a figure follows the highest
     * demand, so only a rise in each stretch of the run is a leak. */
    bool is_high_water;
} leakloop_gauge;

#define LEAKLOOP_GAUGE(...)                                                                        \
    { .size = sizeof(leakloop_gauge), __VA_ARGS__ }

/* Has every later loop judge a copy of `gauge`, as the meter "gauge:NAME". Returns NULL, or a
 * static string that says why not. Gauges cannot be added or removed while a loop runs. */
LEAKLOOP_API const char *leakloop_gauge_add(const leakloop_gauge *gauge);

/* Returns NULL, or a static string that says why the gauge was not removed. */
LEAKLOOP_API const char *leakloop_gauge_remove(const char *name);

#ifdef __cplusplus
}
#endif

#endif
