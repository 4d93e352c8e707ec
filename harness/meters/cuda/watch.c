#include "meters/cuda/watch.h"

#include "meters/cuda/callback.h"
#include "meters/cuda/contexts.h"
#include "meters/cuda/ledger.h"

#include <unistd.h>

enum { PLANTED_SIZE = 256 };

/* How long the end of a loop waits for other threads to come out of the driver. */
enum { PATIENCE_MS = 250 };

typedef enum proof {
    PROOF_FAILED,
    PROOF_HEARD, /* calls are heard, but nothing could be planted */
    PROOF_SEEN,
} proof;

static CUpti_SubscriberHandle subscriber;
static bool is_watching;
static proof last_proof;

static void unsubscribe(void) {
    if (subscriber) {
        nvidia.cuptiUnsubscribe(subscriber);
        subscriber = NULL;
    }
}

static CUptiResult subscribe(void) {
    callback_reset();
    CUpti_SubscriberHandle granted = NULL;
    CUptiResult result = nvidia.cuptiSubscribe(&granted, cuda_callback, NULL);
    if (result == CUPTI_SUCCESS) {
        subscriber = granted;
        result = nvidia.cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    }
    if (result == CUPTI_SUCCESS) {
        result = nvidia.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                            CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
    }
    if (result != CUPTI_SUCCESS) {
        unsubscribe();
    }
    return result;
}

bool cuda_watch_begin(void *driver, text *explanation) {
    if (!cuda_libraries_open(driver, explanation)) {
        return false;
    }
    /* One kept from an earlier loop has missed calls, so it serves only while it must. */
    if (callback_is_idle()) {
        unsubscribe();
    }
    CUptiResult result = subscriber ? CUPTI_SUCCESS : subscribe();
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        text_format(
            explanation,
            "CUPTI serves one tool at a time, and a profiler or debugger has it (error %d). "
            "Run without that tool",
            result);
    } else if (result != CUPTI_SUCCESS) {
        text_format(explanation,
                    "CUPTI refuses to start (error %d). Use a CUPTI that this driver supports",
                    result);
    }
    last_proof = PROOF_HEARD;
    is_watching = result == CUPTI_SUCCESS;
    callback_listen(is_watching);
    return is_watching;
}

static void plant(void *outcome) {
    /* Otherwise an allocation would spoil a capture that began before the loop. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    nvidia.cuThreadExchangeStreamCaptureMode(&mode);
    CUdeviceptr address;
    if (nvidia.cuMemAlloc_v2(&address, PLANTED_SIZE) == CUDA_SUCCESS) {
        bool seen = cuda_ledger_size_of((cuda_name){BY_ADDRESS, address}) == PLANTED_SIZE;
        nvidia.cuMemFree_v2(address);
        *(proof *)outcome = seen ? PROOF_SEEN : PROOF_FAILED;
    }
    nvidia.cuThreadExchangeStreamCaptureMode(&mode);
}

static bool prove(text *explanation) {
    uint64_t heard = callback_calls_heard();
    int devices;
    callback_own_calls(true);
    nvidia.cuDeviceGetCount(&devices);
    last_proof = callback_calls_heard() > heard ? PROOF_HEARD : PROOF_FAILED;
    contexts_borrow(plant, &last_proof);
    callback_own_calls(false);
    if (last_proof == PROOF_FAILED) {
        text_add(explanation, "CUPTI does not report the driver's calls. Use a CUPTI that this "
                              "driver supports, and let no other tool in the process shut it down");
    }
    return last_proof != PROOF_FAILED;
}

bool cuda_watch_settle(text *explanation) {
    callback_own_calls(true);
    contexts_synchronize();
    callback_own_calls(false);
    return last_proof == PROOF_SEEN || prove(explanation);
}

bool cuda_watch_confirm(text *explanation) { return prove(explanation); }

void cuda_watch_end(void) {
    if (!is_watching) {
        return;
    }
    is_watching = false;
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

/* CUPTI's locks may be held by threads that the child does not have, so it is left alone. */
void cuda_watch_forked(void) {
    is_watching = false;
    callback_reset();
}
