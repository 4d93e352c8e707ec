#ifndef LEAKLOOP_BASE_FUNCTION_ENTRY_H
#define LEAKLOOP_BASE_FUNCTION_ENTRY_H

#include <stdint.h>

/* `start` and `end` are those of the machine code that `entry` lies in. */
typedef struct function_entry {
    uintptr_t start, entry, end;
} function_entry;

#endif
