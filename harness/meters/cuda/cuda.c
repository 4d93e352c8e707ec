/* The cuda meter. It joins at the first sample at which the program has initialised the driver, and
 * needs none of the toolkit's headers to notice that. See docs/cuda.md. */
#include "meters/cuda/ledger.h"
#include "meters/cuda/presence.h"
#include "meters/cuda/watch.h"
#include "model/options.h"

static enum { WAITING, WATCHING, FAILED } stage;
static text failure;

static void go_on_if(bool works) {
    stage = works ? WATCHING : FAILED;
    if (!works) {
        text_add(&failure, ", or set " SKIP_METERS_VARIABLE "=cuda to go on without this meter");
    }
}

static void cuda_settle(void) {
    void *driver = stage == WAITING ? cuda_driver_in_use() : NULL;
    if (driver) {
        go_on_if(cuda_watch_begin(driver, &failure));
    }
    if (stage == WATCHING) {
        go_on_if(cuda_watch_settle(&failure));
    }
}

static void cuda_stop(const meter *meter) {
    (void)meter;
    cuda_watch_end();
    cuda_ledger_set_loop(false);
}

static meter_state cuda_start(const meter *meter, meter_setup *setup) {
    stage = WAITING;
    text_release(&failure);
    cuda_ledger_set_loop(true);
    cuda_settle();
    if (stage == FAILED) {
        text_add(setup->explanation, text_string(&failure));
        cuda_stop(meter);
        return METER_BLIND;
    }
    setup->cap.size = setup->byte_cap;
    return METER_MEASURING;
}

static reading cuda_read(const meter *meter, uint64_t iteration) {
    (void)meter;
    (void)iteration;
    if (stage == WATCHING) {
        return cuda_ledger_read();
    }
    return (reading){.fault = stage == FAILED ? text_string(&failure) : NULL};
}

static meter_state cuda_confirm(const meter *meter, text *explanation) {
    (void)meter;
    if (stage == WAITING) {
        text_add(explanation, "the program has not initialised CUDA");
        return METER_NOT_MEASURED;
    }
    if (stage == WATCHING) {
        go_on_if(cuda_watch_confirm(&failure));
    }
    text_add(explanation, text_string(&failure));
    return stage == WATCHING ? METER_MEASURING : METER_BLIND;
}

static void cuda_forked(void) {
    cuda_watch_forked();
    cuda_ledger_forked();
    failure = (text){0};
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
    .trace = cuda_ledger_trace,
    .targets = cuda_ledger_targets,
    .forked = cuda_forked,
};
