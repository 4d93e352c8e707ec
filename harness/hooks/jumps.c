/* It would give the first three the name of the fourth. */
#undef _FORTIFY_SOURCE

#include "hooks/jumps.h"

#include "hooks/next.h"

THREAD_LOCAL unsigned jumps_made;

#define COUNT(name)                                                                                \
    EXPORT void name(jmp_buf target, int value) {                                                  \
        jumps_made++;                                                                              \
        resolved()->name(target, value);                                                           \
        __builtin_unreachable();                                                                   \
    }
JUMP_FUNCTIONS(COUNT)
