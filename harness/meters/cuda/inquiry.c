#include "meters/cuda/inquiry.h"

#include "base/fork.h"
#include "base/own_work.h"
#include "base/quiet_thread.h"
#include "meters/cuda/arrays.h"
#include "meters/cuda/libraries.h"

#include <pthread.h>
#include <time.h>

/* An answer takes microseconds, unless the driver makes it wait for the callback to end. */
enum { PATIENCE_SECONDS = 2 };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static bool has_given_up; /* for good, since the late thread still has `inquiry` */
static struct {
    inquiry_kind kind;
    uint64_t name;
    void *context;
    cuda_block block;
} inquiry;

static THREAD_LOCAL bool is_asking;

void inquire_about_address(uint64_t address, cuda_block *block) {
    int questions[] = {NV_CU_POINTER_ATTRIBUTE_RANGE_SIZE, NV_CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                       NV_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    size_t size = 0;
    unsigned type = 0;
    int device = -1;
    void *answers[] = {&size, &type, &device};
    int result = nvidia.cuPointerGetAttributes(sizeof questions / sizeof *questions, questions,
                                               answers, address);
    if (result == NV_CUDA_SUCCESS && type != 0) {
        bool on_host = type == NV_CU_MEMORYTYPE_HOST || device < 0;
        block->place = on_host ? HOST_PLACE : place_of_device((unsigned)device);
        block->size = (int64_t)size;
    }
}

static int64_t size_of_array(uint64_t array) {
    nv_shape shape;
    return nvidia.cuArray3DGetDescriptor_v2(&shape, array) == NV_CUDA_SUCCESS ? array_size(shape, 1)
                                                                              : 0;
}

static int64_t size_of_mipmap(uint64_t mipmap) {
    int64_t size = 0;
    uint64_t array;
    for (unsigned level = 0;
         nvidia.cuMipmappedArrayGetLevel(&array, mipmap, level) == NV_CUDA_SUCCESS; level++) {
        size += size_of_array(array);
    }
    return size;
}

static void *ask(void *unused) {
    is_asking = true;
    void *context = inquiry.context;
    if (inquiry.kind == ABOUT_ADDRESS) {
        inquire_about_address(inquiry.name, &inquiry.block);
    } else if (context && nvidia.cuCtxPushCurrent_v2(context) == NV_CUDA_SUCCESS) {
        inquiry.block.size = inquiry.kind == ABOUT_ARRAY ? size_of_array(inquiry.name)
                                                         : size_of_mipmap(inquiry.name);
        nvidia.cuCtxPopCurrent_v2(&context);
    }
    return unused;
}

static bool ask_on_a_thread(void) {
    pthread_t asker;
    bool started = quiet_thread_start(&asker, NULL, ask, NULL);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    has_given_up = started && pthread_timedjoin_np(asker, NULL, &deadline) != 0;
    if (has_given_up) {
        pthread_detach(asker);
    }
    return started && !has_given_up;
}

void inquire_from_callback(inquiry_kind kind, uint64_t name, void *context, cuda_block *block) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&turn);
    if (!has_given_up) {
        inquiry = (__typeof__(inquiry)){kind, name, context, *block};
        *block = ask_on_a_thread() ? inquiry.block : *block;
    }
    pthread_mutex_unlock(&turn);
    pthread_setcancelstate(cancel_state, NULL);
}

bool inquiry_is_asking(void) { return is_asking; }

static void reset_turn(void) { turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }
IN_FORKED_CHILD(reset_turn);
