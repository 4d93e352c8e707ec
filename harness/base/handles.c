#include "base/handles.h"

#include <stdalign.h>
#include <string.h>

typedef struct handle_node {
    struct handle_node *next;
    uint64_t disguised; /* A plain pointer here would hide a lost object from Valgrind. */
    alignas(max_align_t) char record[];
} node;

static size_t bucket_count(const buffer *buckets) { return buckets->capacity / sizeof(node *); }

static node **bucket_of(const buffer *buckets, uint64_t handle) {
    return (node **)buckets->data + (handle * 0x9e3779b97f4a7c15U >> 32) % bucket_count(buckets);
}

static void link_in(const buffer *buckets, node *added) {
    node **bucket = bucket_of(buckets, ~added->disguised);
    added->next = *bucket;
    *bucket = added;
}

/* If there is no memory for more buckets, the chains just get longer. */
static void grow(handles *handles) {
    buffer larger = {0};
    if (!buffer_reserve(&larger, handles->buckets.capacity + 1)) {
        return;
    }
    for (size_t i = 0; i < bucket_count(&handles->buckets); i++) {
        for (node *each = ((node **)handles->buckets.data)[i], *next; each; each = next) {
            next = each->next;
            link_in(&larger, each);
        }
    }
    buffer_release(&handles->buckets);
    handles->buckets = larger;
}

void *handles_add(handles *handles, uint64_t handle) {
    if (handles->count >= bucket_count(&handles->buckets)) {
        grow(handles);
    }
    node *added = handles->spare ? handles->spare
                                 : arena_take(&handles->nodes, sizeof(node) + handles->record_size);
    if (!added || !handles->buckets.data) {
        return NULL;
    }
    handles->spare = added->next;
    added->disguised = ~handle;
    link_in(&handles->buckets, added);
    handles->count++;
    return memset(added->record, 0, handles->record_size);
}

static node **link_to(const handles *handles, uint64_t handle) {
    node **link = handles->count > 0 ? bucket_of(&handles->buckets, handle) : NULL;
    while (link && *link && (*link)->disguised != ~handle) {
        link = &(*link)->next;
    }
    return link && *link ? link : NULL;
}

void *handles_find(const handles *handles, uint64_t handle) {
    node **link = link_to(handles, handle);
    return link ? (*link)->record : NULL;
}

void handles_remove(handles *handles, uint64_t handle) {
    node **link = link_to(handles, handle);
    if (link) {
        node *removed = *link;
        *link = removed->next;
        removed->next = handles->spare;
        handles->spare = removed;
        handles->count--;
    }
}

void handles_each(const handles *handles,
                  void (*visit)(uint64_t handle, void *record, void *context), void *context) {
    for (size_t i = 0; handles->count > 0 && i < bucket_count(&handles->buckets); i++) {
        for (node *each = ((node **)handles->buckets.data)[i], *next; each; each = next) {
            next = each->next;
            visit(~each->disguised, each->record, context);
        }
    }
}

void handles_release(handles *handles) {
    buffer_release(&handles->buckets);
    arena_release(&handles->nodes);
    *handles = (struct handles){.record_size = handles->record_size};
}
