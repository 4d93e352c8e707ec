/* The cuda meter. It joins at the first sample at which the program has initialised the driver. See
 * docs/reference/gpu.md. */
#include "meters/cuda/callback.h"
#include "meters/cuda/ledger.h"
#include "meters/cuda/libraries.h"
#include "meters/cuda/watch.h"
#include "meters/gauges.h"
#include "meters/guarded.h"
#include "model/options.h"

#include <stdio.h>
#include <string.h>

static enum { WAITING, WATCHING, FAILED } stage;
static text failure;
static int64_t host_cap;
static int64_t memory[MAX_PLACES], reserved[MAX_PLACES], reserved_at_join[MAX_PLACES];

/* Returns whether any pool has memory from the driver. */
static bool ask_pools(void) {
    bool any = false;
    memset(reserved, 0, sizeof reserved);
    for (size_t i = 0; i < gauge_count(); i++) {
        int device;
        int64_t bytes = gauge_reserve(i, &device);
        reserved[device == PINNED_MEMORY ? HOST_PLACE : place_of_device((unsigned)device)] += bytes;
        any |= bytes > 0;
    }
    return any;
}

static void join(void) {
    stage = cuda_watch_begin(&failure) ? WATCHING : FAILED;
    ask_pools();
    memcpy(reserved_at_join, reserved, sizeof reserved);
    size_t bytes;
    for (unsigned device = 0; stage == WATCHING && device + 1 < MAX_PLACES &&
                              nvidia.cuDeviceTotalMem_v2(&bytes, (int)device) == NV_CUDA_SUCCESS;
         device++) {
        memory[place_of_device(device)] = (int64_t)bytes;
    }
}

static void cuda_settle(bool may_wait) {
    if (stage == WAITING && cuda_is_in_use()) {
        join();
    }
    if (stage == WATCHING && !cuda_watch_settle(may_wait, &failure)) {
        stage = FAILED;
    }
}

/* A profiler may keep CUPTI long after its work. A pool's gauge can then still give a verdict, if
 * the program turns out to use that pool. */
static bool may_leave_it_to_pools(void) {
    return cuda_watch_was_displaced() && gauges_have_reserve();
}

static const char *failure_with_cure(void) {
    static char whole[512];
    snprintf(whole, sizeof whole,
             "%s, or set " SKIP_METERS_VARIABLE "=cuda to go on without this meter",
             text_string(&failure));
    return whole;
}

static const char *fault(void) {
    return stage == FAILED && !may_leave_it_to_pools() ? failure_with_cure() : NULL;
}

static void cuda_stop(const meter *meter) {
    (void)meter;
    cuda_watch_end();
    cuda_ledger_set_loop(false);
}

static meter_availability cuda_start(const meter *meter, meter_setup *setup) {
    stage = WAITING;
    text_release(&failure);
    cuda_ledger_set_loop(true);
    cuda_settle(!policy_of(setup->plan)->program_is_in_charge);
    const char *cause = fault();
    if (cause) {
        text_add(setup->explanation, cause);
        cuda_stop(meter);
        return METER_BLIND;
    }
    setup->cap.size = host_cap = setup->byte_cap;
    return METER_MEASURING;
}

/* That of the fullest device which the loop allocates on. Pinned memory has the host's cap. */
static int64_t room_to_grow(void) {
    int64_t least = 0;
    for (unsigned place = place_of_device(0); place < MAX_PLACES; place++) {
        int64_t room = memory[place] - reserved[place];
        if (room > 0 && (least == 0 || room < least) && cuda_ledger_held_in(place) > 0) {
            least = room;
        }
    }
    return cuda_ledger_held_in(HOST_PLACE) < host_cap / 2 ? least : 0;
}

static reading cuda_read(const meter *meter, moment moment) {
    (void)meter;
    (void)moment;
    if (stage != WATCHING) {
        return (reading){.fault = fault()};
    }
    bool has_pools = ask_pools();
    int64_t taken[MAX_PLACES];
    for (size_t place = 0; place < MAX_PLACES; place++) {
        taken[place] = reserved[place] - reserved_at_join[place];
    }
    callback_own_calls(true);
    cuda_ledger_settle(taken);
    callback_own_calls(false);
    reading reading = cuda_ledger_read();
    reading.room = room_to_grow();
    /* A pool fills the device on purpose, and gives some back when it is refused. */
    reading.refused = has_pools ? 0 : reading.refused;
    reading.peak = has_pools ? 0 : reading.peak;
    return reading;
}

static meter_availability cuda_confirm(const meter *meter, text *explanation) {
    (void)meter;
    if (stage == WAITING) {
        text_add(explanation, "the program has not initialised CUDA");
        return METER_NOT_MEASURED;
    }
    if (stage == WATCHING && cuda_watch_confirm(&failure)) {
        return METER_MEASURING;
    }
    if (may_leave_it_to_pools() && ask_pools()) {
        text_add(explanation, "another tool, such as a profiler, has taken CUPTI. Only the memory "
                              "in pools is judged, by their gauges");
        return METER_DISPLACED;
    }
    text_add(explanation, failure_with_cure());
    return METER_BLIND;
}

const meter cuda_meter = {
    .name = "cuda",
    .unit = LEAKLOOP_BYTES,
    .start = cuda_start,
    .read = cuda_read,
    .stop = cuda_stop,
    .confirm = cuda_confirm,
    .settle = cuda_settle,
    .sites = cuda_ledger_sites,
    .records = &cuda_totals,
    .trace = trace_holdings,
    .watch_peak = watch_peak_of_holdings,
    .targets = cuda_ledger_targets,
};
