/* A number for each distinct string. Starts as {0}. */
#ifndef LEAKLOOP_CLI_SUPPORT_NUMBERING_H
#define LEAKLOOP_CLI_SUPPORT_NUMBERING_H

#include <jansson.h>

typedef struct numbering {
    json_t *numbers;
} numbering;

/* Returns the string's number. One that has none yet gets `next`. */
size_t numbering_take(numbering *numbering, const char *string, size_t next);

void numbering_release(numbering *numbering);

#endif
