// A program that replaces only the plain operator new and delete, as the standard allows. Every
// other form must still reach them. With OWN_POOL they never call malloc, which no meter can see.
#include <leakloop.h>

#include <cstdlib>
#include <memory>

// With ONLY_OPERATORS or ONLY_MAIN, the operators are in a library of the program.
extern long live;

#ifndef ONLY_MAIN
constexpr std::size_t header = 16;
long live;

void *operator new(std::size_t size) {
    live++;
#ifdef OWN_POOL
    alignas(header) static char pool[1 << 22];
    static std::size_t used;
    used += (size / header + 1) * header;
    return pool + sizeof pool - used;
#else
    auto *block = static_cast<char *>(std::malloc(size + header));
    return block + header;
#endif
}

void operator delete(void *block) noexcept {
    live--;
#ifndef OWN_POOL
    std::free(static_cast<char *>(block) - header);
#endif
    (void)block;
}
#endif

#ifndef ONLY_OPERATORS
int main() {
    long reached = 0, iterations = 0;
    leakloop_run *run = leakloop_begin("own new", nullptr);
    for (; leakloop_next(run); iterations++) {
        long before = live;
        auto array = std::make_unique<char[]>(10);
        auto single = std::make_unique<long>();
        __asm__ volatile("" : : "r"(array.get()), "r"(single.get()) : "memory");
        reached += live - before;
    }
    leakloop_verdict verdict = leakloop_end(run);
    return reached == 2 * iterations ? verdict : 99;
}
#endif
