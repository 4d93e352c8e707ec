/* The leak gate: every part of the engine in a named loop.
 *
 * A body that failed at once would allocate nothing and read as clean, and an assertion inside it
 * would be measured too. So each body only counts its successes, and the test judges them after. */
#ifndef LEAKS_GATE_H
#define LEAKS_GATE_H

#include "support/runner.h"

#include <engine/error.h>
#include <leakloop-check.h>

typedef struct tally {
    size_t runs;
    size_t successes;
} tally;

static inline void count(tally *work, bool succeeded) {
    work->runs++;
    work->successes += succeeded;
}

#define assert_all_succeeded(work)                                                                 \
    ck_assert_msg((work).runs > 0 && (work).successes == (work).runs,                              \
                  "the body succeeded %zu times of %zu; latest error: %s", (work).successes,       \
                  (work).runs, engine_error())

/* The defaults, and a label that names the device. */
extern leakloop_options loop_options;

/* The text lasts until the next call. */
const char *loop_name(const char *format, ...) __attribute__((format(printf, 1, 2)));

void add_op_loops(Suite *suite);
void add_autograd_loops(Suite *suite);
void add_optimizer_loops(Suite *suite);
void add_metric_loops(Suite *suite);
void add_sharded_loops(Suite *suite);
void add_error_loops(Suite *suite);

#endif
