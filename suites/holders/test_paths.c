/* The way from a root to the leak: blocks from before the loop, their names, and folding. */
#include "holders.h"

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct state {
    item *history;
} state;

static state *optimizer;

static NOINLINE void *checked_allocate(size_t size) {
    void *block = calloc(1, size);
    if (!block) {
        abort();
    }
    return block;
}

static int creation_line;

static NOINLINE state *sgd_create(void) {
    state *made = (creation_line = __LINE__, checked_allocate(sizeof *made));
    keep(made);
    return made;
}

static NOINLINE item *tensor_add(item *previous) {
    item *sum = checked_allocate(sizeof *sum);
    sum->next = previous;
    return sum;
}

static NOINLINE void step(long i) {
    (void)i;
    optimizer = optimizer ? optimizer : sgd_create();
    optimizer->history = tensor_add(optimizer->history);
}

static void destroy_optimizer(void) {
    if (optimizer) {
        free_items(optimizer->history);
        free(optimizer);
        optimizer = NULL;
    }
}

#define THROUGH_OPTIMIZER                                                                          \
    "held by `optimizer` -> block from sgd_create (test_paths.c:*) -> a chain of 1,024 blocks "    \
    "from tensor_add (test_paths.c:*)"

START_TEST(a_path_has_a_symbol_a_site_and_a_chain) {
    optimizer = sgd_create();
    json_t *holder = assert_holder(run_loop(step, NULL), "held", THROUGH_OPTIMIZER);
    if (holder) {
        ck_assert_uint_eq(json_array_size(at(holder, "path")), 3);
        ck_assert_str_eq(string_at(holder, "path.0.symbol"), "optimizer");
        ck_assert_str_eq(string_at(holder, "path.1.function"), "sgd_create");
        assert_contains(string_at(holder, "path.1.file"), "suites/holders/test_paths.c");
        ck_assert_int_eq(number_at(holder, "path.1.line"), creation_line);
        ck_assert_int_eq(number_at(holder, "path.2.count"), 1024);
        assert_contains(string_at(holder, "hint"), "each block keeps the next alive");
    }
}
END_TEST

START_TEST(a_holder_made_in_the_first_iteration_is_named) {
    assert_holder(run_loop(step, NULL), "held", THROUGH_OPTIMIZER);
}
END_TEST

static void create_once(long i) { optimizer = i == 0 ? sgd_create() : optimizer; }

START_TEST(a_holder_made_in_an_earlier_loop_is_named) {
    assert_verdict(run_loop(create_once, NULL), "clean", "flat");
    assert_holder(run_loop(step, NULL), "held", THROUGH_OPTIMIZER);
}
END_TEST

START_TEST(a_second_leak_goes_on_through_the_first) {
    assert_holder(run_loop(step, SHORT_LOOP), "held", "* a chain of 256 blocks from tensor_add *");
    item *oldest = optimizer->history;
    while (oldest->next) {
        oldest = oldest->next;
    }
    leakloop_run *run = leakloop_begin("second", SHORT_LOOP);
    for (volatile uintptr_t place = ~(uintptr_t)oldest; leakloop_next(run);) {
        item *end = (item *)~place;
        end->next = new_item(end->next);
    }
    leakloop_end(run);
    assert_holder(at(take_results(), "0"), "held", "held by `optimizer` -> * 256 blocks from *");
}
END_TEST

START_TEST(a_forked_child_knows_its_parents_blocks) {
    optimizer = sgd_create();
    pid_t child = fork();
    if (child == 0) {
        leakloop_run *run = leakloop_begin("child", NULL);
        while (leakloop_next(run)) {
            step(0);
        }
        leakloop_end(run);
        execlp("true", "true", NULL); /* with no checker's report on what it leaves */
        _exit(1);
    }
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    assert_holder(at(take_results(), "0"), "held", THROUGH_OPTIMIZER);
}
END_TEST

static volatile int crowd = 100;

START_TEST(an_unknown_site_is_said_to_be_so) {
    for (int i = 0; i < crowd; i++) {
        destroy_optimizer();
        optimizer = sgd_create();
    }
    assert_holder(run_loop(step, SHORT_LOOP), "held",
                  "held by `optimizer` -> block from before the loop (site unknown) -> a chain *");
}
END_TEST

static item **table;
static size_t last_slot;

static NOINLINE void append_in_last_slot(long i) {
    (void)i;
    table[last_slot] = new_item(table[last_slot]);
}

static void *by_malloc(size_t size) { return malloc(size); }

static void *by_realloc(size_t size) { return realloc(malloc(8), size); }

static void *by_memalign(size_t size) { return memalign(4096, size); }

static void *by_failed_realloc(size_t size) {
    static volatile size_t too_much = PTRDIFF_MAX;
    void *block = malloc(size), *grown = checker_note() ? NULL : realloc(block, too_much);
    return grown ? grown : block;
}

static const struct {
    void *(*allocate)(size_t size);
    size_t size;
} extents[] = {
    {by_malloc, 8},       {by_malloc, 488},  {by_malloc, 496},   {by_malloc, 70000},
    {by_malloc, 1 << 27}, {by_realloc, 640}, {by_memalign, 200}, {by_failed_realloc, 64},
};

