/* What the driver's memory calls mean for the ledger. Both run inside CUPTI's callback, as own
 * work, in pairs on the calling thread. */
#ifndef LEAKLOOP_METERS_CUDA_CALLS_H
#define LEAKLOOP_METERS_CUDA_CALLS_H

#include "meters/cuda/ledger.h"
#include "meters/cuda/nvidia.h"

/* What must be known before a call frees something, kept until its outcome is. */
typedef struct pending_free {
    bool is_due;
    withdrawal withdrawal;
    cuda_block earlier; /* what the driver says of a block that the ledger does not know */
} pending_free;

pending_free memory_call_enter(uint32_t id, const nv_call *call);
void memory_call_exit(uint32_t id, const nv_call *call, const pending_free *pending);

#endif
