#include "base/pages.h"

#include <errno.h>
#include <stdalign.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHUNK_SIZE = 256 * 1024, FIRST_CAPACITY = 64 * 1024 };

#if defined(__SANITIZE_THREAD__)
#define UNDER_THREAD_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER 1
#endif
#endif

void *pages_map(size_t size) {
    int saved_errno = errno;
    void *pages = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    if (pages != MAP_FAILED) {
        /* Most of these mappings are sparse; a huge page would make one entry cost 2 MiB. */
        madvise(pages, size, MADV_NOHUGEPAGE);
    }
    errno = saved_errno;
    return pages == MAP_FAILED ? NULL : pages;
}

void pages_unmap(void *pages, size_t size) {
    if (!pages) {
        return;
    }
#ifdef UNDER_THREAD_SANITIZER
    /* It cannot see a raw munmap, and would take the next user of the address for a race. */
    pages_clear(pages, size);
#else
    syscall(SYS_munmap, pages, size);
#endif
}

void pages_clear(void *pages, size_t size) {
    /* The kernel refuses to drop pages that mlockall() has locked. */
    if (madvise(pages, size, MADV_DONTNEED) != 0) {
        memset(pages, 0, size);
    }
}

bool buffer_reserve(buffer *buffer, size_t size) {
    if (size <= buffer->capacity) {
        return true;
    }
    size_t capacity = buffer->capacity ? buffer->capacity : FIRST_CAPACITY;
    while (capacity < size && capacity <= SIZE_MAX / 2) {
        capacity *= 2;
    }
    void *data = capacity < size ? NULL : pages_map(capacity);
    if (!data) {
        return false;
    }
    if (buffer->data) {
        memcpy(data, buffer->data, buffer->capacity);
    }
    buffer_release(buffer);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_release(buffer *buffer) {
    pages_unmap(buffer->data, buffer->capacity);
    buffer->data = NULL;
    buffer->capacity = 0;
}

struct arena_chunk {
    struct arena_chunk *older;
    size_t size, used;
    alignas(max_align_t) char data[];
};

void *arena_take(arena *arena, size_t size) {
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    struct arena_chunk *chunk = arena->newest;
    if (!chunk || chunk->size - sizeof *chunk - chunk->used < size) {
        size_t chunk_size = sizeof *chunk + size < CHUNK_SIZE ? CHUNK_SIZE : sizeof *chunk + size;
        chunk = pages_map(chunk_size);
        if (!chunk) {
            return NULL;
        }
        chunk->older = arena->newest;
        chunk->size = chunk_size;
        arena->newest = chunk;
    }
    chunk->used += size;
    return chunk->data + chunk->used - size;
}

char *arena_copy(arena *arena, const char *string, size_t length) {
    char *copy = arena_take(arena, length + 1);
    return copy ? memcpy(copy, string, length) : NULL;
}

void arena_release(arena *arena) {
    for (struct arena_chunk *chunk = arena->newest, *older; chunk; chunk = older) {
        older = chunk->older;
        pages_unmap(chunk, chunk->size);
    }
    arena->newest = NULL;
}
