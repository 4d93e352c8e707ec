/* A sanitizer's malloc cannot be interposed, but it reports each block through hooks. */
#ifndef LEAKLOOP_HOOKS_HEAP_SANITIZER_H
#define LEAKLOOP_HOOKS_HEAP_SANITIZER_H

#include <stdbool.h>
#include <stddef.h>

/* Installs the hooks, once. They cannot be taken out again. */
bool sanitizer_hook(void);

/* Returns 0 for a pointer that is not a live block, and leaves reporting it to the sanitizer. */
size_t sanitizer_block_size(void *block);

#endif
