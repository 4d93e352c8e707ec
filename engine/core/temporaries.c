#include <engine/temporaries.h>

tensor *hold(temporaries *temps, tensor *t) {
    if (!t) {
        return NULL;
    }
    if (temps->count == MAX_TEMPORARIES) {
        tensor_release(t);
        engine_fail("hold: more than %d temporaries", MAX_TEMPORARIES);
        return NULL;
    }
    temps->held[temps->count++] = t;
    return t;
}

void release_held(temporaries *temps) {
    while (temps->count > 0) {
        tensor_release(temps->held[--temps->count]);
    }
}

tensor *release_after(temporaries *temps, tensor *result) {
    release_held(temps);
    return result;
}
