#include "meters/cuda/callback.h"

#include "base/fork.h"
#include "base/own_work.h"
#include "meters/cuda/calls.h"
#include "meters/cuda/contexts.h"
#include "meters/cuda/inquiry.h"

#include <errno.h>

static _Atomic bool is_listening;
static _Atomic unsigned subscription, calls_in_flight;

static THREAD_LOCAL struct {
    unsigned subscription;
    unsigned depth; /* only the outermost call is the program's */
    bool in_own_calls, hides_host_work;
    uint64_t calls_heard;
    pending_free pending;
} here;

/* What the driver takes from the host during a call is its own affair, except in these. Each comes
 * with its undoing, or the host meters would see only one side. */
static bool host_work_is_the_programs(const nv_call *call) {
    static const char *const prefixes[] = {
        /* Objects that no other meter would see leaking. */
        "cuEventCreate", "cuEventDestroy", "cuStreamCreate", "cuStreamDestroy", "cuGraphCreate",
        "cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphClone", "cuGraphDestroy",
        "cuGraphInstantiate", "cuGraphExecDestroy", "cuModuleLoad", "cuModuleUnload",
        "cuLibraryLoad", "cuLibraryUnload", "cuMemPoolCreate", "cuMemPoolDestroy", "cuTexObject",
        "cuSurfObject", "cuMemAddress", "cuLink", "cuGreenCtx",
        /* A thread that these start may run the program's code, and must not inherit own work. */
        "cuCtxCreate", "cuCtxDestroy", "cuDevicePrimaryCtx", "cuLaunchHostFunc",
        "cuStreamAddCallback", "cuGraphAddHostNode", "cuUserObject"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (nv_call_is(call, prefixes[i])) {
            return true;
        }
    }
    return false;
}

static void stop_hiding(void) {
    if (here.hides_host_work) {
        here.hides_host_work = false;
        own_work_end();
    }
}

static void drop_stale_call(void) {
    if (here.subscription != subscription) {
        here.subscription = subscription;
        here.depth = 0;
        stop_hiding();
    }
}

static void on_enter(uint32_t id, const nv_call *call) {
    if (here.depth > 0) {
        here.depth++;
        return;
    }
    /* Counted first, so that whoever stops listening either sees this call or is seen by it. */
    calls_in_flight++;
    if (!is_listening) {
        calls_in_flight--;
        return;
    }
    here.depth = 1;
    if (!here.in_own_calls) {
        contexts_call_enter(call);
    }
    here.pending = memory_call_enter(id, call);
    if (!host_work_is_the_programs(call)) {
        here.hides_host_work = true;
        own_work_begin();
    }
}

static void on_exit_from(uint32_t id, const nv_call *call) {
    if (here.depth == 0 || --here.depth > 0) {
        return;
    }
    memory_call_exit(id, call, &here.pending);
    if (!here.in_own_calls) {
        contexts_call_exit(call);
    }
    stop_hiding();
    here.calls_heard++;
    calls_in_flight--;
}

void cuda_callback(void *unused, int domain, uint32_t id, const void *data) {
    (void)unused;
    if (inquiry_is_asking()) {
        return;
    }
    int saved_errno = errno;
    fork_notice();
    own_work_begin();
    drop_stale_call();
    if (domain == NV_CUPTI_CB_DOMAIN_DRIVER_API) {
        const nv_call *call = data;
        (call->site == NV_CUPTI_API_ENTER ? on_enter : on_exit_from)(id, call);
    } else if (domain == NV_CUPTI_CB_DOMAIN_RESOURCE &&
               id == NV_CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        /* What CUPTI says of a resource starts with its context. */
        void *context = *(void *const *)data;
        contexts_note_end(context);
        cuda_ledger_drop_context(context);
    }
    own_work_end();
    errno = saved_errno;
}

void callback_reset(void) {
    is_listening = false;
    subscription++;
    calls_in_flight = 0;
    contexts_forget();
    drop_stale_call();
}

void callback_listen(bool listening) { is_listening = listening; }

bool callback_is_idle(void) { return calls_in_flight == 0; }

uint64_t callback_calls_heard(void) { return here.calls_heard; }

void callback_own_calls(bool beginning) { here.in_own_calls = beginning; }
