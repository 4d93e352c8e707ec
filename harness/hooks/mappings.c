/* The mmap meter: mappings that the program makes itself, not those of its allocator or of libc.
 * They are recorded outside loops too, which costs little beside the system call and tells exactly
 * what a loop unmaps. */
#undef _FILE_OFFSET_BITS /* It would rename mmap to mmap64, and both are defined here. */

#include "hooks/mappings.h"

#include "base/files.h"
#include "hooks/heap/allocator.h"
#include "hooks/holdings.h"
#include "meters/faults.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ranges mapped;
static holdings totals = {.meter = &mmap_meter};
static extent allocator_code;
static bool is_incomplete; /* unlike a lost count, this outlasts the loop */
static _Atomic int64_t smallest_refused;
static THREAD_LOCAL int64_t bytes_mapped_here;

static void observe(const range *range, int sign) {
    amount change = {sign * (int64_t)(range->end - range->start), sign};
    bytes_mapped_here += change.size;
    holdings_count(&totals, range->origin, change);
}

static uintptr_t page_end(uintptr_t start, size_t length) {
    uintptr_t page = (uintptr_t)getpagesize();
    return (start + length + page - 1) / page * page;
}

static void *system_mmap(void *address, size_t length, int protection, int flags, int fd,
                         off_t offset) {
    return (void *)syscall(SYS_mmap, address, length, protection, flags, fd, offset);
}

static int system_munmap(void *address, size_t length) {
    return (int)syscall(SYS_munmap, address, length);
}

/* jemalloc maps memory while it starts up, when dlsym could call back into it. Until the library is
 * initialised, calls therefore go straight to the kernel. */
static __typeof__(&mmap) next_mmap = system_mmap;
static __typeof__(&munmap) next_munmap = system_munmap;

__attribute__((constructor)) static void find_next(void) {
    next_mmap = NEXT(mmap) ? NEXT(mmap) : system_mmap;
    next_munmap = NEXT(munmap) ? NEXT(munmap) : system_munmap;
    allocator_code = allocator_extent();
}

static bool is_the_programs(const void *caller) {
    return !doing_own_work() && !extent_holds(allocator_code, caller);
}

/* The lock is held across the system call: otherwise another thread could map an address and record
 * it before this one has struck it out. */
static void call_begin(void) {
    own_work_begin(); /* A signal handler that maps memory must not wait for the lock. */
    pthread_mutex_lock(&lock);
}

static void call_end(void) {
    pthread_mutex_unlock(&lock);
    own_work_end();
}

static void record_unmapped(const void *address, size_t length) {
    uintptr_t start = (uintptr_t)address;
    if (!ranges_cut(&mapped, start, page_end(start, length), observe)) {
        totals.lost_count = is_incomplete = true;
    }
}

static void record_mapped(const void *address, size_t length, origin origin, const void *caller) {
    uintptr_t start = (uintptr_t)address;
    record_unmapped(address, length); /* MAP_FIXED replaces what was there. */
    size_t key = origin_key(caller, __builtin_frame_address(0));
    bool has_origin = !origin.stack && LOAD(heap_census.is_kept) && origin_is_wanted(key) &&
                      origin_take(address, key, NO_SITE);
    if (!ranges_add(&mapped, (range){start, start + length, origin, caller, has_origin}, observe)) {
        totals.lost_count = is_incomplete = true;
    }
}

static void *map(void *address, size_t length, int protection, int flags, int fd, off_t offset,
                 const void *caller) {
    if (!is_the_programs(caller)) {
        return next_mmap(address, length, protection, flags, fd, offset);
    }
    origin origin = holdings_origin(&totals);
    call_begin();
    void *result = next_mmap(address, length, protection, flags, fd, offset);
    if (result != MAP_FAILED) {
        record_mapped(result, length, origin, caller);
    } else if (errno == ENOMEM) {
        note_smallest(&smallest_refused, length);
    }
    call_end();
    return result;
}

EXPORT void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset) {
    return map(address, length, protection, flags, fd, offset, __builtin_return_address(0));
}

EXPORT void *mmap64(void *address, size_t length, int protection, int flags, int fd,
                    off64_t offset) {
    return map(address, length, protection, flags, fd, offset, __builtin_return_address(0));
}

