/* The `children` meter is the memory that the process's children share with nobody. It is only
 * shown. A forked worker that merely reads Python objects copies their pages, which its resident
 * size does not tell. */
#ifndef LEAKLOOP_METERS_CHILDREN_H
#define LEAKLOOP_METERS_CHILDREN_H

#include <stdint.h>

/* The most that the children of one time have copied since each was first seen, in bytes. */
int64_t children_copied(void);

#endif
