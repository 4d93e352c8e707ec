/* A call that fails returns NULL or false and leaves its reason here; nothing aborts. A call that
 * is given a NULL tensor fails too but keeps the earlier reason, so a chain needs one check. */
#ifndef ENGINE_ERROR_H
#define ENGINE_ERROR_H

/* The reason for this thread's latest failure, or "" if there has been none. */
const char *engine_error(void);

/* Sets the reason. For back ends and hooks, which report failure the same way. */
void engine_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
