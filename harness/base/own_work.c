#include "base/own_work.h"

THREAD_LOCAL thread_state this_thread;
