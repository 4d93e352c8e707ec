#ifndef LEAKLOOP_HOOKS_HEAP_REBINDING_H
#define LEAKLOOP_HOOKS_HEAP_REBINDING_H

/* Points the loaded files' imports of an allocator's entry points at those that count, for good.
 * For the loop's thread, as own work. It costs next to nothing unless a library has come or gone.
 */
void rebind_entry_points(void);

#endif
