/* Each kind of memory, through the stand-in driver. */
#include "device_loops.h"

enum { SIZE = 1000, ITERATIONS = 64, RING = 5000 };

/* Each returns the name by which its block is freed. */

static uint64_t plain(void) {
    CUdeviceptr address;
    must(cuMemAlloc(&address, SIZE));
    return address;
}

static uint64_t pitched(void) {
    CUdeviceptr address;
    size_t pitch;
    must(cuMemAllocPitch(&address, &pitch, 100, 3, 4));
    return address;
}

static uint64_t managed(void) {
    CUdeviceptr address;
    must(cuMemAllocManaged(&address, SIZE, CU_MEM_ATTACH_GLOBAL));
    return address;
}

static uint64_t stream_ordered(void) { return allocate_on(1, SIZE); }

static uint64_t per_thread(void) {
    CUdeviceptr address;
    must(cuMemAllocAsync_ptsz(&address, SIZE, NULL));
    return address;
}

static uint64_t pooled(void) {
    CUdeviceptr address;
    must(cuMemAllocFromPoolAsync(&address, SIZE, STAND_IN_ON(1), NULL));
    return address;
}

static uint64_t pinned(void) {
    void *address;
    must(cuMemAllocHost(&address, SIZE));
    return (uintptr_t)address;
}

static uint64_t pinned_with_flags(void) {
    void *address;
    must(cuMemHostAlloc(&address, SIZE, CU_MEMHOSTALLOC_PORTABLE));
    return (uintptr_t)address;
}

static uint64_t next_address(void) {
    static uint64_t address;
    return address += SIZE;
}

static uint64_t registered(void) {
    uint64_t address = next_address();
    must(cuMemHostRegister((void *)address, SIZE, 0));
    return address;
}

static uint64_t unmapped_on(CUdevice device) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp where = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    must(cuMemCreate(&handle, SIZE, &where, 0));
    return handle;
}

static uint64_t unmapped(void) { return unmapped_on(1); }

static uint64_t map(uint64_t handle) {
    uint64_t address = next_address();
    must(cuMemMap(address, SIZE, 0, handle, 0));
    return address;
}

static uint64_t released_but_mapped(void) {
    uint64_t handle = unmapped_on(0), address = map(handle);
    must(cuMemRelease(handle));
    return address;
}

static uint64_t mapped_twice_unmapped_once(void) {
    uint64_t handle = unmapped(), first = map(handle), second = map(handle);
    must(cuMemRelease(handle));
    must(cuMemUnmap(first, SIZE));
    return second;
}

static uint64_t retained_after_release(void) {
    CUmemGenericAllocationHandle handle;
    uint64_t address = released_but_mapped();
    must(cuMemRetainAllocationHandle(&handle, (void *)(address + 1)));
    must(cuMemUnmap(address, SIZE));
    return handle;
}

static uint64_t retained_before_release(void) {
    CUmemGenericAllocationHandle handle = unmapped();
    uint64_t address = map(handle);
    must(cuMemRetainAllocationHandle(&handle, (void *)address));
    must(cuMemUnmap(address, SIZE));
    must(cuMemRelease(handle));
    return handle;
}

static uint64_t two_adjacent_mappings(void) {
    uint64_t first = released_but_mapped();
    released_but_mapped();
    return first;
}

static uint64_t flat_array(void) {
    CUarray array;
    must(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){10, 0, CU_AD_FORMAT_FLOAT, 2}));
    return (uintptr_t)array;
}

static uint64_t solid_array(void) {
    CUarray array;
    must(cuArray3DCreate(&array, &(CUDA_ARRAY3D_DESCRIPTOR){3, 5, 7, CU_AD_FORMAT_HALF, 1, 0}));
    return (uintptr_t)array;
}

static uint64_t mipmap(void) {
    CUmipmappedArray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {8, 8, 3, CU_AD_FORMAT_SIGNED_INT8, 4, CUDA_ARRAY3D_LAYERED};
    must(cuMipmappedArrayCreate(&array, &shape, STAND_IN_LEVELS));
    return (uintptr_t)array;
}

static CUresult free_plain(uint64_t name) { return cuMemFree(name); }
static CUresult free_async(uint64_t name) { return cuMemFreeAsync(name, NULL); }
static CUresult free_per_thread(uint64_t name) { return cuMemFreeAsync_ptsz(name, NULL); }
static CUresult free_pinned(uint64_t name) { return cuMemFreeHost((void *)name); }
static CUresult unregister(uint64_t name) { return cuMemHostUnregister((void *)name); }
static CUresult release(uint64_t name) { return cuMemRelease(name); }
static CUresult unmap(uint64_t name) { return cuMemUnmap(name, SIZE); }
static CUresult unmap_both(uint64_t name) { return cuMemUnmap(name, (size_t)2 * SIZE); }
static CUresult free_array(uint64_t name) { return cuArrayDestroy((CUarray)name); }
static CUresult free_mipmap(uint64_t name) {
    return cuMipmappedArrayDestroy((CUmipmappedArray)name);
}

