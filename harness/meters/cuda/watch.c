#include "meters/cuda/watch.h"

#include "base/fork.h"
#include "meters/cuda/callback.h"
#include "meters/cuda/contexts.h"
#include "meters/cuda/ledger.h"
#include "meters/cuda/libraries.h"

#include <unistd.h>

enum { PLANTED_SIZE = 256 };

/* How long the end of a loop waits for other threads to come out of the driver. */
enum { PATIENCE_MS = 250 };

typedef enum proof {
    PROOF_FAILED,
    PROOF_UNTRIED,
    PROOF_HEARD, /* calls are heard, but nothing could be planted */
    PROOF_SEEN,
} proof;

static void *subscriber;
static _Atomic bool is_watching, was_displaced;
static proof last_proof;

static void unsubscribe(void) {
    if (subscriber) {
        nvidia.cuptiUnsubscribe(subscriber);
        subscriber = NULL;
    }
}

static int subscribe(void) {
    callback_reset();
    void *granted = NULL;
    int result = nvidia.cuptiSubscribe(&granted, cuda_callback, NULL);
    if (result == NV_CUPTI_SUCCESS) {
        subscriber = granted;
        result = nvidia.cuptiEnableDomain(1, subscriber, NV_CUPTI_CB_DOMAIN_DRIVER_API);
    }
    if (result == NV_CUPTI_SUCCESS) {
        result = nvidia.cuptiEnableCallback(1, subscriber, NV_CUPTI_CB_DOMAIN_RESOURCE,
                                            NV_CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
    }
    if (result != NV_CUPTI_SUCCESS) {
        unsubscribe();
    }
    return result;
}

bool cuda_watch_begin(text *explanation) {
    was_displaced = false;
    if (!cuda_libraries_open(explanation)) {
        return false;
    }
    /* One kept from an earlier loop has missed calls, so it serves only while it must. */
    if (callback_is_idle()) {
        unsubscribe();
    }
    int result = subscriber ? NV_CUPTI_SUCCESS : subscribe();
    was_displaced = result == NV_CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (was_displaced) {
        text_format(
            explanation,
            "CUPTI serves one tool at a time, and a profiler or debugger has it (error %d). "
            "Run without that tool",
            result);
    } else if (result != NV_CUPTI_SUCCESS) {
        text_format(explanation,
                    "CUPTI refuses to start (error %d). Use a CUPTI that this driver supports",
                    result);
    }
    last_proof = PROOF_UNTRIED;
    is_watching = result == NV_CUPTI_SUCCESS;
    callback_listen(is_watching);
    return is_watching;
}

bool cuda_watch_was_displaced(void) { return was_displaced; }

static void plant(void *outcome) {
    /* Otherwise an allocation would spoil a capture that began before the loop. */
    int mode = NV_CU_STREAM_CAPTURE_MODE_RELAXED;
    nvidia.cuThreadExchangeStreamCaptureMode(&mode);
    uint64_t address;
    if (nvidia.cuMemAlloc_v2(&address, PLANTED_SIZE) == NV_CUDA_SUCCESS) {
        bool seen = cuda_ledger_size_of((cuda_name){BY_ADDRESS, address}) == PLANTED_SIZE;
        nvidia.cuMemFree_v2(address);
        *(proof *)outcome = seen ? PROOF_SEEN : PROOF_FAILED;
    }
    nvidia.cuThreadExchangeStreamCaptureMode(&mode);
}

/* Freeing what was planted may wait for the device, and so for a rank that has failed. */
static proof best_proof(bool may_wait) { return may_wait ? PROOF_SEEN : PROOF_HEARD; }

static bool prove(bool may_wait, text *explanation) {
    uint64_t heard = callback_calls_heard();
    bool had_seen = last_proof == best_proof(may_wait);
    int devices;
    callback_own_calls(true);
    nvidia.cuDeviceGetCount(&devices);
    last_proof = callback_calls_heard() > heard ? PROOF_HEARD : PROOF_FAILED;
    if (may_wait) {
        contexts_borrow(plant, &last_proof);
    }
    callback_own_calls(false);
    if (last_proof == PROOF_FAILED) {
        was_displaced = had_seen;
        text_add(explanation, "CUPTI does not report the driver's calls. Use a CUPTI that this "
                              "driver supports, and let no other tool in the process shut it down");
    }
    return last_proof != PROOF_FAILED;
}

static bool still_watches(text *explanation) {
    if (!is_watching) {
        text_add(
            explanation,
            "CUPTI serves one tool at a time, and has been given to a profiler. Run without it");
    }
    return is_watching;
}

bool cuda_watch_settle(bool may_wait, text *explanation) {
    if (!still_watches(explanation)) {
        return false;
    }
    if (may_wait) {
        callback_own_calls(true);
        contexts_synchronize();
        callback_own_calls(false);
    }
    return last_proof == best_proof(may_wait) || prove(may_wait, explanation);
}

bool cuda_watch_confirm(bool may_wait, text *explanation) {
    return still_watches(explanation) && prove(may_wait, explanation);
}

void cuda_watch_end(void) {
    if (!atomic_exchange(&is_watching, false)) {
        return;
    }
    callback_listen(false);
    for (int waited = 0; !callback_is_idle() && waited < PATIENCE_MS; waited++) {
        usleep(1000);
    }
    /* A thread whose call is never heard to end would stay hidden from every host meter, so the
     * subscription is then kept until the next loop. */
    if (callback_is_idle() || last_proof == PROOF_FAILED) {
        unsubscribe();
    }
}

void cuda_watch_give_way(void) {
    if (is_watching) {
        was_displaced = true;
        cuda_watch_end();
    }
}

/* CUPTI's locks may be held by threads that the child does not have, so it is left alone. */
static void forget_the_loop(void) {
    is_watching = false;
    callback_reset();
}
IN_FORKED_CHILD(forget_the_loop);
