#include "arch/patching.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The largest size of a page. */
enum { STRIDE = 1 << 16 };

static void *map_at(uintptr_t address, size_t size) {
    void *got =
        mmap((void *)address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (got != MAP_FAILED && got != (void *)address) {
        munmap(got, size);
    }
    return got == (void *)address ? got : NULL;
}

/* Below the code if it can, since the heap grows above a program's. */
void *map_near(uintptr_t code, size_t size, uintptr_t reach) {
    uintptr_t middle = code / STRIDE * STRIDE;
    void *found = NULL;
    for (uintptr_t away = STRIDE; !found && away < reach && away < middle; away += STRIDE) {
        found = map_at(middle - away, size);
    }
    for (uintptr_t away = reach - STRIDE; !found && away > 0; away -= STRIDE) {
        found = map_at(middle + away, size);
    }
    return found;
}

const char *install_thunk(void *thunk, size_t size, uintptr_t place, const void *jump,
                          size_t jump_size) {
    uintptr_t page = place / getpagesize() * getpagesize();
    size_t length = place + jump_size - page;
    if (mprotect(thunk, size, PROT_READ | PROT_EXEC) != 0 ||
        mprotect((void *)page, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
        return "the system forbids changing its code";
    }
    __builtin___clear_cache(thunk, (char *)thunk + size);
    memcpy((void *)place, jump, jump_size);
    __builtin___clear_cache((char *)place, (char *)place + jump_size);
    mprotect((void *)page, length, PROT_READ | PROT_EXEC);
    return NULL;
}
