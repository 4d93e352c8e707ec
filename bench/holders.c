/* Times the search for holders: the last call of leakloop_next() in a loop that leaks.
 *
 *     holders [BLOCKS]
 *
 * Each shape runs in a child of its own, and checks that the answer is right. */
#include "workload.h"

#include <leakloop.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ITERATIONS = 256, LINKS = 4 };

typedef struct node {
    struct node *links[LINKS];
} node;

static node *chain, **older;
static size_t blocks = 1000000;

static node *node_new(node *first) {
    node *made = allocate(sizeof *made);
    *made = (node){{first}};
    return made;
}

static void lengthen_chain(void) {
    for (size_t i = 0; i < blocks / ITERATIONS; i++) {
        chain = node_new(chain);
    }
}

static void drop_cycles(void) {
    for (size_t i = 0; i < blocks / ITERATIONS / 2; i++) {
        node *one = node_new(NULL);
        one->links[0] = node_new(one);
        keep(one);
    }
}

/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): this is the leak */
static void drop_one(void) { keep(node_new(NULL)); }

/* Pointers all over the heap, as an interpreter has them. */
static void make_web(void) {
    older = allocate(blocks * sizeof(void *));
    uint64_t random = 1;
    for (size_t i = 0; i < blocks; i++) {
        older[i] = node_new(NULL);
        for (size_t k = 0; k < LINKS; k++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            older[i]->links[k] = older[(random >> 33) % (i + 1)];
        }
    }
}

static void make_tensors(void) {
    enum { TENSORS = 1024, TENSOR_BYTES = 1 << 20 };
    for (size_t i = 0; i < TENSORS; i++) {
        chain = node_new(chain);
        chain->links[1] = memset(allocate(TENSOR_BYTES), 0x3f, TENSOR_BYTES);
    }
}

typedef struct shape {
    const char *name;
    void (*set_up)(void), (*step)(void);
    const char *answer;
} shape;

static const shape shapes[] = {
    {"one lost block an iteration, in an empty heap", NULL, drop_one, "lost: "},
    {"all blocks in one held chain", NULL, lengthen_chain, "held by `chain`"},
    {"all blocks in lost cycles of two", NULL, drop_cycles, "lost in a cycle"},
    {"all blocks older, with four random pointers each", make_web, drop_one, "lost: "},
    {"1 GiB of older tensors instead", make_tensors, drop_one, "lost: "},
};

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static long peak_mebibytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
}

static int measure(const shape *shape) {
    if (shape->set_up) {
        shape->set_up();
    }
    leakloop_options options = LEAKLOOP_OPTIONS(.iterations = ITERATIONS);
    leakloop_run *run = leakloop_begin(shape->name, &options);
    double stepped_at = 0;
    long peak_before = 0;
    while (leakloop_next(run)) {
        shape->step();
        stepped_at = seconds_now();
        peak_before = peak_mebibytes();
    }
    printf("  %-52s%7.3f s %+6ld MiB\n", shape->name, seconds_now() - stepped_at,
           peak_mebibytes() - peak_before);
    close(STDERR_FILENO);
    leakloop_end(run);
    if (!strstr(leakloop_message(), shape->answer)) {
        printf("expected \"%s\" in:\n%s\n", shape->answer, leakloop_message());
        return 1;
    }
    return 0;
}

static void keep_one(void) { chain = node_new(chain); }

static double seconds_for_loops(int count, void (*step)(void)) {
    double began = seconds_now();
    for (int i = 0; i < count; i++) {
        leakloop_run *run = leakloop_begin("one of many", NULL);
        while (leakloop_next(run)) {
            step();
        }
        leakloop_end(run);
    }
    return seconds_now() - began;
}

/* A search should not pay for what the loops before it have leaked. */
static int measure_many(const shape *shape) {
    enum { LOOPS = 300, COMPARED = 30 };
    close(STDERR_FILENO);
    seconds_for_loops(1, shape->step); /* loads the symbols */
    double first = seconds_for_loops(COMPARED, shape->step);
    double middle = seconds_for_loops(LOOPS - 2 * COMPARED, shape->step);
    double last = seconds_for_loops(COMPARED, shape->step);
    printf("  %-52s%7.3f s, the last %d at %.1fx the first\n", shape->name, first + middle + last,
           COMPARED, last / first);
    return !strstr(leakloop_message(), shape->answer);
}

static const shape repeated_shapes[] = {
    {"300 loops in one process, all lost", NULL, drop_one, "lost: "},
    {"300 loops in one process, all held by a global", NULL, keep_one, "held by `chain`"},
};

static int failures_of(int (*measure)(const shape *), const shape *shapes, size_t count) {
    int failures = 0;
    for (size_t i = 0; i < count; i++) {
        fflush(stdout);
        pid_t child = fork();
        if (child == 0) {
            exit(measure(&shapes[i]));
        }
        int status;
        failures += waitpid(child, &status, 0) != child || status != 0;
    }
    return failures;
}

int main(int argc, char **argv) {
    blocks = argc > 1 ? strtoul(argv[1], NULL, 10) : blocks;
    if (argc > 2 || blocks < 2UL * ITERATIONS) {
        fputs("usage: holders [BLOCKS], with at least 512\n", stderr);
        return 2;
    }
    printf("the search for holders among %zu blocks: time, and peak memory added\n", blocks);
    int failures = failures_of(measure, shapes, sizeof shapes / sizeof *shapes);
    failures += failures_of(measure_many, repeated_shapes,
                            sizeof repeated_shapes / sizeof *repeated_shapes);
    return failures > 0;
}
