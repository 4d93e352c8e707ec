/* The folders whose code the user has disowned for this loop. For the loop's thread. */
#ifndef LEAKLOOP_STACKS_VENDORED_H
#define LEAKLOOP_STACKS_VENDORED_H

#include <stdbool.h>

/* `folders` are separated by colons, and replace the earlier ones. Takes NULL. */
void vendored_set(const char *folders);

/* Takes NULL. */
bool is_vendored(const char *path);

#endif
