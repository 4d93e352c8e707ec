/* A user's test program. Each argument is something to do, in order. */
#include <leakloop.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile held;

static __attribute__((noinline)) void remember(size_t size) {
    void **node = malloc(size);
    *node = held;
    held = node;
}

static void forget_all(void) {
    for (void **node = held; node; node = held) {
        held = *node;
        free(node);
    }
}

static __attribute__((noinline)) void borrow(size_t size) {
    void *volatile scratch = malloc(size);
    free(scratch);
}

static void step(const char *kind, long i, size_t size) {
    if (size > 0 && strcmp(kind, "peak") == 0) {
        borrow(size);
    } else if (size > 0 && strcmp(kind, "tenth") == 0) {
        borrow(i % 10 == 9 ? size : 1);
    } else if (size > 0 || strcmp(kind, "leak") == 0) {
        remember(size ? size : 40);
    } else if (strcmp(kind, "slow") == 0) {
        usleep(12000);
    } else if (strcmp(kind, "quit") == 0) {
        exit(0);
    } else if (strcmp(kind, "crash") == 0 && i == 10) {
        raise(SIGKILL);
    }
}

/* "NAME+BYTES" leaks that much, except that "peak+BYTES" only needs it, and "tenth+BYTES" does so
 * in every tenth iteration. */
static int loop(char *kind) {
    char *plus = strchr(kind, '+');
    size_t size = plus ? strtoul(plus + 1, NULL, 10) : 0;
    kind[strcspn(kind, "+")] = 0;
    leakloop_options options = LEAKLOOP_OPTIONS(.time_limit = strcmp(kind, "late") ? 0 : 1e-9);
    leakloop_run *run = leakloop_begin(kind, &options);
    for (long i = 0; leakloop_next(run); i++) {
        step(kind, i, size);
    }
    leakloop_verdict verdict = leakloop_end(run);
    forget_all();
    return verdict;
}

int main(int argc, char **argv) {
    int status = 0;
    for (int i = 1; i < argc; i++) {
        if (strncmp(argv[i], "exit=", 5) == 0) {
            status = (int)strtol(argv[i] + 5, NULL, 10);
        } else if (strcmp(argv[i], "abort") == 0) {
            abort();
        } else if (strcmp(argv[i], "child_aborts") == 0) {
            if (fork() == 0) {
                abort();
            }
            wait(NULL);
        } else if (strncmp(argv[i], "raise=", 6) == 0) {
            raise((int)strtol(argv[i] + 6, NULL, 10));
        } else if (strcmp(argv[i], "fork") == 0) { /* A child does what comes before "join". */
            if (fork() > 0) {
                wait(NULL);
                while (i < argc && strcmp(argv[i], "join") != 0) {
                    i++;
                }
            }
        } else if (strcmp(argv[i], "join") == 0) {
            return status;
        } else if (strcmp(argv[i], "undefined") == 0) {
            volatile int largest = INT_MAX;
            largest = largest + argc;
        } else if (strcmp(argv[i], "lose") == 0) {
            for (int k = 0; k < 10; k++) {
                held = malloc(100);
            }
            held = NULL;
        } else if (strcmp(argv[i], "overflow") == 0) {
            held = malloc(8);
            ((volatile char *)held)[8] = 1;
            free(held);
            held = NULL;
        } else {
            int verdict = loop(argv[i]);
            status = verdict ? verdict : status;
        }
    }
    return status;
}
