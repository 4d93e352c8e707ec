/* Where the search cannot see everything it says so, claims no loss, and leaves the verdict. */
#include "plain_leaks.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void leave_address_space(size_t bytes) {
    char sizes[64] = "";
    FILE *statm = fopen("/proc/self/statm", "r");
    ck_assert(statm && fgets(sizes, sizeof sizes, statm) && fclose(statm) == 0);
    rlim_t limit = strtoul(sizes, NULL, 10) * (rlim_t)getpagesize() + bytes;
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){limit, RLIM_INFINITY}), 0);
}

/* The limits shrink with the memory that is left, which keeps these two tests small. */
START_TEST(it_stops_at_its_limit_of_blocks) {
    for (int i = 0; i < 1000000; i++) {
        list = new_item(list);
    }
    leave_address_space(300 << 20);
    assert_no_holder(heap_leak_of(drop_one), " blocks");
    assert_contains(leakloop_message(), "stopped at its limit of ");
}
END_TEST

static NOINLINE void drop_many(long i) {
    (void)i;
    for (int k = 0; k < 1024; k++) {
        keep(calloc(1, 40)); /* NOLINT(clang-analyzer-unix.Malloc): this is the leak */
    }
}

static NOINLINE void keep_many(long i) {
    for (int k = 0; k < 1024; k++) {
        keep_one(i);
    }
}

/* Together the loops leave more blocks than one search may go through. */
START_TEST(a_search_is_spared_what_earlier_loops_have_leaked) {
    for (int loop = 0; loop < 5; loop++) {
        assert_holder_on(heap_leak_of(_i ? keep_many : drop_many), _i ? "held" : "lost", "*");
        leave_address_space(400 << 20);
    }
}
END_TEST

START_TEST(it_stops_at_its_limit_of_pointers) {
    enum { POINTERS = 5000000 };
    item *targets[] = {hide(new_item(NULL)), hide(new_item(NULL))};
    item **table = hide(malloc(POINTERS * sizeof(void *)));
    for (size_t i = 0; i < POINTERS; i++) {
        table[i] = targets[i % 2];
    }
    keep(table);
    leave_address_space(300 << 20);
    assert_no_holder(heap_leak_of(drop_one), " pointers");
}
END_TEST

START_TEST(a_child_forked_inside_a_loop_claims_no_loss) {
    leakloop_run *run = leakloop_begin("parent", WITH(.iterations = 16));
    pid_t child = fork();
    if (child == 0) {
        leakloop_run *own = leakloop_begin("child", SHORT_LOOP);
        while (leakloop_next(own)) {
            drop_one(0);
        }
        _exit(leakloop_end(own));
    }
    waitpid(child, NULL, 0);
    while (leakloop_next(run)) {
    }
    leakloop_end(run);
    assert_no_holder(finding_on(at(take_results(), "1"), "heap"), "forked inside a loop");
}
END_TEST

static void **pages;

static NOINLINE void keep_mapping(long i) {
    pages[i] = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

START_TEST(it_follows_the_heap_when_that_meter_is_left_out) {
    setenv("LEAKLOOP_SKIP_METERS", "heap", 1);
    pages = hide(calloc(256, sizeof *pages));
    assert_holder_on(finding_on(run_loop(keep_mapping, SHORT_LOOP), "mmap"), "held",
                     "held by `pages` -> block from * -> at least * mappings from keep_mapping *");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("holder limits");
    tcase_add_test(add_holder_case(suite, "meters"),
                   it_follows_the_heap_when_that_meter_is_left_out);
    TCase *tests = add_holder_case(suite, "limits");
    tcase_set_tags(tests, "unsanitized");
    tcase_add_test(tests, it_stops_at_its_limit_of_blocks);
    tcase_add_loop_test(tests, a_search_is_spared_what_earlier_loops_have_leaked, 0, 2);
    tcase_add_test(tests, it_stops_at_its_limit_of_pointers);
    tcase_add_test(tests, a_child_forked_inside_a_loop_claims_no_loss);
    return suite_run(suite);
}
