#ifndef LEAKLOOP_BASE_NUMBERED_H
#define LEAKLOOP_BASE_NUMBERED_H

#include <stdint.h>

typedef void number_visitor(int number, void *context);

/* Lists an open folder whose entries are numbers, such as /proc/self/fd, without touching the heap.
 * `visit` may be NULL. Returns how many there are, or -1. */
int64_t list_numbered(int folder, number_visitor *visit, void *context);

#endif
