/* cmocka, Unity and Check leave a test that fails by longjmp, which runs no cleanup. */
#ifndef LEAKLOOP_HOOKS_JUMPS_H
#define LEAKLOOP_HOOKS_JUMPS_H

#include "base/own_work.h"

/* How many this thread has made. */
extern HIDDEN THREAD_LOCAL unsigned jumps_made;

#endif
