/* Runs seeded random mixes of healthy patterns through real loops, half of them with a leak added,
 * and checks the error rates.
 *
 *     mixes [COUNT [FIRST_SEED [same-stack] [quick]]]
 *
 * With same-stack, all the patterns of a mix allocate from the very same call stack. With quick,
 * the loops have that option, and the leaks are those that it promises to catch. */
#include "heap.h"
#include "pattern.h"

#include <leakloop.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_HEALTHY = PATHS - 1, FAULTS_DESCRIBED = 50, LONGEST_LOOP = 4096 };

static const double MAX_WRONG = 0.002, MAX_INCONCLUSIVE = 0.01;

static pattern patterns[MOST_HEALTHY + 1];

static bool same_stack, quick;

typedef struct score {
    long false_alarms, misses, inconclusive, errors;
    long cleans, cleans_by_length[LONGEST_LOOP + 1];
} score;

static long median_length(const score *score) {
    long length = 0;
    for (long seen = 0; seen + score->cleans_by_length[length] < (score->cleans + 1) / 2;) {
        seen += score->cleans_by_length[length++];
    }
    return length;
}

static size_t draw_mix(uint64_t seed, bool leaks) {
    uint64_t random = seed * 0x2545f4914f6cdd1dU;
    size_t healthy = random_between(&random, leaks ? 0 : 1, MOST_HEALTHY);
    bool share_wrapper = random_between(&random, 0, 1);
    for (unsigned i = 0; i < healthy + leaks; i++) {
        kind kind = i < healthy ? random_between(&random, 0, HEALTHY_KINDS - 1)
                                : random_between(&random, HEALTHY_KINDS, CREEP);
        kind = quick && i == healthy ? (kind % 2 ? STEADY : STEADY_CREEP) : kind;
        unsigned path = same_stack ? 0 : share_wrapper ? PATHS + i : i;
        pattern_begin(&patterns[i], kind, path, random_between(&random, 0, INT64_MAX));
    }
    return healthy + leaks;
}

static void try_mix(uint64_t seed, score *score) {
    bool leaks = seed % 2;
    size_t count = draw_mix(seed, leaks);
    leakloop_run *run = leakloop_begin("mix", &(leakloop_options)LEAKLOOP_OPTIONS(.quick = quick));
    long iteration = 0;
    for (; leakloop_next(run); iteration++) {
        for (size_t i = 0; i < count; i++) {
            pattern_step(&patterns[i], iteration);
        }
        heap_flush();
    }
    leakloop_verdict verdict = leakloop_end(run);
    score->false_alarms += !leaks && verdict == LEAKLOOP_LEAK;
    score->misses += leaks && verdict == LEAKLOOP_CLEAN;
    score->inconclusive += verdict == LEAKLOOP_INCONCLUSIVE;
    score->errors += verdict == LEAKLOOP_ERROR;
    score->cleans += verdict == LEAKLOOP_CLEAN;
    score->cleans_by_length[iteration] += verdict == LEAKLOOP_CLEAN;
    long faults = score->false_alarms + score->misses + score->inconclusive + score->errors;
    bool describe =
        verdict != (leaks ? LEAKLOOP_LEAK : LEAKLOOP_CLEAN) && faults <= FAULTS_DESCRIBED;
    if (describe) {
        printf("seed %llu, which %s, gave %.60s\n", (unsigned long long)seed,
               leaks ? "leaks" : "is healthy", leakloop_message());
    }
    for (size_t i = 0; i < count; i++) {
        if (describe) {
            pattern_describe(&patterns[i]);
        }
        pattern_end(&patterns[i]);
    }
}

int main(int argc, char **argv) {
    /* Each mix stands for a program of its own, though all use the same holders. */
    setenv("LEAKLOOP_FLAGGED", "/dev/null", 0);
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
    uint64_t first_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    for (int i = 3; i < argc; i++) {
        same_stack |= !strcmp(argv[i], "same-stack");
        quick |= !strcmp(argv[i], "quick");
    }
    if (count <= 0 || (argc > 3 && argc - 3 != same_stack + quick) ||
        (count > 1 && !freopen("/dev/null", "w", stderr))) {
        return 2;
    }
    static score score;
    for (long i = 0; i < count; i++) {
        try_mix(first_seed + (uint64_t)i, &score);
    }
    printf(
        "%ld mixes: %ld false alarms, %ld misses, %ld inconclusive, %ld errors; the median clean "
        "loop took %ld iterations\n",
        count, score.false_alarms, score.misses, score.inconclusive, score.errors,
        median_length(&score));
    return score.errors > 0 ||
           (double)(score.false_alarms + score.misses) > MAX_WRONG * (double)count ||
           (double)score.inconclusive > MAX_INCONCLUSIVE * (double)count;
}
