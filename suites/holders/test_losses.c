/* Verdicts that rest on blocks being lost. Under a checker there is no search, and counts decide.
 */
#include "holders.h"

#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 40, RING = 100, STORE = 5000 };

static void *volatile ring[RING];

static void empty_ring(void) {
    for (int k = 0; k < RING; k++) {
        free(ring[k]);
        ring[k] = NULL;
    }
}

static NOINLINE void loses(void) { keep(hide(malloc(SIZE))); }

static NOINLINE void loses_a_cycle(void) {
    item *first = hide(new_item(NULL));
    first->next = hide(new_item(first));
}

static void loses_beside_a_filling_ring(long i) {
    free(ring[i % RING]);
    ring[i % RING] = malloc(1000);
    loses();
}

static void loses_every_third(long i) {
    if (i % 3 == 0) {
        loses();
    }
}

static void loses_cycles(long i) {
    if (i >= 0) {
        loses_a_cycle();
    }
}

static json_t *assert_lost_by(json_t *result, double iterations) {
    assert_verdict(result, "leak", checker_note() ? "steady" : "lost");
    ck_assert(checker_note() || number_at(result, "iterations") <= iterations);
    return result;
}

START_TEST(a_quick_loop_flags_losses_by_16_and_blames_nothing_else) {
    json_t *result = assert_lost_by(run_loop(loses_beside_a_filling_ring, WITH(.quick = true)), 16);
    assert_rate(at(result, "findings.0"), SIZE);
    ck_assert_uint_eq(json_array_size(at(result, "findings.0.sites")), 1);
    ck_assert_ptr_nonnull(frame_in(at(result, "findings.0.sites.0"), "loses"));
    assert_holder(result, "lost", "*");
    ck_assert(checker_note() || strstr(leakloop_message(), "the whole heap grows by 1040 B"));
    assert_lost_by(run_loop(loses_every_third, WITH(.quick = true)), 16);
}
END_TEST

START_TEST(so_it_does_cycles) {
    json_t *result = assert_lost_by(run_loop(loses_cycles, WITH(.quick = true)), 16);
    assert_rate(at(result, "findings.0"), 2.0 * sizeof(item));
    assert_holder(result, "cycle", "*");
}
END_TEST

/* The one way to allocate as leakloop does, and libdw for it. */
void leakloop_python_as_own_work(void (*work)(void));

static item *revealed(size_t index) { return (item *)~hidden[index]; }

static void leave_a_stale_pointer(void) { hide(new_item(revealed(0))); }

static NOINLINE void extends_a_lost_chain(long i) {
    static size_t last;
    item *next = hide(new_item(NULL));
    if (i > 0) {
        revealed(last)->next = next;
    }
    last = hidden_count - 1;
    if (i == 0) {
        leakloop_python_as_own_work(leave_a_stale_pointer);
    }
}

START_TEST(none_of_leakloops_own_blocks_heads_a_loss) {
    assert_holder(run_loop(extends_a_lost_chain, NULL), "lost",
                  "lost: nothing points to a chain of * from extends_a_lost_chain*");
}
END_TEST

static void loses_late_beside_what_fills(long i) {
    ring[i % RING] = realloc(ring[i % RING], 1000);
    if (i >= 40) {
        loses();
    }
}

START_TEST(losses_that_begin_late_get_a_search_of_their_own) {
    assert_lost_by(run_loop(loses_late_beside_what_fills, WITH(.quick = true)), 128);
}
END_TEST

