#include "arch/detour.h"

#define LEFT_OUT                                                                                   \
    "this leakloop was built without Zydis (Debian: libzydis-dev), or for neither x86-64 nor Arm"

const char *detours_prepare(void) { return LEFT_OUT; }

const char *detour_add(function_entry place, detour_callback *callback) {
    (void)place;
    (void)callback;
    return LEFT_OUT;
}
