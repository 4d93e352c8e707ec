/* The stand-in driver's devices, contexts and streams. */
#include "stand_in.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_CONTEXTS = 8, MAX_NESTING = 8, MAX_QUEUED = 8192 };

stand_in_state stand_in;

static bool is_initialised;
static struct CUctx_st primaries[STAND_IN_DEVICES], others[MAX_CONTEXTS];
static _Thread_local CUcontext stack[MAX_NESTING];
static _Thread_local size_t depth;
static _Thread_local CUstreamCaptureMode capture_mode;
static _Atomic(CUstream) captured;
static CUgraph captured_graph;
static _Thread_local bool is_in_callback;
static pthread_mutex_t callback_lock = PTHREAD_MUTEX_INITIALIZER;

static struct host_function {
    pthread_t thread;
    CUhostFn function;
    void *argument;
} queued[MAX_QUEUED];
static size_t queue_length;
static sem_t may_run;

/* Grows with every piece of work, as a cache might. */
static void *_Atomic cache;

size_t stand_in_memory(void) { return stand_in.memory ? stand_in.memory : (size_t)80 << 30; }

CUcontext stand_in_context(void) { return depth > 0 ? stack[depth - 1] : NULL; }

CUdevice stand_in_device(void) { return depth > 0 ? stack[depth - 1]->device : 0; }

void stand_in_conflict_with_capture(bool unless_relaxed) {
    stand_in.spoiled_captures +=
        captured && !(unless_relaxed && capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED);
}

void stand_in_report(CUpti_CallbackId id, const char *name, const void *parameters,
                     CUresult *result) {
    __typeof__(&*stand_in.listener) listener = stand_in.listener;
    if (is_in_callback) {
        abort(); /* CUPTI's manual says that a call from a callback may hang. */
    }
    bool locks = stand_in.locks_during_callbacks;
    if (locks) {
        pthread_mutex_lock(&callback_lock);
    }
    is_in_callback = true;
    if (listener) {
        listener(CUPTI_CB_DOMAIN_DRIVER_API, id,
                 &(CUpti_CallbackData){.callbackSite = result ? CUPTI_API_EXIT : CUPTI_API_ENTER,
                                       .functionName = name,
                                       .functionParams = parameters,
                                       .functionReturnValue = result,
                                       .context = stand_in_context()});
    }
    is_in_callback = false;
    if (locks) {
        pthread_mutex_unlock(&callback_lock);
    }
}

CUresult cuInit(unsigned flags) {
    (void)flags;
    sem_init(&may_run, 0, 0);
    sem_init(&stand_in.stream_is_busy, 0, 0);
    sem_init(&stand_in.stream_is_done, 0, 0);
    is_initialised = true;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = STAND_IN_DEVICES;
    TRACED(cuDeviceGetCount, is_initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED, count);
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
    *bytes = stand_in_memory();
    TRACED(cuDeviceTotalMem_v2, dev < STAND_IN_DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE,
           bytes, dev);
}

static CUresult push(CUcontext context) {
    if (!context->is_alive) {
        abort(); /* With a real driver, this is a dangling pointer. */
    }
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) { TRACED(cuCtxPushCurrent_v2, push(ctx), ctx); }

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    TRACED(cuCtxPopCurrent_v2, (*pctx = stack[--depth], CUDA_SUCCESS), pctx);
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    TRACED(cuCtxGetCurrent, (*pctx = stand_in_context(), CUDA_SUCCESS), pctx);
}

static CUresult activate(CUcontext context, CUdevice device, CUcontext *activated) {
    stand_in.contexts_created += !context->is_alive;
    *context = (struct CUctx_st){device, true};
    *activated = context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    TRACED(cuDevicePrimaryCtxRetain, activate(&primaries[dev], dev, pctx), pctx, dev);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    TRACED(cuDevicePrimaryCtxRelease_v2, CUDA_SUCCESS, dev);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active) {
    *flags = 0;
    *active = dev < STAND_IN_DEVICES && primaries[dev].is_alive;
    TRACED(cuDevicePrimaryCtxGetState, CUDA_SUCCESS, dev, flags, active);
}

