/* The cuda meter. It joins at the first sample at which the program has initialised the driver. See
 * docs/reference/gpu.md. */
#include "base/ci_log.h"
#include "meters/cuda/callback.h"
#include "meters/cuda/ledger.h"
#include "meters/cuda/libraries.h"
#include "meters/cuda/libtorch.h"
#include "meters/cuda/watch.h"
#include "meters/gauges.h"
#include "meters/guarded.h"
#include "model/options.h"

#include <stdio.h>
#include <string.h>

static enum { WAITING, WATCHING, FAILED } stage;
static bool is_under_watch;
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

static const char *failure_with_cure(void) {
    static char whole[512];
    snprintf(whole, sizeof whole,
             "%s, or set " SKIP_METERS_VARIABLE "=cuda to go on without this meter",
             text_string(&failure));
    return whole;
}

/* A profiler may keep CUPTI long after its work, even if that was on the CPU. The pools' gauges
 * then still say whether the framework has kept anything on a device. */
static bool is_left_to_pools(void) {
    return cuda_watch_was_displaced() && gauges_have_reserve(true);
}

static void cuda_settle(bool may_wait) {
    bool had_failed = stage == FAILED;
    if (stage == WAITING && cuda_is_in_use()) {
        join();
    }
    if (stage == WATCHING && !cuda_watch_settle(may_wait, &failure)) {
        stage = FAILED;
    }
    /* The run may take days, and its user may rather mend this first. */
    if (is_under_watch && stage == FAILED && !had_failed && !is_left_to_pools()) {
        text line = {0};
        text_format(&line, "leakloop: the other meters go on, but cuda is not measured: %s\n",
                    failure_with_cure());
        ci_log_show(&line);
    }
}

static const char *fault(void) {
    return stage == FAILED && !is_under_watch && !is_left_to_pools() ? failure_with_cure() : NULL;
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
    is_under_watch = policy_of(setup->plan)->program_is_in_charge;
    cuda_settle(!is_under_watch);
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
    if (stage == WATCHING && cuda_watch_confirm(!is_under_watch, &failure)) {
        return METER_MEASURING;
    }
    if (is_left_to_pools() || (is_under_watch && gauges_have_reserve(true) && ask_pools())) {
        text_add(explanation, is_left_to_pools()
                                  ? "another tool, such as a profiler, has taken CUPTI"
                                  : text_string(&failure));
        text_add(explanation, ". Only the memory in pools is judged, by their gauges");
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

static meter_availability libtorch_start(const meter *meter, meter_setup *setup) {
    (void)meter;
    libtorch_follow(true);
    setup->cap.size = setup->byte_cap;
    return METER_MEASURING;
}

static reading libtorch_read(const meter *meter, moment moment) {
    (void)meter;
    (void)moment;
    int64_t pinned = cuda_ledger_libtorchs_in(HOST_PLACE);
    reading reading = {.held.size = pinned};
    for (unsigned place = place_of_device(0); place < MAX_PLACES && memory[place]; place++) {
        int64_t size = cuda_ledger_libtorchs_in(place);
        reading.held.size += size;
        reading.room += size > 0 && pinned < host_cap / 2 ? memory[place] : 0;
    }
    return reading;
}

static void libtorch_stop(const meter *meter) {
    (void)meter;
    libtorch_follow(false);
}

/* The cuda meter reports whatever has gone wrong. */
static meter_availability libtorch_confirm(const meter *meter, text *explanation) {
    (void)meter;
    if (stage != WATCHING) {
        text_add(explanation, "it needs the cuda meter");
    }
    return stage == WATCHING ? METER_MEASURING : METER_NOT_MEASURED;
}

const meter libtorch_meter = {
    .name = "gauge:libtorch.cuda",
    .unit = LEAKLOOP_BYTES,
    .is_pool = true,
    .is_high_water = true,
    .start = libtorch_start,
    .read = libtorch_read,
    .stop = libtorch_stop,
    .confirm = libtorch_confirm,
};
