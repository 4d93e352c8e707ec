/* Stand-ins for NVIDIA's driver, CUPTI and runtime, compiled from the real headers. They hand out
 * addresses with no memory behind them, and behave as those headers describe; they prove nothing
 * about the real libraries. */
#ifndef SUITES_CUDA_STAND_IN_H
#define SUITES_CUDA_STAND_IN_H

#include <cupti.h>
#include <semaphore.h>
#include <stdbool.h>

enum {
    STAND_IN_DEVICES = 2,
    STAND_IN_FIRST_STREAM = 16,
    STAND_IN_PITCH = 512,
    STAND_IN_LEVELS = 2
};

/* A stream, or a pool, of a device other than the current one. */
#define STAND_IN_ON(device) ((void *)(uintptr_t)(STAND_IN_FIRST_STREAM + (device)))

/* The driver exports one, named `stand_in`. */
typedef struct stand_in_state {
    /* For a test to set. */
    CUptiResult subscribe_error;
    bool is_silent;
    CUpti_CallbackId unreported_call;
    bool locks_during_callbacks; /* so that no other thread gets an answer meanwhile */
    CUresult end_of_capture;     /* what cuStreamEndCapture returns */
    size_t memory;               /* of each device; 80 GiB unless set */
    bool refuses_allocations, refuses_frees;
    bool yields_after_frees; /* so that another thread gets the address before the callback */

    /* For a test to read. */
    _Atomic bool is_subscribed;
    _Atomic long contexts_created, allocations, synchronizations, spoiled_captures, frees;

    /* cuStreamSynchronize posts the first, then waits for the second. */
    sem_t stream_is_busy, stream_is_done;

    /* Set by the stand-in CUPTI. */
    void (*_Atomic listener)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
} stand_in_state;

extern stand_in_state stand_in;

/* For a test in Python. */
void stand_in_refuse_subscribers(CUptiResult error);
long stand_in_calls_that_may_wait(void);

/* Of stand_in_library.c, to be looked up in one of its builds. The last two keep a block. */
CUresult library_allocate(CUdeviceptr *address, size_t size);
void library_call(void (*function)(void));
void library_keep(void);
void cublasLtMatmulAlgoGetHeuristic(void);

/* The rest is for the stand-ins themselves. */

struct CUctx_st {
    CUdevice device;
    bool is_alive;
};

size_t stand_in_memory(void);
CUcontext stand_in_context(void);
CUdevice stand_in_device(void);

/* Call before what a capture in progress forbids. */
void stand_in_conflict_with_capture(bool unless_relaxed);

void stand_in_report(CUpti_CallbackId id, const char *name, const void *parameters,
                     CUresult *result);

/* The body of a driver function: evaluates `work` between the two callbacks. */
#define TRACED_AS(function, parameters, work)                                                      \
    stand_in_report(CUPTI_DRIVER_TRACE_CBID_##function, #function, parameters, NULL);              \
    CUresult result = (work);                                                                      \
    stand_in_report(CUPTI_DRIVER_TRACE_CBID_##function, #function, parameters, &result);           \
    return result

#define TRACED(function, work, ...)                                                                \
    function##_params parameters = {__VA_ARGS__};                                                  \
    TRACED_AS(function, &parameters, work)

/* The per-thread twins, which cuda.h declares only in place of the others. */
CUresult cuMemAllocAsync_ptsz(CUdeviceptr *dptr, size_t bytesize, CUstream hStream);
CUresult cuMemFreeAsync_ptsz(CUdeviceptr dptr, CUstream hStream);

#endif
