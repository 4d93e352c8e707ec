/* Where glibc keeps a thread's variables. A thread's descriptor is what pthread_self() gives.
 *
 *   x86-64   stack | variables | descriptor, which starts with a header
 *   Arm      stack | descriptor | header | variables
 */
#ifndef LEAKLOOP_ARCH_THREAD_LAYOUT_H
#define LEAKLOOP_ARCH_THREAD_LAYOUT_H

#include "arch/processor.h"
#include "base/memory.h"

/* The outermost frame is no further than this below the static storage, or the main thread's
 * arguments. On Arm, glibc leaves the room of one more descriptor unused. */
enum { OUTERMOST_ROOM = STORAGE_PRECEDES_DESCRIPTOR ? 512 : 4096 };

/* As glibc tells them to debuggers and sanitizers. */
typedef struct thread_sizes {
    size_t static_storage, descriptor;
} thread_sizes;

/* The descriptor, and the variables of the files that were loaded at the start. */
static inline span thread_static_storage(thread_sizes sizes, uintptr_t descriptor) {
    uintptr_t end = descriptor + sizes.descriptor;
    return STORAGE_PRECEDES_DESCRIPTOR ? (span){end - sizes.static_storage, end}
                                       : (span){descriptor, end + sizes.static_storage};
}

/* Of a file's variables, which the loader has placed `offset` from the header. */
static inline uintptr_t thread_static_variables(thread_sizes sizes, uintptr_t descriptor,
                                                size_t offset) {
    return STORAGE_PRECEDES_DESCRIPTOR ? descriptor - offset
                                       : descriptor + sizes.descriptor + offset;
}

/* The word in the header that leads to the table of each file's variables. */
static inline uintptr_t thread_table_slot(thread_sizes sizes, uintptr_t descriptor) {
    return descriptor + (STORAGE_PRECEDES_DESCRIPTOR ? sizeof(uintptr_t) : sizes.descriptor);
}

/* The descriptor with its header, which is all that still counts once the thread has ended. */
static inline span thread_record(thread_sizes sizes, uintptr_t descriptor) {
    size_t header = STORAGE_PRECEDES_DESCRIPTOR ? 0 : 2 * sizeof(uintptr_t);
    return (span){descriptor, descriptor + sizes.descriptor + header};
}

#endif
