/* CPython keeps dead floats, tuples, lists and dicts for reuse, so a leaked one may sit in a block
 * that some other line allocated. With those free lists emptied before each line, a block's stack
 * names the line that made the object.
 *
 * This is C because a Python callback is slow, and as a trace function it writes stale values back
 * into variables that other threads share. It runs with the GIL. */
#include "drivers/python/api.h"
#include "drivers/python/binding.h"

#include <pthread.h>

/* Each line is served once in an iteration, and only so many are. */
enum { REMEMBERED_PLACES = 4096, MAX_CLEARINGS = 512 };

typedef struct place {
    python_call call;
    uint64_t served_in;
    bool is_users;
} place;

static place places[REMEMBERED_PLACES];
static uint64_t iteration;
static size_t clearings;
static void *clear_free_lists;
static pthread_t loops_thread;

void leakloop_python_clear_at_lines(void *clear) {
    clear_free_lists = clear;
    loops_thread = pthread_self();
    clearings = 0;
    iteration++;
}

static bool is_due(void) {
    python_call call;
    if (!clear_free_lists || clearings == MAX_CLEARINGS ||
        !pthread_equal(loops_thread, pthread_self()) || python_calls(&call, 1) == 0) {
        return false;
    }
    place *place =
        &places[((uintptr_t)call.code / 16 * 31 + (size_t)call.offset) % REMEMBERED_PLACES];
    if (place->call.code != call.code || place->call.offset != call.offset) {
        *place = (struct place){.call = call, .is_users = python_call_is_users(call)};
    }
    bool is_first = place->served_in != iteration;
    place->served_in = iteration;
    clearings += place->is_users && is_first;
    return place->is_users && is_first;
}

int leakloop_python_on_trace(void *unused, void *frame, int event, void *argument) {
    /* A profile function gets no lines, and makes do with calls and returns. */
    enum { EVENT_CALL = 0, EVENT_LINE = 2, EVENT_C_CALL = 4, EVENT_C_RETURN = 6 };
    (void)unused;
    (void)frame;
    (void)argument;
    bool counts = event == EVENT_CALL || event == EVENT_LINE || event == EVENT_C_CALL ||
                  event == EVENT_C_RETURN;
    return counts && is_due() ? python_call_for_effect(clear_free_lists) : 0;
}

/* Returns None, which is immortal wherever there is sys.monitoring, or NULL with an exception. */
static void *on_line(void *none, void *const *arguments, ssize_t count) {
    (void)arguments;
    (void)count;
    return is_due() && python_call_for_effect(clear_free_lists) != 0 ? NULL : none;
}

const void *leakloop_python_line_callback(void) {
    static const python_method definition = {"on_line", on_line, FAST_CALL, NULL};
    return &definition;
}