static void loses_a_mapping_with_its_header(long i) {
    void **header = hide(malloc(SIZE + (i < 0)));
    *header = mmap(NULL, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

START_TEST(another_meter_that_grows_with_the_losses_is_named_too) {
    json_t *result = run_loop(loses_a_mapping_with_its_header, WITH(.quick = true));
    assert_rate(finding_on(assert_lost_by(result, 16), "mmap"), getpagesize());
}
END_TEST

static uintptr_t tagged(uintptr_t address) { return address | (uintptr_t)0xfff9 << 48; }
static uintptr_t past_its_end(uintptr_t address) { return address + SIZE; }
static uintptr_t as_python_integer(uintptr_t address) {
    return address >> 30 << 32 | (address & ((1U << 30) - 1));
}

static uintptr_t counted_from_one(uintptr_t address) { return address - sizeof(double); }

static uintptr_t (*disguise)(uintptr_t address);
static volatile uintptr_t disguised[RING];

static void fills_in_disguise(long i) {
    if (i < RING) {
        disguised[i] = disguise((uintptr_t)hide(malloc(SIZE)));
    }
}

START_TEST(a_pointer_in_a_common_disguise_is_no_loss) {
    static uintptr_t (*const disguises[])(uintptr_t) = {tagged, past_its_end, as_python_integer,
                                                        counted_from_one};
    disguise = disguises[_i];
    ck_assert_str_eq(string_at(run_loop(fills_in_disguise, WITH(.quick = true)), "verdict"),
                     "clean");
}
END_TEST

static volatile uintptr_t tagged_store[STORE];

static void keeps_tagged(long i) { tagged_store[i] = tagged((uintptr_t)hide(malloc(SIZE))); }

START_TEST(a_leak_that_such_pointers_hold_is_not_called_lost) {
    json_t *result = run_loop(keeps_tagged, SHORT_LOOP);
    assert_verdict(result, "leak", "steady");
    assert_no_holder(finding_on(result, "heap"), "it is held, by a pointer that is tagged");
}
END_TEST

static volatile struct __attribute__((packed)) {
    char flag;
    void *block;
} packed[RING];

static void fills_packed_records(long i) {
    if (i < RING) {
        packed[i].block = hide(malloc(SIZE));
    }
}

START_TEST(nor_is_one_in_a_packed_record) {
    ck_assert_str_eq(string_at(run_loop(fills_packed_records, WITH(.quick = true)), "verdict"),
                     "clean");
}
END_TEST

static const long *losses;

static void loses_now_and_then(long i) {
    if (*losses == i) {
        loses();
        losses++;
    }
}

START_TEST(a_thorough_loop_is_not_passed_while_its_blocks_lie_lost) {
    losses = (const long[]){9, 31, 350, 600, 900, -1};
    json_t *result = run_loop(loses_now_and_then, NULL);
    if (checker_note()) {
        assert_verdict(result, "clean", "flat");
    } else {
        assert_holder(assert_lost_by(result, 1024), "lost", "*");
    }
}
END_TEST

START_TEST(losses_that_have_stopped_are_one_off_growth) {
    losses = (const long[]){0, -1};
    ck_assert_double_eq(number_at(run_loop(loses_now_and_then, NULL), "iterations"), 128);
    losses = (const long[]){3, 4, 5, 20, 40, 70, 100, -1};
    json_t *result = run_loop(loses_now_and_then, NULL);
    ck_assert_str_eq(string_at(result, "verdict"), "clean");
    ck_assert(checker_note() || number_at(result, "iterations") == 1024);
}
END_TEST

static void *store[STORE];

static void loses_what_it_frees(long i) {
    free(store[i]);
    store[i] = NULL;
    loses();
}

START_TEST(a_store_that_drains_hides_no_losses) {
    for (int k = 0; k < STORE; k++) {
        store[k] = malloc(SIZE);
    }
    json_t *result = run_loop(loses_what_it_frees, WITH(.quick = _i));
    for (int k = 0; k < STORE; k++) {
        free(store[k]);
    }
    if (checker_note()) {
        ck_assert_str_eq(string_at(result, "verdict"), "clean");
    } else {
        assert_rate(at(assert_lost_by(result, _i ? 16 : 1024), "findings.0"), SIZE);
    }
}
END_TEST

static void only_loses(long i) { loses_every_third(3 * i); }

START_TEST(losses_that_are_suppressed_or_allowed_pass_as_early_as_ever) {
    const char *patterns = write_scratch_file("patterns", "leak:^loses$\n");
    json_t *result = run_loop(only_loses, WITH(.quick = _i, .suppressions = patterns));
    assert_verdict(result, "clean", "flat");
    ck_assert_double_le(number_at(result, "iterations"), _i ? 8 : 128);
    assert_verdict(run_loop(only_loses, WITH(.quick = _i, .allowed_growth = SIZE)), "clean",
                   "allowed");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("losses");
    TCase *tests = add_holder_case(suite, "losses");
    tcase_add_checked_fixture(tests, NULL, empty_ring);
    tcase_add_test(tests, a_quick_loop_flags_losses_by_16_and_blames_nothing_else);
    tcase_add_test(tests, so_it_does_cycles);
    tcase_add_test(tests, none_of_leakloops_own_blocks_heads_a_loss);
    tcase_add_test(tests, losses_that_begin_late_get_a_search_of_their_own);
    tcase_add_test(tests, another_meter_that_grows_with_the_losses_is_named_too);
    tcase_add_loop_test(tests, a_pointer_in_a_common_disguise_is_no_loss, 0, 4);
    tcase_add_test(tests, a_leak_that_such_pointers_hold_is_not_called_lost);
    tcase_add_test(tests, nor_is_one_in_a_packed_record);
    tcase_add_test(tests, a_thorough_loop_is_not_passed_while_its_blocks_lie_lost);
    tcase_add_test(tests, losses_that_have_stopped_are_one_off_growth);
    tcase_add_loop_test(tests, a_store_that_drains_hides_no_losses, 0, 2);
    tcase_add_loop_test(tests, losses_that_are_suppressed_or_allowed_pass_as_early_as_ever, 0, 2);
    return suite_run(suite);
}