START_TEST(the_last_word_of_an_older_block_is_read) {
    /* On jemalloc, every other block of 8 bytes starts off the 16-byte grid. */
    while (table = extents[_i].allocate(extents[_i].size),
           extents[_i].size == 8 && (uintptr_t)table % 16 == 0 && hidden_count < 4) {
        hide(table);
    }
    last_slot = extents[_i].size / sizeof(void *) - 1;
    table[last_slot] = NULL;
    assert_holder(run_loop(append_in_last_slot, SHORT_LOOP), "held",
                  "held by `table` -> block from * -> a chain of 256 blocks from *");
    free_items(table[last_slot]);
    free(table);
}
END_TEST

static item *graph;

static NOINLINE item *tensor_mul(item *previous) { return new_item(previous); }

static NOINLINE void alternate(long i) {
    graph = tensor_mul(graph);
    graph = tensor_add(graph);
    graph = i % 3 ? graph : tensor_mul(graph);
}

START_TEST(a_chain_that_alternates_is_one_step) {
    json_t *holder = assert_holder(run_loop(alternate, SHORT_LOOP), "held",
                                   "held by `graph` -> a chain of 59? blocks from tensor_* and *");
    ck_assert(!holder || json_array_size(at(holder, "path")) == 2);
    free_items(graph);
}
END_TEST

static item *oldest, *volatile stray;
static uintptr_t newest;

static NOINLINE void append(long i) {
    item *added = new_item(NULL);
    *(oldest ? &((item *)~newest)->next : &oldest) = added;
    newest = ~(uintptr_t)added;
    stray = i == 140 ? (item *)&added->other : stray;
}

START_TEST(a_stray_interior_pointer_is_no_shortcut) {
    assert_holder(run_loop(append, SHORT_LOOP), "held",
                  "held by `oldest` -> a chain of 256 blocks from *");
    free_items(oldest);
}
END_TEST

static item *volatile stale;
static long stale_at;

static NOINLINE void leave_stale_pointer(long i) {
    step(i);
    stale = i == stale_at ? optimizer->history : stale;
}

START_TEST(a_stale_pointer_neither_holds_a_chain_nor_cuts_it_short) {
    stale_at = _i ? 240 : 100;
    optimizer = sgd_create();
    assert_holder(run_loop(leave_stale_pointer, SHORT_LOOP), "held",
                  "held by `optimizer` -> block from sgd_create * -> a chain of 256 blocks *");
}
END_TEST

static NOINLINE void keep_in_array(long i) {
    (void)i;
    hoard(malloc(32));
}

START_TEST(a_container_is_no_chain) {
    json_t *holder = assert_holder(run_loop(keep_in_array, SHORT_LOOP), "held",
                                   "held by `hoarded` -> at least * blocks from keep_in_array *");
    ck_assert(!holder || strstr(string_at(holder, "hint"), "bound on the container"));
}
END_TEST

static item *nest;

#define WRAP(inner) (nest = new_item(inner))

START_TEST(a_path_of_many_sites_keeps_its_ends) {
    optimizer = sgd_create();
    WRAP((item *)optimizer);
    WRAP(nest);
    WRAP(nest);
    WRAP(nest);
    WRAP(nest);
    WRAP(nest);
    WRAP(nest);
    WRAP(nest);
    WRAP(nest);
    WRAP(nest);
    WRAP(nest);
    WRAP(nest);
    volatile uintptr_t concealed = ~(uintptr_t)optimizer;
    optimizer = NULL;
    leakloop_run *run = leakloop_begin("nest", SHORT_LOOP);
    while (leakloop_next(run)) {
        ((state *)~concealed)->history = tensor_add(((state *)~concealed)->history);
    }
    leakloop_end(run);
    json_t *holder = assert_holder(at(take_results(), "0"), "held",
                                   "held by `nest` -> * a chain of 5 blocks * -> block from "
                                   "sgd_create * -> a chain of 256 blocks from tensor_add *");
    ck_assert(!holder || json_array_size(at(holder, "path")) == 11);
    free_items(nest); /* A state reads as an item that has only `next`. */
}
END_TEST

int main(void) {
    Suite *suite = suite_create("holder paths");
    TCase *tests = add_holder_case(suite, "paths");
    tcase_add_checked_fixture(tests, NULL, destroy_optimizer);
    tcase_add_test(tests, a_path_has_a_symbol_a_site_and_a_chain);
    tcase_add_test(tests, a_holder_made_in_the_first_iteration_is_named);
    tcase_add_test(tests, a_holder_made_in_an_earlier_loop_is_named);
    tcase_add_test(tests, a_second_leak_goes_on_through_the_first);
    tcase_add_test(tests, a_forked_child_knows_its_parents_blocks);
    tcase_add_test(tests, an_unknown_site_is_said_to_be_so);
    add_table_test(tests, the_last_word_of_an_older_block_is_read, extents);
    tcase_add_test(tests, a_chain_that_alternates_is_one_step);
    tcase_add_test(tests, a_stray_interior_pointer_is_no_shortcut);
    tcase_add_loop_test(tests, a_stale_pointer_neither_holds_a_chain_nor_cuts_it_short, 0, 2);
    tcase_add_test(tests, a_container_is_no_chain);
    tcase_add_test(tests, a_path_of_many_sites_keeps_its_ends);
    return suite_run(suite);
}
