/* What the program has loaded of CUDA, found out without loading or starting any of it. */
#ifndef LEAKLOOP_METERS_CUDA_PRESENCE_H
#define LEAKLOOP_METERS_CUDA_PRESENCE_H

#include "base/text.h"

/* Adds the path of the first loaded library whose file name starts with `prefix`. */
bool loaded_library_path(const char *prefix, text *path);

/* A handle that keeps that library loaded for good, or NULL. */
void *loaded_library(const char *prefix);

/* The driver's handle once the program has initialised it, or else NULL. Cheap enough for every
 * sample. */
void *cuda_driver_in_use(void);

#endif
