/* Lost, lost in a cycle, or held: and what must not decide it. */
#include "holders.h"

#include <sys/mman.h>

static NOINLINE void drop_one(long i) {
    (void)i;
    keep(hide(malloc(1)));
}

START_TEST(a_dropped_block_is_lost) {
    json_t *result = run_loop(drop_one, SHORT_LOOP);
    json_t *holder =
        assert_holder(result, "lost", "lost: nothing points to a block from drop_one *");
    assert_contains(leakloop_message(), holder ? string_at(holder, "text") : checker_note());
    assert_contains(leakloop_message(), holder ? "fix: free it" : "holders: ");
}
END_TEST

static NOINLINE item *make_part(void) { return hide(new_item(NULL)); }

static NOINLINE void drop_owner(long i) {
    (void)i;
    hide(new_item(make_part()));
}

START_TEST(what_a_lost_block_owns_is_lost_with_it) {
    assert_holder(run_loop(drop_owner, SHORT_LOOP), "lost",
                  "lost: nothing points to a block from drop_owner * -> block from make_part *");
}
END_TEST

static size_t ring_length;

static NOINLINE void drop_ring(long i) {
    (void)i;
    item *first = hide(new_item(NULL)), *last = first;
    for (size_t k = 1; k < ring_length; k++) {
        last = hide(new_item(last));
    }
    first->next = last;
    first->other = make_part();
}

START_TEST(a_ring_and_what_hangs_off_it_are_a_cycle) {
    static const struct {
        size_t length;
        const char *text;
    } rings[] = {
        {2, "lost in a cycle: * -> back to the first; the cycle holds a block from make_part *"},
        {20, "lost in a cycle: *a chain of * blocks from drop_ring * -> back to the first*"},
    };
    ring_length = rings[_i].length;
    assert_holder(run_loop(drop_ring, SHORT_LOOP), "cycle", rings[_i].text);
}
END_TEST

START_TEST(a_block_that_points_to_itself_is_only_lost) {
    ring_length = 1;
    assert_holder(run_loop(drop_ring, SHORT_LOOP), "lost",
                  "lost: nothing points to a block from drop_ring *");
}
END_TEST

static NOINLINE void drop_interior_ring(long i) {
    (void)i;
    item *a = hide(new_item(NULL)), *b = hide(new_item((item *)&a->other));
    a->next = (item *)&b->other;
}

START_TEST(interior_pointers_make_a_cycle) {
    assert_holder(run_loop(drop_interior_ring, SHORT_LOOP), "cycle", "*back to the first");
}
END_TEST

static NOINLINE void drop_owner_of_ring(long i) {
    (void)i;
    item *a = hide(new_item(NULL));
    a->next = hide(new_item(a));
    hide(new_item(a));
}

START_TEST(a_ring_inside_a_lost_block_is_not_the_cause) {
    assert_holder(run_loop(drop_owner_of_ring, SHORT_LOOP), "lost", "lost: *");
}
END_TEST

static NOINLINE void drop_empty_list(long i) {
    (void)i;
    item *head = hide(new_item(NULL));
    head->next = head->other = head;
}

START_TEST(an_empty_ring_list_is_no_cycle) {
    assert_holder(run_loop(drop_empty_list, SHORT_LOOP), "lost", "lost: *");
}
END_TEST

static void *volatile recent[16];

static NOINLINE void drop_but_remember(long i) { recent[i % 16] = hide(malloc(24)); }

START_TEST(a_few_stale_pointers_do_not_hold_a_site) {
    assert_holder(run_loop(drop_but_remember, SHORT_LOOP), "lost", "*drop_but_remember*");
}
END_TEST

static uintptr_t concealed_table;

/* The table lies among the blocks, so those that it points to come in the middle of the search. */
static NOINLINE void drop_and_note_some(long i) {
    void *block = hide(malloc(240));
    if (i == 145) {
        concealed_table = ~(uintptr_t)hide(calloc(30, sizeof(void *)));
    }
    if (i >= 145 && i < 175) {
        ((void **)~concealed_table)[i - 145] = block;
    }
}

