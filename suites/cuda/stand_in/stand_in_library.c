/* Built under the names of libtorch's and NVIDIA's libraries, which is how leakloop knows them. The
 * empty statements keep each function's frame on the stack. */
#include "stand_in.h"

#include <stdlib.h>

CUresult library_allocate(CUdeviceptr *address, size_t size) {
    CUresult result = cuMemAlloc(address, size);
    __asm__ volatile("");
    return result;
}

void library_call(void (*function)(void)) {
    function();
    __asm__ volatile("");
}

static void *volatile newest_entry;

__attribute__((noinline)) void library_keep(void) {
    void **entry = calloc(1, 2000);
    if (entry) {
        *entry = newest_entry;
        newest_entry = entry;
    }
}

void cublasLtMatmulAlgoGetHeuristic(void) {
    library_keep();
    __asm__ volatile("");
}
