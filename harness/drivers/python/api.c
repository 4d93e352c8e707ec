#include "drivers/python/api.h"

#include "base/loaded.h"

python_functions py;

const python_functions *python_api(void) {
    static bool is_whole;
    if (!is_whole) {
        bool has_all = true;
#define LOOK_UP(ours, theirs) has_all &= (py.ours = program_definition(#theirs)) != NULL;
#define LOOK_UP_FUNCTION(result, ours, theirs, ...) LOOK_UP(ours, theirs)
        PYTHON_FUNCTIONS(LOOK_UP_FUNCTION)
        PYTHON_OBJECTS(LOOK_UP)
        is_whole = has_all;
    }
    return is_whole ? &py : NULL;
}

int python_call_for_effect(void *callable) {
    void *result = py.call(callable);
    py.release(result);
    return result ? 0 : -1;
}

python_hold python_hold_still(void) {
    int gil = py.take_gil();
    return (python_hold){gil, py.disable_collector()};
}

void python_let_go(python_hold hold) {
    if (hold.collected) {
        py.enable_collector();
    }
    py.give_gil(hold.gil);
}