START_TEST(a_lost_block_that_points_to_a_few_is_not_their_owner) {
    json_t *holder = assert_holder(run_loop(drop_and_note_some, SHORT_LOOP), "lost", "lost: *");
    ck_assert_msg(!holder || json_array_size(at(holder, "path")) == 1, "%s", leakloop_message());
}
END_TEST

static void *ring[400];
static volatile int blocks_per_step = 21;

/* One line makes both, so the ring has more of the site's blocks than the leak. */
static NOINLINE void drop_beside_ring(long i) {
    for (int k = 0; k < blocks_per_step; k++) {
        void *block = malloc(24), **place = &ring[(i * 20 + k) % 400];
        if (k == 20) {
            hide(block);
        } else {
            free(*place);
            *place = block;
        }
    }
}

START_TEST(a_ring_from_the_same_stack_does_not_outvote_the_leak) {
    assert_holder(run_loop(drop_beside_ring, WITH(.iterations = 512)), "lost", "*beside_ring*");
}
END_TEST

static item *volatile dangling;

START_TEST(freed_memory_holds_nothing) {
    enum { SLOTS = 4096 };
    void **table = calloc(SLOTS, sizeof *table);
    hide(malloc(1)); /* keeps the allocator from giving the table back to the kernel */
    dangling = (item *)table;
    leakloop_run *run = leakloop_begin("freed", SHORT_LOOP);
    for (long i = 0; leakloop_next(run); i++) {
        if (table) {
            table[64 + i] = hide(malloc(40));
        }
        if (i == 255) {
            free(table);
            table = NULL;
        }
    }
    ck_assert_int_eq(leakloop_end(run), LEAKLOOP_LEAK);
    free(table);
    assert_holder(at(take_results(), "0"), "lost", "lost: *");
}
END_TEST

static NOINLINE void litter_the_stack(long i) {
    void *volatile deep[4096];
    deep[i] = hide(malloc(40));
    keep((const void *)deep);
}

START_TEST(dead_stack_holds_nothing) {
    assert_holder(run_loop(litter_the_stack, SHORT_LOOP), "lost", "*litter_the_stack*");
}
END_TEST

static item *segments;
static bool keeps_segments;

static NOINLINE void map_segment(long i) {
    (void)i;
    item *segment = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    segment->next = segments;
    segments = keeps_segments ? segment : NULL;
}

START_TEST(mappings_are_lost_or_held) {
    keeps_segments = _i;
    assert_holder_on(finding_on(run_loop(map_segment, SHORT_LOOP), "mmap"), _i ? "held" : "lost",
                     _i ? "held by `segments` -> a chain of 256 mappings from map_segment *"
                        : "lost: nothing points to a mapping from map_segment *");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("holder kinds");
    TCase *tests = add_holder_case(suite, "kinds");
    tcase_add_test(tests, a_dropped_block_is_lost);
    tcase_add_test(tests, what_a_lost_block_owns_is_lost_with_it);
    tcase_add_loop_test(tests, a_ring_and_what_hangs_off_it_are_a_cycle, 0, 2);
    tcase_add_test(tests, a_block_that_points_to_itself_is_only_lost);
    tcase_add_test(tests, interior_pointers_make_a_cycle);
    tcase_add_test(tests, a_ring_inside_a_lost_block_is_not_the_cause);
    tcase_add_test(tests, an_empty_ring_list_is_no_cycle);
    tcase_add_test(tests, a_few_stale_pointers_do_not_hold_a_site);
    tcase_add_test(tests, a_lost_block_that_points_to_a_few_is_not_their_owner);
    tcase_add_test(tests, a_ring_from_the_same_stack_does_not_outvote_the_leak);
    tcase_add_test(tests, freed_memory_holds_nothing);
    tcase_add_test(tests, dead_stack_holds_nothing);
    tcase_add_loop_test(tests, mappings_are_lost_or_held, 0, 2);
    return suite_run(suite);
}
