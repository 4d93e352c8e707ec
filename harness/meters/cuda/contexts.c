#include "meters/cuda/contexts.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* Contexts beyond this many are still counted, but not waited for. */
enum { MAX_CONTEXTS = 256 };

/* No lock: every call comes here, and the driver may hold its own lock at a context's end. */
static struct {
    _Atomic(CUcontext) context;
    _Atomic bool used;
} known[MAX_CONTEXTS];
static _Atomic size_t slots_used;

/* Held while a context is borrowed. */
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int hazards, captures;

static bool is_named(const CUpti_CallbackData *call, const char *prefix) {
    return strncmp(call->functionName, prefix, strlen(prefix)) == 0;
}

static bool is_hazard(const CUpti_CallbackData *call) {
    return is_named(call, "cuStreamBeginCapture") || is_named(call, "cuCtxDestroy") ||
           is_named(call, "cuCtxDetach") || is_named(call, "cuGreenCtxDestroy") ||
           is_named(call, "cuDevicePrimaryCtxRelease") || is_named(call, "cuDevicePrimaryCtxReset");
}

void contexts_call_enter(const CUpti_CallbackData *call) {
    if (is_hazard(call)) {
        pthread_mutex_lock(&gate);
        hazards++;
        pthread_mutex_unlock(&gate);
    }
}

static void note_use(CUcontext context) {
    for (size_t i = 0; i < slots_used; i++) {
        if (known[i].context == context) {
            known[i].used = true;
            return;
        }
    }
    /* Two threads may each give the same context a slot, which does no harm. */
    for (size_t i = 0; i < MAX_CONTEXTS; i++) {
        CUcontext vacant = NULL;
        if (atomic_compare_exchange_strong(&known[i].context, &vacant, context)) {
            known[i].used = true;
            size_t used = slots_used;
            while (used <= i && !atomic_compare_exchange_weak(&slots_used, &used, i + 1)) {
            }
            return;
        }
    }
}

static bool has_ended_capture(CUresult result) {
    return result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
           result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

void contexts_call_exit(const CUpti_CallbackData *call) {
    CUresult result = *(const CUresult *)call->functionReturnValue;
    if (is_named(call, "cuStreamBeginCapture") && result == CUDA_SUCCESS) {
        captures++;
    } else if (is_named(call, "cuStreamEndCapture") && has_ended_capture(result)) {
        /* It may have begun before the loop. */
        int open = captures;
        while (open > 0 && !atomic_compare_exchange_weak(&captures, &open, open - 1)) {
        }
    }
    if (is_hazard(call)) {
        hazards--;
    } else if (result == CUDA_SUCCESS && call->context && !is_named(call, "cuCtx") &&
               !is_named(call, "cuDevice")) {
        /* Those give no work, and succeed with a destroyed context still current. */
        note_use(call->context);
    }
}

void contexts_note_end(CUcontext context) {
    for (size_t i = 0; i < slots_used; i++) {
        CUcontext ending = context;
        atomic_compare_exchange_strong(&known[i].context, &ending, NULL);
    }
}

static bool work_in(CUcontext context, void (*work)(void *argument), void *argument) {
    if (!context || nvidia.cuCtxPushCurrent_v2(context) != CUDA_SUCCESS) {
        return false;
    }
    work(argument);
    nvidia.cuCtxPopCurrent_v2(&context);
    return true;
}

/* Asking about the default stream fails, harmlessly, while a blocking stream is being captured.
 * That finds a capture from before the loop. */
static void synchronize(void *unused) {
    (void)unused;
    CUstreamCaptureStatus status;
    if (nvidia.cuStreamIsCapturing(CU_STREAM_LEGACY, &status) == CUDA_SUCCESS) {
        nvidia.cuCtxSynchronize();
    }
}

void contexts_synchronize(void) {
    pthread_mutex_lock(&gate);
    for (size_t i = 0; hazards == 0 && captures == 0 && i < slots_used; i++) {
        if (atomic_exchange(&known[i].used, false)) {
            work_in(known[i].context, synchronize, NULL);
        }
    }
    pthread_mutex_unlock(&gate);
}

/* Retaining a primary context that is not active would create it. */
static bool work_in_primary(CUdevice device, void (*work)(void *argument), void *argument) {
    unsigned flags;
    int active = 0;
    CUcontext context;
    if (nvidia.cuDevicePrimaryCtxGetState(device, &flags, &active) != CUDA_SUCCESS || !active ||
        nvidia.cuDevicePrimaryCtxRetain(&context, device) != CUDA_SUCCESS) {
        return false;
    }
    bool done = work_in(context, work, argument);
    nvidia.cuDevicePrimaryCtxRelease_v2(device);
    return done;
}

static bool work_in_any(void (*work)(void *argument), void *argument) {
    CUcontext current = NULL;
    if (nvidia.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current) {
        work(argument);
        return true;
    }
    for (size_t i = 0; i < slots_used; i++) {
        if (work_in(known[i].context, work, argument)) {
            return true;
        }
    }
    int devices = 0;
    nvidia.cuDeviceGetCount(&devices);
    for (CUdevice device = 0; device < devices; device++) {
        if (work_in_primary(device, work, argument)) {
            return true;
        }
    }
    return false;
}

bool contexts_borrow(void (*work)(void *argument), void *argument) {
    pthread_mutex_lock(&gate);
    bool done = hazards == 0 && captures == 0 && work_in_any(work, argument);
    pthread_mutex_unlock(&gate);
    return done;
}

void contexts_forget(void) {
    gate = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; i < slots_used; i++) {
        known[i].context = NULL;
    }
    slots_used = 0;
    hazards = captures = 0;
}