static CUresult create_context(CUcontext *created, CUdevice device) {
    CUcontext vacant = others;
    while (vacant->is_alive) {
        vacant++;
    }
    activate(vacant, device, created);
    return push(vacant);
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *pctx, CUctxCreateParams *options, unsigned flags, CUdevice dev) {
    TRACED(cuCtxCreate_v4, create_context(pctx, dev), pctx, options, flags, dev);
}
#else
CUresult cuCtxCreate(CUcontext *pctx, unsigned flags, CUdevice dev) {
    TRACED(cuCtxCreate_v2, create_context(pctx, dev), pctx, flags, dev);
}
#endif

static CUresult destroy_context(CUcontext context) {
    __typeof__(&*stand_in.listener) listener = stand_in.listener;
    if (listener) {
        listener(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                 &(CUpti_ResourceData){.context = context});
    }
    context->is_alive = false;
    depth -= stand_in_context() == context;
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext ctx) { TRACED(cuCtxDestroy_v2, destroy_context(ctx), ctx); }

CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
    TRACED(cuDevicePrimaryCtxReset_v2, destroy_context(&primaries[dev]), dev);
}

static void *run_host_function(void *item) {
    const struct host_function *queued_item = item;
    sem_wait(&may_run);
    queued_item->function(queued_item->argument);
    return NULL;
}

/* It runs on a thread of the driver's, and not before someone waits for it. */
static CUresult enqueue(CUhostFn function, void *argument) {
    struct host_function *item = &queued[queue_length++];
    *item = (struct host_function){.function = function, .argument = argument};
    return pthread_create(&item->thread, NULL, run_host_function, item) ? CUDA_ERROR_UNKNOWN
                                                                        : CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData) {
    TRACED(cuLaunchHostFunc, enqueue(fn, userData), hStream, fn, userData);
}

static CUresult synchronize(void) {
    stand_in_conflict_with_capture(false);
    stand_in.synchronizations++;
    for (size_t i = 0; i < queue_length; i++) {
        sem_post(&may_run);
    }
    while (queue_length > 0) {
        pthread_join(queued[--queue_length].thread, NULL);
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) { TRACED_AS(cuCtxSynchronize, NULL, synchronize()); }

CUresult cuStreamSynchronize(CUstream hStream) {
    TRACED(cuStreamSynchronize,
           (sem_post(&stand_in.stream_is_busy), sem_wait(&stand_in.stream_is_done), CUDA_SUCCESS),
           hStream);
}

static CUresult grow_cache(void) {
    void **entry = malloc(100);
    if (!entry) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *entry = cache;
    cache = entry;
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    TRACED(cuMemsetD8Async, grow_cache(), dstDevice, uc, N, hStream);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    TRACED(cuEventCreate, (*phEvent = malloc(80), CUDA_SUCCESS), phEvent, Flags);
}

CUresult cuEventDestroy(CUevent hEvent) {
    TRACED(cuEventDestroy_v2, (free(hEvent), CUDA_SUCCESS), hEvent);
}

static CUresult capture(CUstream stream) {
    captured = stream;
    captured_graph = malloc(120);
    return CUDA_SUCCESS;
}

/* Of the ways to fail, only the wrong thread leaves the capture open. */
static CUresult end_capture(CUgraph *graph) {
    if (stand_in.end_of_capture == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD) {
        return stand_in.end_of_capture;
    }
    captured = NULL;
    *graph = stand_in.end_of_capture ? NULL : captured_graph;
    free(stand_in.end_of_capture ? captured_graph : NULL);
    return stand_in.end_of_capture;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    TRACED(cuGraphDestroy, (free(hGraph), CUDA_SUCCESS), hGraph);
}

static CUresult destroy_stream(CUstream stream) {
    CUgraph graph = NULL;
    if (stream == captured) {
        end_capture(&graph);
    }
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
    TRACED(cuStreamDestroy_v2, destroy_stream(hStream), hStream);
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    TRACED(cuStreamBeginCapture_v2, capture(hStream), hStream, mode);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    TRACED(cuStreamEndCapture, end_capture(phGraph), hStream, phGraph);
}

/* Only the per-thread stream counts as a blocking one. */
CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    bool is_blocked = captured == CU_STREAM_PER_THREAD;
    *captureStatus =
        captured == hStream ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    TRACED(cuStreamIsCapturing, is_blocked ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS,
           hStream, captureStatus);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    TRACED(cuThreadExchangeStreamCaptureMode, CUDA_SUCCESS, mode);
}

void stand_in_refuse_subscribers(CUptiResult error) { stand_in.subscribe_error = error; }

long stand_in_calls_that_may_wait(void) { return stand_in.synchronizations + stand_in.frees; }
