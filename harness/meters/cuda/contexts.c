#include "meters/cuda/contexts.h"

#include "base/lock.h"
#include "meters/cuda/captures.h"
#include "meters/cuda/libraries.h"

#include <stdatomic.h>

/* Contexts beyond this many are still counted, but not waited for. */
enum { MAX_CONTEXTS = 256 };

/* After the first, the borrower is deep inside the driver, where only the end of that very context
 * can hurt it. The end waits for the same work in any case, so it can afford the second. */
enum { ENTRY_PATIENCE_NAPS = 1000, END_PATIENCE_NAPS = 100000 };

/* No lock: every call comes here, and the driver may hold its own lock at a context's end. */
static struct {
    void *_Atomic context;
    _Atomic bool used;
} known[MAX_CONTEXTS];
static _Atomic size_t slots_used;

/* Each side announces itself and then looks at the other, so at least one of them sees it. */
static _Atomic int hazards;
static _Atomic bool is_borrowing;
static void *_Atomic borrowed;

static bool is_hazard(const nv_call *call) {
    return nv_call_is(call, "cuStreamBeginCapture") || nv_call_is(call, "cuCtxDestroy") ||
           nv_call_is(call, "cuCtxDetach") || nv_call_is(call, "cuGreenCtxDestroy") ||
           nv_call_is(call, "cuDevicePrimaryCtxRelease") ||
           nv_call_is(call, "cuDevicePrimaryCtxReset");
}

void contexts_call_enter(const nv_call *call) {
    if (is_hazard(call)) {
        hazards++;
        for (int waited = 0; is_borrowing && waited < ENTRY_PATIENCE_NAPS; waited++) {
            nap();
        }
    }
}

static void note_use(void *context) {
    for (size_t i = 0; i < slots_used; i++) {
        if (known[i].context == context) {
            known[i].used = true;
            return;
        }
    }
    /* Two threads may each give the same context a slot, which does no harm. */
    for (size_t i = 0; i < MAX_CONTEXTS; i++) {
        void *vacant = NULL;
        if (atomic_compare_exchange_strong(&known[i].context, &vacant, context)) {
            known[i].used = true;
            size_t used = slots_used;
            while (used <= i && !atomic_compare_exchange_weak(&slots_used, &used, i + 1)) {
            }
            return;
        }
    }
}

void contexts_call_exit(const nv_call *call) {
    captures_call_exit(call);
    if (is_hazard(call)) {
        hazards--;
    } else if (*call->result == NV_CUDA_SUCCESS && call->context && !nv_call_is(call, "cuCtx") &&
               !nv_call_is(call, "cuDevice")) {
        /* Those give no work, and succeed with a destroyed context still current. */
        note_use(call->context);
    }
}

void contexts_note_end(void *context) {
    for (size_t i = 0; i < slots_used; i++) {
        void *ending = context;
        atomic_compare_exchange_strong(&known[i].context, &ending, NULL);
    }
    captures_drop_context(context);
    for (int waited = 0; borrowed == context && waited < END_PATIENCE_NAPS; waited++) {
        nap();
    }
}

/* Returns false, and borrows nothing, while the program does something that it would disturb. */
static bool begin_borrowing(void) {
    is_borrowing = true;
    is_borrowing = hazards == 0 && !captures_are_open();
    return is_borrowing;
}

static bool work_in(void *context, void (*work)(void *argument), void *argument) {
    borrowed = context;
    bool is_current = context && nvidia.cuCtxPushCurrent_v2(context) == NV_CUDA_SUCCESS;
    if (is_current) {
        work(argument);
        nvidia.cuCtxPopCurrent_v2(&context);
    }
    borrowed = NULL;
    return is_current;
}

/* Asking about the default stream fails, harmlessly, while a blocking stream is being captured.
 * That finds a capture from before the loop. */
static void synchronize(void *unused) {
    (void)unused;
    int status;
    if (nvidia.cuStreamIsCapturing(NV_STREAM_LEGACY, &status) == NV_CUDA_SUCCESS) {
        nvidia.cuCtxSynchronize();
    }
}

void contexts_synchronize(void) {
    for (size_t i = 0; i < slots_used; i++) {
        if (known[i].used && begin_borrowing()) {
            known[i].used = false;
            work_in(known[i].context, synchronize, NULL);
            is_borrowing = false;
        }
    }
}

/* Retaining a primary context that is not active would create it. */
static bool work_in_primary(int device, void (*work)(void *argument), void *argument) {
    void *context;
    if (!cuda_device_is_in_use(device) ||
        nvidia.cuDevicePrimaryCtxRetain(&context, device) != NV_CUDA_SUCCESS) {
        return false;
    }
    bool done = work_in(context, work, argument);
    nvidia.cuDevicePrimaryCtxRelease_v2(device);
    return done;
}

static bool work_in_any(void (*work)(void *argument), void *argument) {
    void *current = NULL;
    if (nvidia.cuCtxGetCurrent(&current) == NV_CUDA_SUCCESS && current) {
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
    for (int device = 0; device < devices; device++) {
        if (work_in_primary(device, work, argument)) {
            return true;
        }
    }
    return false;
}

bool contexts_borrow(void (*work)(void *argument), void *argument) {
    bool done = begin_borrowing() && work_in_any(work, argument);
    is_borrowing = false;
    return done;
}

void contexts_forget(void) {
    for (size_t i = 0; i < slots_used; i++) {
        known[i].context = NULL;
    }
    slots_used = 0;
    hazards = 0;
    is_borrowing = false;
    borrowed = NULL;
    captures_forget();
}
