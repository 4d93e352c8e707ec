#include "meters/cuda/captures.h"

#include "base/own_work.h"
#include "meters/cuda/libraries.h"

#include <pthread.h>

/* A capture beyond this many is forgotten, and may be spoiled once the others have ended. */
enum { MAX_CAPTURES = 256 };

typedef struct capture {
    void *stream;
    const void *thread; /* set for a per-thread stream, which means nothing to other threads */
    const void *context;
    bool is_in_doubt; /* a call to end it has failed, which may or may not have ended it */
} capture;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static capture open[MAX_CAPTURES];
static size_t count;

static capture subject_of(const nv_call *call) {
    void *stream = (void *)(uintptr_t)((const nv_parameters *)call->parameters)->subject;
    /* The legacy stream cannot be captured, so here no stream means the thread's. */
    bool is_per_thread = !stream || stream == NV_STREAM_PER_THREAD;
    return is_per_thread ? (capture){NV_STREAM_PER_THREAD, &this_thread, call->context, false}
                         : (capture){stream, NULL, call->context, false};
}

static capture *find(capture wanted) {
    for (capture *each = open; each < open + count; each++) {
        if (each->stream == wanted.stream && each->thread == wanted.thread) {
            return each;
        }
    }
    return NULL;
}

void captures_call_exit(const nv_call *call) {
    bool succeeded = *call->result == NV_CUDA_SUCCESS;
    bool begins = nv_call_is(call, "cuStreamBeginCapture") && succeeded;
    bool ends = nv_call_is(call, "cuStreamEndCapture");
    if (!begins && !ends && !(nv_call_is(call, "cuStreamDestroy") && succeeded)) {
        return;
    }
    capture subject = subject_of(call);
    pthread_mutex_lock(&lock);
    capture *known = find(subject);
    if (known && ends && !succeeded && !subject.thread) {
        known->is_in_doubt = true;
    } else if (known) {
        *known = open[--count];
    }
    if (begins && count < MAX_CAPTURES) {
        open[count++] = subject;
    }
    pthread_mutex_unlock(&lock);
}

void captures_drop_context(const void *context) {
    pthread_mutex_lock(&lock);
    for (size_t i = count; i-- > 0;) {
        if (open[i].context == context) {
            open[i] = open[--count];
        }
    }
    pthread_mutex_unlock(&lock);
}

static bool has_ended(void *stream) {
    int status = NV_CU_STREAM_CAPTURE_STATUS_NONE;
    nvidia.cuStreamIsCapturing(stream, &status);
    return status == NV_CU_STREAM_CAPTURE_STATUS_NONE;
}

bool captures_are_open(void) {
    pthread_mutex_lock(&lock);
    while (count > 0 && open[0].is_in_doubt) {
        capture doubted = open[0];
        /* Not across a call, since a callback that wants the lock may hold one of the driver's. */
        pthread_mutex_unlock(&lock);
        bool is_over = has_ended(doubted.stream);
        pthread_mutex_lock(&lock);
        capture *known = find(doubted);
        if (!is_over) {
            break;
        }
        if (known && known->is_in_doubt) {
            *known = open[--count];
        }
    }
    bool are_open = count > 0;
    pthread_mutex_unlock(&lock);
    return are_open;
}

void captures_forget(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    count = 0;
}
