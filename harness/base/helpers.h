#ifndef LEAKLOOP_BASE_HELPERS_H
#define LEAKLOOP_BASE_HELPERS_H

/* Opens a library of our own use: the file `bundled` beside `own_path`, where a wheel has it, or
 * else the system's. Returns NULL if there is neither. */
void *open_helper(const char *own_path, const char *bundled, const char *system);

#endif
