/* The record of mappings, against a model with one entry for each address. */
#include "hooks/ranges.h"
#include "suite.h"

enum { ADDRESSES = 400, STEPS = 3000, SEEDS = 20 };

static uint64_t model[ADDRESSES]; /* the number of the range there, or 0 */
static int64_t observed;

static void observe(const range *range, int sign) {
    observed += sign * (int64_t)(range->end - range->start);
}

static bool agrees(const ranges *set) {
    int64_t covered = 0;
    for (uintptr_t at = 0; at < ADDRESSES; at++) {
        const range *found = ranges_from(set, at);
        if (model[at] != (found && found->start <= at ? found->number : 0)) {
            return false;
        }
        covered += model[at] != 0;
    }
    return covered == observed;
}

START_TEST(adding_and_cutting_agree_with_the_model) {
    unsigned seed = (unsigned)_i;
    ranges set = {0};
    for (uint64_t number = 1; number <= STEPS; number++) {
        uintptr_t start = (uintptr_t)rand_r(&seed) % (ADDRESSES - 30),
                  end = start + (uintptr_t)rand_r(&seed) % 30;
        bool adds = rand_r(&seed) % 2;
        /* An unmapping may have begun before the last few ranges were added. */
        uint64_t before = adds ? number : number - (uint64_t)rand_r(&seed) % number % 20;
        bool fits = ranges_cut(&set, start, end, before, observe) &&
                    (!adds || ranges_add(&set, (range){start, end, .number = number}, observe));
        for (uintptr_t at = start; at < end; at++) {
            model[at] = adds ? number : model[at] < before ? 0 : model[at];
        }
        if (!fits || !agrees(&set)) {
            ck_abort_msg("they differ after step %d", (int)number);
        }
    }
    ck_assert_int_gt(observed, 0);
    arena_release(&set.nodes);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("ranges");
    tcase_add_loop_test(suite_add_patient_case(suite, "ranges"),
                        adding_and_cutting_agree_with_the_model, 0, SEEDS);
    return suite_run(suite);
}
