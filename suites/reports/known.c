/* Loops that leak already. Given an argument, each does something more, which its name tells. */
#include <fcntl.h>
#include <leakloop.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static void *volatile newest, *volatile freshest;
static void *volatile buffer;
static size_t capacity;

static __attribute__((noinline)) void known(void) {
    void **node = malloc(1000);
    *node = newest;
    newest = node;
}

static __attribute__((noinline)) void fresh(void) {
    void **node = malloc(40);
    *node = freshest;
    freshest = node;
}

static void reserve(size_t size) {
    if (size > capacity) {
        capacity = capacity ? 2 * capacity : size;
        buffer = realloc(buffer, capacity);
    }
}

static void do_more(const char *name, size_t i) {
    if (!strcmp(name, "doubling") || !strcmp(name, "fds/doubling") ||
        (!strcmp(name, "filling") && i < 500)) {
        reserve(8 * (i + 1));
    } else if ((!strcmp(name, "rare") && i % 100 == 30) || (!strcmp(name, "once") && i == 700)) {
        fresh();
    }
}

static void step(const char *name, size_t i, bool does_more) {
    if (strncmp(name, "fds/", 4) != 0) {
        known();
    } else if (i % 16 == 0) {
        open(does_more && !strcmp(name, "fds/swapped") ? "/dev/zero" : "/dev/null", O_RDONLY);
    }
    if (does_more) {
        do_more(name, i);
    }
}

int main(int argc, char **argv) {
    static const char *const names[] = {"doubling", "rare",         "filling",
                                        "once",     "fds/doubling", "fds/swapped"};
    (void)argv;
    for (size_t k = 0; k < sizeof names / sizeof *names; k++) {
        leakloop_run *run = leakloop_begin(names[k], NULL);
        for (size_t i = 0; leakloop_next(run); i++) {
            step(names[k], i, argc > 1);
        }
        leakloop_end(run);
        free(buffer);
        buffer = NULL;
        capacity = 0;
    }
    return 0;
}
