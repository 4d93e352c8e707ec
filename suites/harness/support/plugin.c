/* A library for the stress tests to load and unload in the middle of a loop. */
#include <stdlib.h>

__attribute__((visibility("default"))) void *plugin_allocate(size_t size);

void *plugin_allocate(size_t size) {
    void *block = malloc(size);
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}
