/* CPython keeps dead floats, tuples, lists and dicts for reuse, so a leaked one may sit in a block
 * that some other line allocated. With those free lists emptied before each line, a block's stack
 * names the line that made the object.
 *
 * This is C because a Python trace function is slow, and before 3.13 it writes stale values back
 * into variables that other threads share. It runs with the GIL. */
#include "base/loaded.h"
#include "drivers/python/binding.h"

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
static void *(*call_object)(void *callable);
static void (*release_object)(void *object);

void leakloop_python_clear_at_lines(void *clear) {
    if (!call_object) {
        call_object = program_definition("PyObject_CallNoArgs");
        release_object = program_definition("Py_DecRef");
    }
    clear_free_lists = call_object && release_object ? clear : NULL;
    clearings = 0;
    iteration++;
}

static bool is_due(void) {
    python_call call;
    if (!clear_free_lists || clearings == MAX_CLEARINGS || python_calls(&call, 1) == 0) {
        return false;
    }
    place *place =
        &places[((uintptr_t)call.code / 16 * 31 + (size_t)call.offset) % REMEMBERED_PLACES];
    if (place->call.code != call.code || place->call.offset != call.offset) {
        *place = (struct place){.call = call, .is_users = python_call_is_users(call)};
    }
    bool is_first = place->served_in != iteration;
    place->served_in = iteration;
    return place->is_users && is_first;
}

int leakloop_python_on_line(void *unused, void *frame, int event, void *argument) {
    /* A profile function gets no lines, and makes do with calls and returns. */
    enum { EVENT_CALL = 0, EVENT_LINE = 2, EVENT_C_CALL = 4, EVENT_C_RETURN = 6 };
    (void)unused;
    (void)frame;
    (void)argument;
    bool counts = event == EVENT_CALL || event == EVENT_LINE || event == EVENT_C_CALL ||
                  event == EVENT_C_RETURN;
    if (!counts || !is_due()) {
        return 0;
    }
    clearings++;
    void *result = call_object(clear_free_lists);
    release_object(result);
    return result ? 0 : -1;
}
