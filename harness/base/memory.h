/* Reads the process's memory, or its copy's, through the kernel, so that no address can cause a
 * fault. It takes no lock. */
#ifndef LEAKLOOP_BASE_MEMORY_H
#define LEAKLOOP_BASE_MEMORY_H

#include "base/list.h"

#include <stdint.h>
#include <sys/types.h>

typedef struct span {
    uintptr_t start, end;
} span;

static inline bool span_holds(span span, uintptr_t address) {
    return address >= span.start && address < span.end;
}

/* One of the kernel's mappings. */
typedef struct region {
    span span;
    bool is_file, is_shared, is_device;
    bool is_closed;         /* to any access */
    bool is_named;          /* by its file, or by the kernel as the heap and the stack are */
    bool may_hold_pointers; /* not a read-only file, nor a device */
    size_t most_used;       /* of its bytes; known only where there is no page map */
} region;

typedef struct memory {
    LIST(region) regions;
    int page_map, file;
    bool prefers_file;
    buffer copy;
    span copied;
    bool missed_some; /* of the memory that is in use */
} memory;

/* These return false if nothing can be read. Close it in either case. The first two list no
 * regions, and are enough for memory_read() and `page_map`. The last is for use inside a copy.
 */
bool memory_open_briefly(memory *memory);
bool memory_open_child(memory *memory, pid_t child);
bool memory_open(memory *memory);
bool memory_open_copy(memory *memory);
void memory_close(memory *memory);

/* Returns NULL if the address is not mapped. */
const region *memory_region_at(const memory *memory, uintptr_t address);

/* Narrows `room` to the guard pages around `address`. From 2.42 glibc guards stacks so that the
 * kernel shows neighbouring ones as one region. */
span memory_between_guards(const memory *memory, span room, uintptr_t address);

bool memory_read(memory *memory, uintptr_t address, void *into, size_t size);

typedef void words_visitor(uintptr_t address, const uintptr_t *words, size_t count, void *context);

/* Visits the whole, aligned words of `wanted`, less pages that were never touched. The caller will
 * next want memory up to `ahead`, which saves system calls. */
void memory_each_word(memory *memory, span wanted, uintptr_t ahead, words_visitor *visit,
                      void *context);

#endif