static const struct kind {
    uint64_t (*acquire)(void);
    CUresult (*release)(uint64_t name);
    int size;
    bool outlives_context;
    const char *target;
} kinds[] = {
    {plain, free_plain, SIZE, false, "device memory on device 0"},
    {pitched, free_plain, 3 * STAND_IN_PITCH, false, "pitched memory on device 0"},
    {managed, free_plain, SIZE, false, "managed memory on device 0"},
    {stream_ordered, free_async, SIZE, true, "stream-ordered memory on device 1"},
    {per_thread, free_per_thread, SIZE, true, "stream-ordered memory on device 0"},
    {pooled, free_plain, SIZE, true, "stream-ordered memory on device 1"},
    {pinned, free_pinned, SIZE, false, "pinned memory on the host"},
    {pinned_with_flags, free_pinned, SIZE, false, "pinned memory on the host"},
    {flat_array, free_array, 10 * 4 * 2, false, "array on device 0"},
    {solid_array, free_array, 3 * 5 * 7 * 2, false, "array on device 0"},
    {mipmap, free_mipmap, (8 * 8 + 4 * 4) * 3 * 4, false, "array on device 0"},
    {released_but_mapped, unmap, SIZE, true, "virtual memory on device 0"},
    {two_adjacent_mappings, unmap_both, 2 * SIZE, true, "virtual memory on device 0"},
    {unmapped, release, SIZE, true, "virtual memory on device 1"},
    {mapped_twice_unmapped_once, unmap, SIZE, true, "virtual memory on device 1"},
    {retained_after_release, release, SIZE, true, "virtual memory on device 0"},
    {retained_before_release, release, SIZE, true, "virtual memory on device 1"},
    {registered, unregister, SIZE, false, "registered memory on the host"},
};

/* The stand-in can tell the size of only this many, when they are from before the loop. */
enum { KINDS_WITH_KNOWN_SIZE = 12 };

static const struct kind *kind;

static NOINLINE void forgets_to_free(long i) {
    (void)i;
    kind->acquire();
    keep(NULL);
}

START_TEST(a_leak_is_exact_and_named) {
    kind = &kinds[_i];
    json_t *result = run_loop(forgets_to_free, WITH(.iterations = ITERATIONS));
    json_t *finding = assert_device_leak(result, kind->size, kind->target);
    ck_assert_str_eq(string_at(finding, "unit"), "bytes");
    ck_assert_ptr_nonnull(frame_in(at(finding, "sites.0"), "forgets_to_free"));
    ck_assert_double_eq(number_at(about(result, "meters", "cuda"), "final"),
                        ITERATIONS * kind->size);
}
END_TEST

static void frees(long i) {
    (void)i;
    must(kind->release(kind->acquire()));
}

START_TEST(what_is_freed_balances) {
    kind = &kinds[_i];
    assert_nothing_held(run_loop(frees, NULL));
}
END_TEST

static void destroys_the_context(long i) {
    (void)i;
    CUcontext context;
#if CUDA_VERSION >= 13000
    must(cuCtxCreate(&context, NULL, 0, 0));
#else
    must(cuCtxCreate(&context, 0, 0));
#endif
    kind->acquire();
    must(cuCtxDestroy(context));
}

START_TEST(a_context_takes_only_its_own_kinds_with_it) {
    kind = &kinds[_i];
    json_t *result = run_loop(destroys_the_context, WITH(.iterations = ITERATIONS));
    if (kind->outlives_context) {
        assert_device_leak(result, kind->size, kind->target);
    } else {
        assert_nothing_held(result);
    }
}
END_TEST

static uint64_t ring[RING];

static void replaces_the_oldest(long i) {
    uint64_t fresh = kind->acquire();
    must(kind->release(ring[i]));
    ring[i] = fresh;
}

START_TEST(a_ring_from_before_the_loop_is_no_leak) {
    kind = &kinds[_i];
    for (size_t i = 0; i < RING; i++) {
        ring[i] = kind->acquire();
    }
    json_t *result = run_loop(replaces_the_oldest, NULL);
    assert_verdict(result, "clean", "bounded");
    ck_assert_double_eq(number_at(about(result, "meters", "cuda"), "final"), 0);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("cuda/kinds");
    TCase *tests = add_device_case(suite, "kinds");
    add_table_test(tests, a_leak_is_exact_and_named, kinds);
    add_table_test(tests, what_is_freed_balances, kinds);
    add_table_test(tests, a_context_takes_only_its_own_kinds_with_it, kinds);
    tcase_add_loop_test(tests, a_ring_from_before_the_loop_is_no_leak, 0, KINDS_WITH_KNOWN_SIZE);
    return suite_run(suite);
}
