#include "base/pages.h"

#include "base/limits.h"
#include "base/own_work.h"

#include <errno.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHUNK_SIZE = 256 * 1024 };

#if defined(__SANITIZE_THREAD__)
#define UNDER_THREAD_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER 1
#endif
#endif

/* A place is free while its start is 0. */
enum { MOST_MAPPINGS = 1 << 15 };
static struct {
    _Atomic uintptr_t start;
    _Atomic size_t size;
} mappings[MOST_MAPPINGS];
static _Atomic size_t places_used, bytes_mapped;

/* Returns the place that `from` had, or MOST_MAPPINGS. */
static size_t replace_start(uintptr_t from, uintptr_t to, size_t places) {
    for (size_t place = 0; place < places; place++) {
        uintptr_t expected = from;
        if (atomic_load_explicit(&mappings[place].start, memory_order_relaxed) == from &&
            atomic_compare_exchange_strong(&mappings[place].start, &expected, to)) {
            return place;
        }
    }
    return MOST_MAPPINGS;
}

static void note_mapping(void *pages, size_t size) {
    size_t place = replace_start(0, (uintptr_t)pages, MOST_MAPPINGS);
    if (place < MOST_MAPPINGS) {
        mappings[place].size = size;
    }
    for (size_t used = places_used;
         used <= place && !atomic_compare_exchange_weak(&places_used, &used, place + 1);) {
    }
}

static size_t places_to_search(void) {
    return places_used < MOST_MAPPINGS ? places_used : MOST_MAPPINGS;
}

bool pages_each(void (*visit)(uintptr_t start, uintptr_t end, void *context), void *context) {
    for (size_t place = 0; place < places_to_search(); place++) {
        uintptr_t start = mappings[place].start;
        if (start) {
            visit(start, start + mappings[place].size, context);
        }
    }
    return places_used <= MOST_MAPPINGS;
}

size_t pages_in_use(void) { return bytes_mapped; }

bool pages_can_spare(size_t size) {
    uint64_t left = address_space_left();
    return left == UINT64_MAX || (size <= left && left - size >= bytes_mapped + size);
}

static THREAD_LOCAL bool insists;

void pages_insist(bool does) { insists = does; }

void *pages_map(size_t size) {
    /* The small ones are needed to say what has happened. */
    if (size > CHUNK_SIZE && !insists && !pages_can_spare(size)) {
        return NULL;
    }
    int saved_errno = errno;
    void *pages = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    if (pages != MAP_FAILED) {
        /* Most of these mappings are sparse; a huge page would make one entry cost 2 MiB. */
        madvise(pages, size, MADV_NOHUGEPAGE);
        note_mapping(pages, size);
        bytes_mapped += size;
    }
    errno = saved_errno;
    return pages == MAP_FAILED ? NULL : pages;
}

void pages_unmap(void *pages, size_t size) {
    if (!pages) {
        return;
    }
    replace_start((uintptr_t)pages, 0, places_to_search());
    bytes_mapped -= size;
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
            arena->has_failed = true;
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

void *arena_grow(arena *arena, void *items, size_t count, size_t size) {
    bool is_full = (count & (count - 1)) == 0;
    void *room = is_full ? arena_take(arena, (count ? 2 * count : 1) * size) : items;
    return room && is_full && count ? memcpy(room, items, count * size) : room;
}

void arena_release(arena *arena) {
    for (struct arena_chunk *chunk = arena->newest, *older; chunk; chunk = older) {
        older = chunk->older;
        pages_unmap(chunk, chunk->size);
    }
    *arena = (struct arena){0};
}