EXPORT int munmap(void *address, size_t length) {
    if (!is_the_programs(__builtin_return_address(0))) {
        return next_munmap(address, length);
    }
    call_begin();
    int result = next_munmap(address, length);
    if (result == 0) {
        record_unmapped(address, length);
    }
    call_end();
    return result;
}

EXPORT void *mremap(void *address, size_t old_length, size_t length, int flags, ...) {
    enum { KEEPS_OLD_MAPPING = 4 }; /* MREMAP_DONTUNMAP, which older headers lack */
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & MREMAP_FIXED ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (!is_the_programs(__builtin_return_address(0))) {
        return (void *)syscall(SYS_mremap, address, old_length, length, flags, target);
    }
    origin origin = holdings_origin(&totals);
    call_begin();
    void *result = (void *)syscall(SYS_mremap, address, old_length, length, flags, target);
    if (result != MAP_FAILED) {
        if (old_length > 0 && !(flags & KEEPS_OLD_MAPPING)) {
            record_unmapped(address, old_length);
        }
        record_mapped(result, length, origin, __builtin_return_address(0));
    }
    call_end();
    return result;
}

void mappings_lock(void) { call_begin(); }

void mappings_unlock(void) { call_end(); }

void mappings_each(void (*visit)(const range *range, bool is_from_loop, void *context),
                   void *context) {
    for (size_t i = mapped.length; i > 0; i--) {
        const range *each = (const range *)mapped.storage.data + i - 1;
        /* What the allocator mapped while it started up could not be told apart then. */
        if (!extent_holds(allocator_code, each->caller)) {
            visit(each, holdings_is_current(&totals, each->origin), context);
        }
    }
}

const char *mappings_gap(void) {
    return is_incomplete ? "the record of the program's mappings is incomplete" : NULL;
}

static bool sees_planted_mapping(void) {
    __typeof__(&mmap) acquire = program_definition("mmap");
    __typeof__(&munmap) release = program_definition("munmap");
    int64_t page = getpagesize(), before = bytes_mapped_here;
    unsigned depth = own_work_suspend();
    void *planted = acquire(NULL, (size_t)page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int64_t during = bytes_mapped_here;
    if (planted != MAP_FAILED) {
        release(planted, (size_t)page);
    }
    own_work_resume(depth);
    return during == before + page && bytes_mapped_here == before;
}

static void set_loop(bool running) {
    pthread_mutex_lock(&lock);
    holdings_set_loop(&totals, running);
    pthread_mutex_unlock(&lock);
}

static meter_state mmap_start(const meter *meter, meter_setup *setup) {
    (void)meter;
    set_loop(true);
    if (!sees_planted_mapping()) {
        set_loop(false);
        explain_bypass("mmap", "mmap", setup->explanation);
        return METER_BLIND;
    }
    uint64_t most_mappings = 65530; /* the kernel's default */
    file_read_number("/proc/sys/vm/max_map_count", 0, &most_mappings);
    setup->cap = (amount){setup->byte_cap, (int64_t)most_mappings / 4};
    return METER_MEASURING;
}

static reading mmap_read(const meter *meter, uint64_t iteration) {
    (void)meter;
    (void)iteration;
    pthread_mutex_lock(&lock);
    reading reading = holdings_read(&totals);
    reading.refused = atomic_exchange(&smallest_refused, 0);
    pthread_mutex_unlock(&lock);

    return reading;
}

static void mmap_stop(const meter *meter) {
    (void)meter;
    set_loop(false);
}

static void mmap_trace(size_t site) {
    (void)site;
    totals.tracing = true;
}

/* Taking the lock before a fork could deadlock with a library that maps under a lock of its own. */
static void mmap_forked(void) {
    if (pthread_mutex_trylock(&lock) == 0) {
        pthread_mutex_unlock(&lock);
    } else {
        mapped = (ranges){0}; /* Another thread was half way through a change. */
        is_incomplete = true;
    }
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    holdings_set_loop(&totals, false);
}

const meter mmap_meter = {
    .name = "mmap",
    .unit = LEAKLOOP_BYTES,
    .start = mmap_start,
    .read = mmap_read,
    .stop = mmap_stop,
    .trace = mmap_trace,
    .forked = mmap_forked,
};
