/* leakloop's own storage. It comes straight from the kernel, so no meter and no allocator sees it,
 * and it is safe to use from inside malloc. All memory starts zeroed. */
#ifndef LEAKLOOP_BASE_PAGES_H
#define LEAKLOOP_BASE_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether leakloop may take so much more address space. Under `ulimit -v` or `-d` it leaves the
 * program at least as much as it has itself, and so is refused before the program is. */
bool pages_can_spare(size_t size);

/* While it does, this thread takes what it needs. For saying why memory has run out. */
void pages_insist(bool does);

/* Returns NULL on failure, or if a large size cannot be spared. Pages cost nothing until they are
 * written. */
void *pages_map(size_t size);
void pages_unmap(void *pages, size_t size);

/* Zeroes the pages and gives their memory back, but leaves them mapped for any late reader. */
void pages_clear(void *pages, size_t size);

/* In bytes. */
size_t pages_in_use(void);

/* Visits all that is mapped. Returns false if there was too much to keep track of. */
bool pages_each(void (*visit)(uintptr_t start, uintptr_t end, void *context), void *context);

/* A run of bytes that can grow, and move when it does. Starts as {0}. */
typedef struct buffer {
    void *data;
    size_t capacity;
} buffer;

enum { FIRST_CAPACITY = 64 * 1024 };

/* On failure the buffer is left as it was. */
bool buffer_reserve(buffer *buffer, size_t size);
void buffer_release(buffer *buffer);

/* Objects that never move and are released together. Starts as {0}; not thread-safe. */
typedef struct arena {
    struct arena_chunk *newest;
    bool has_failed; /* to give what was asked, at some time */
} arena;

void *arena_take(arena *arena, size_t size);
char *arena_copy(arena *arena, const char *string, size_t length);
void arena_release(arena *arena);

/* Returns `items`, or a copy, with room for one more than `count`; or NULL. The array's room must
 * be a power of two, as it is if it has started as NULL and grown only by this call. */
void *arena_grow(arena *arena, void *items, size_t count, size_t size);

/* Appends to such an array. Returns false when out of memory. */
#define ARENA_ADD(arena, items, count, ...)                                                        \
    __extension__({                                                                                \
        void *room_ = arena_grow(arena, items, count, sizeof *(items));                            \
        room_ && ((items) = room_, (items)[count] = (__VA_ARGS__), ++(count));                     \
    })

#endif
