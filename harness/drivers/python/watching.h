/* What the Python package calls under `leakloop watch`. It is internal, as binding.h is. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_WATCHING_H
#define LEAKLOOP_DRIVERS_PYTHON_WATCHING_H

#include "drivers/python/binding.h"
#include "drivers/watch/watch.h"

/* These four are as in watch.h. A step returns whether the watch is complete. `clear_garbage` is
 * called as the program's work, with the collection. */
LEAKLOOP_API leakloop_run *leakloop_python_watch(const watch_subject *subject,
                                                 package_callback *clear_garbage);
LEAKLOOP_API bool leakloop_python_watch_step(bool begins_epoch);
LEAKLOOP_API void leakloop_python_watch_end(void);
LEAKLOOP_API void leakloop_python_watch_discard(void);

/* As in parent_steps.h. */
LEAKLOOP_API int leakloop_python_parent(void);
LEAKLOOP_API uint64_t leakloop_python_parents_steps(void);

/* For session/high_water.h. The first says that this is more than a step's usual passes. */
LEAKLOOP_API void leakloop_python_note_passes(void);
LEAKLOOP_API void leakloop_python_note_pool_peak(const char *pool, int64_t peak);

/* For session/passes.h. The first gives the heap's level in bytes, more quickly than exactly. */
LEAKLOOP_API int64_t leakloop_python_rough_level(void);
LEAKLOOP_API void leakloop_python_trace_passes(bool does);
LEAKLOOP_API bool leakloop_python_explain_passes(uint64_t passes, const uintptr_t *stacks,
                                                 size_t stack_count);
LEAKLOOP_API void leakloop_python_settle_passes(bool is_wasted, bool is_last);

/* For session/shortage.h. A refusal has its line, and a pool unless it is the host's. */
LEAKLOOP_API void leakloop_python_name_program(const char *name);
LEAKLOOP_API void leakloop_python_note_refusal(const char *pool, uint64_t bytes, const char *file,
                                               const char *function, int line);
LEAKLOOP_API bool leakloop_python_has_shortage(void);

/* `block` is the one whose line the holder is given. A `holder` of NULL ends the list. */
typedef struct large_holder {
    const char *holder;
    int64_t bytes;
    uintptr_t block;
} large_holder;

LEAKLOOP_API void leakloop_python_name_large_holders(const large_holder *holders);

/* With the GIL, as own work. Returns about how many bytes the object leads to that no call since
 * the last with NULL has counted. It leaves the data of arrays out, and adds the arrays to a list.
 */
LEAKLOOP_API int64_t leakloop_python_weigh(const void *object, void *arrays, uintptr_t *largest);

#endif
