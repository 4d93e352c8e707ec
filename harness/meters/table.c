#include "meters/cuda/libtorch.h"
#include "meters/gauges.h"
#include "meters/meter.h"

static const meter *const built_in[] = {
    &heap_meter,
    &mmap_meter,
    &touched_meter,
    &unaccounted_meter,
    &fds_meter,
    &threads_meter,
    &opencl_bytes_meter,
    &opencl_objects_meter,
    &cuda_meter,
    &rss_meter,
    &children_meter,
    &jemalloc_allocated_meter,
    &jemalloc_active_meter,
    &jemalloc_resident_meter,
};

enum { BUILT_IN = sizeof built_in / sizeof(const meter *) };

size_t meter_count(void) { return BUILT_IN + gauge_count() + libtorch_lacks_gauges(); }

const meter *meter_at(size_t index) {
    return index < BUILT_IN                   ? built_in[index]
           : index - BUILT_IN < gauge_count() ? gauge_at(index - BUILT_IN)
                                              : &libtorch_meter;
}
