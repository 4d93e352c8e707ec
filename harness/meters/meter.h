/* A meter counts one kind of resource for the whole process. Its functions are called on the loop's
 * thread, as own work. */
#ifndef LEAKLOOP_METERS_METER_H
#define LEAKLOOP_METERS_METER_H

#include "base/text.h"
#include "model/reading.h"
#include "verdict/schedule.h"

#include <leakloop.h>

typedef enum meter_availability {
    METER_MEASURING,
    METER_NOT_MEASURED, /* it does not apply here */
    METER_DISPLACED,    /* it applies and cannot work, but other meters cover the most part */
    METER_BLIND,        /* it should work and cannot, which is an error */
} meter_availability;

typedef struct moment {
    uint64_t iteration; /* how many have run so far */
    bool starts_window; /* otherwise a reading that is costly may repeat the last */
    bool watches_peak;  /* stacks are to be taken for it in the next iteration */
} moment;

/* The first iterations are exact too, since what they set up decides what is read. */
static inline bool moment_is_exact(moment moment) {
    return moment.starts_window || moment.iteration <= 2;
}

typedef struct meter_setup {
    const plan *plan; /* valid until the meter stops */
    int64_t byte_cap; /* the growth cap in force */
    bool cap_is_default;
    uint64_t leaked_mappings, leaked_threads; /* by the process's earlier loops */
    amount cap;                               /* set by the meter; 0 is no cap */
    double rounding;   /* set by the meter: the share of a released size that may be padding */
    int page_size;     /* likewise: what a large block may be rounded up to */
    text *explanation; /* set by the meter unless it is measuring */
} meter_setup;

#define EVERY_SITE SIZE_MAX /* those still to come too */

typedef struct meter meter;
struct meter {
    const char *name;
    leakloop_unit unit;
    bool shown_only; /* never judged, and read only now and then */
    bool knows_age;
    bool is_pool;       /* of device memory, which only blocks on the heap can tell the origin of */
    bool is_high_water; /* what a caching pool keeps, whether in use or not */
    bool is_of_reserves;    /* which a watched program may fill */
    bool has_older_handles; /* they lie in blocks or mappings that may be from before the loop */
    bool is_last_resort;    /* it counts what no other meter can, and knows nothing else of it */
    void *records;          /* which own its stacks */

    /* Proves that the meter sees a planted resource. */
    meter_availability (*start)(const meter *meter, meter_setup *setup);
    reading (*read)(const meter *meter, moment moment);

    /* The rest may be NULL. */
    void (*stop)(const meter *meter);
    /* For a device that the program may first use in the middle of the loop: gives the state that
     * the result records, just before the meter stops. */
    meter_availability (*confirm)(const meter *meter, text *explanation);
    /* For one that can lose count after its last reading: NULL, or why it has. */
    const char *(*late_fault)(void);
    /* Catches up with a device before any meter is read, and if it may, waits for its work. */
    void (*settle)(bool may_wait);
    /* A split of the last reading's `held` that is cheaper than stacks. Sites keep their places. */
    size_t (*sites)(const amount **held);
    /* For one that knows age: how many live blocks there are of each, by the plan's clock. */
    void (*count_survivors)(int64_t *by_age, size_t ages);
    /* Takes stacks from now on: at that site, or everywhere if the meter has no sites. */
    void (*trace)(const meter *meter, size_t site);
    /* For one that traces site by site. The first undoes `trace`. The second counts, up to
     * BUSY_CALLS, in a recent iteration. */
    void (*spare)(size_t site);
    unsigned (*calls_at)(size_t site);
    unsigned (*take_calls)(size_t site); /* of a traced one, since this was last asked */
    /* Takes stacks in the next iteration, for the peak's sake. */
    void (*watch_peak)(const meter *meter, bool watches);
    /* Brackets own work that the meter cannot tell from the program's by itself. */
    void (*overlook)(bool beginning);
    /* Calls `each` for what the resources acquired in the loop refer to. */
    void (*targets)(void (*each)(void *context, const char *target), void *context);
    /* For the search for holders, if the meter's resources are handles and not addresses of their
     * own: calls `each` for those acquired in the loop, with the id of their stack. */
    void (*handles)(void (*each)(void *context, uintptr_t handle, uint16_t stack), void *context);
};

extern const meter heap_meter, mmap_meter, touched_meter, unaccounted_meter, fds_meter,
    threads_meter;
extern const meter rss_meter, children_meter;
extern const meter opencl_bytes_meter, opencl_objects_meter;
extern const meter jemalloc_allocated_meter, jemalloc_active_meter, jemalloc_resident_meter;
extern const meter cuda_meter, libtorch_meter;

/* The built-in meters, then the gauges, and last libtorch's if the program needs it. */
const meter *meter_at(size_t index);
size_t meter_count(void);

#endif
