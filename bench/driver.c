/* Runs a workload natively, or in a loop of fixed length, and prints what that cost.
 *
 *     driver native|loop ITERATIONS [THREADS [LIVE_BLOCKS BLOCK_SIZE]]
 *
 * The live blocks are allocated in the first iteration, which is not timed, and held to the end. */
#include "workload.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifdef WITH_LEAKLOOP
#include <leakloop.h>
#endif

/* With threads an iteration is this many steps on each, so that waiting for one another is cheap.
 */
enum { THREAD_STEPS = 100, MAX_THREADS = 8 };

static long iterations, threads, live_blocks, block_size;
static pthread_barrier_t barrier;
static void **held;
static double cpu_at_start, wall_at_start;

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void step_together(void) {
    for (long step = 0; step < THREAD_STEPS; step++) {
        workload_step(step);
    }
    pthread_barrier_wait(&barrier);
}

static void *work(void *unused) {
    for (long i = 0; i < iterations; i++) {
        step_together();
    }
    return unused;
}

static void iterate(long i) {
    if (threads > 0) {
        pthread_barrier_wait(&barrier);
    } else {
        workload_step(i);
    }
    for (long k = 0; i == 0 && k < live_blocks; k++) {
        void **block = memset(allocate((size_t)block_size), 1, (size_t)block_size);
        *block = held;
        held = block;
    }
    if (i == 0) {
        cpu_at_start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
        wall_at_start = seconds_on(CLOCK_MONOTONIC);
    }
}

/* Not getrusage(), whose figure starts from that of the process that ran us. */
static long peak_resident_bytes(void) {
    FILE *status = fopen("/proc/self/status", "r");
    long bytes = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);) {
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0) {
            bytes = strtol(line + strlen("VmHWM:"), NULL, 10) * 1024;
        }
    }
    if (status) {
        fclose(status);
    }
    return bytes;
}

static void report(void) {

    double timed = (double)(iterations - 1);
    printf("{\"cpu\": %g, \"wall\": %g, \"rss\": %ld}\n",
           (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_at_start) / timed,
           (seconds_on(CLOCK_MONOTONIC) - wall_at_start) / timed, peak_resident_bytes());
}

static bool run(bool in_loop) {
#ifdef WITH_LEAKLOOP
    if (in_loop) {
        leakloop_options options = LEAKLOOP_OPTIONS(.iterations = (uint64_t)iterations);
        leakloop_run *loop = leakloop_begin("bench", &options);
        for (long i = 0; leakloop_next(loop); i++) {
            iterate(i);
            if (i == iterations - 1) {
                report();
            }
        }
        return leakloop_end(loop) == LEAKLOOP_CLEAN;
    }
#endif
    for (long i = 0; i < iterations; i++) {
        iterate(i);
    }
    report();
    return !in_loop;
}

int main(int argc, char **argv) {
    long *const numbers[] = {&iterations, &threads, &live_blocks, &block_size};
    for (int i = 2; i < argc && i < 6; i++) {
        *numbers[i - 2] = strtol(argv[i], NULL, 10);
    }
    if (iterations < 16 || threads > MAX_THREADS || (live_blocks && block_size < 8)) {
        fputs("usage: driver native|loop ITERATIONS [THREADS [LIVE_BLOCKS BLOCK_SIZE]]\n", stderr);
        return 2;
    }
    /* Address space alone must cost nothing. */
    if (getenv("RESERVED") &&
        mmap(NULL, 64L << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
             -1, 0) == MAP_FAILED) {
        return 1;
    }
    workload_setup();
    pthread_t workers[MAX_THREADS];
    pthread_barrier_init(&barrier, NULL, (unsigned)threads + 1);
    long started = 0;
    while (started < threads && pthread_create(&workers[started], NULL, work, NULL) == 0) {
        started++;
    }
    if (started < threads || !run(strcmp(argv[1], "loop") == 0)) {
        return 1;
    }
    while (started > 0) {
        pthread_join(workers[--started], NULL);
    }
    workload_teardown();
    return 0;
}
