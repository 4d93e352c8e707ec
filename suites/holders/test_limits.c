/* The search scales with the loop's own blocks. Where it cannot see everything it says so, and
 * claims no loss. */
#include "plain_leaks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void leave_address_space(size_t bytes) {
    char sizes[64] = "";
    FILE *statm = fopen("/proc/self/statm", "r");
    ck_assert(statm && fgets(sizes, sizeof sizes, statm) && fclose(statm) == 0);
    rlim_t limit = strtoul(sizes, NULL, 10) * (rlim_t)getpagesize() + bytes;
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){limit, RLIM_INFINITY}), 0);
}

/* More than a graph has room for, in the address space that is left. */
static void fill_older_heap(void) {
    static item *ballast;
    for (int i = 0; i < 1000000; i++) {
        ballast = new_item(ballast);
    }
    leave_address_space(300 << 20);
}

START_TEST(a_loss_is_proved_beside_any_number_of_older_blocks) {
    fill_older_heap();
    assert_holder_on(heap_leak_of(drop_one), "lost", "*drop_one*");
    assert_verdict(run_loop(drop_one, WITH(.quick = true)), "leak",
                   checker_note() ? "steady" : "lost");
}
END_TEST

static item *model;

static NOINLINE void keep_in_last_layer(long i) {
    (void)i;
    item *layer = model->next->next;
    layer->other = new_item(layer->other);
}

START_TEST(and_a_path_is_found_through_the_few_that_lead_to_a_leak) {
    model = new_item(new_item(new_item(NULL)));
    fill_older_heap();
    assert_holder_on(heap_leak_of(keep_in_last_layer), "held",
                     "held by `model` -> * -> a chain of 256 blocks *");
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

START_TEST(it_says_when_it_has_no_room_for_the_pointers) {
    enum { POINTERS = 5000000 };
    item *targets[] = {hide(new_item(NULL)), hide(new_item(NULL))};
    item **table = hide(malloc(POINTERS * sizeof(void *)));
    for (size_t i = 0; i < POINTERS; i++) {
        table[i] = targets[i % 2];
    }
    keep(table);
    leave_address_space(300 << 20);
    assert_no_holder(heap_leak_of(drop_one), "no memory");
}
END_TEST

START_TEST(a_child_forked_inside_a_loop_knows_that_loops_blocks) {
    leakloop_run *run = leakloop_begin("parent", WITH(.iterations = 16));
    model = new_item(NULL);
    pid_t child = fork();
    if (child == 0) {
        leakloop_run *own = leakloop_begin("child", SHORT_LOOP);
        while (leakloop_next(own)) {
            if (_i) {
                drop_one(0);
            } else {
                model->other = new_item(model->other);
            }
        }
        _exit(leakloop_end(own));
    }
    waitpid(child, NULL, 0);
    while (leakloop_next(run)) {
    }
    leakloop_end(run);
    assert_holder(at(take_results(), "1"), _i ? "lost" : "held", _i ? "*" : "held by `model` *");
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

static bool lacks_page_map;

/* As under gVisor. It takes the place of libc's for leakloop too. */
__attribute__((visibility("default"))) int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    if (lacks_page_map && strstr(path, "/pagemap")) {
        errno = ENOENT;
        return -1;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

static item **arena;

static NOINLINE void keep_in_arena(long i) { arena[i] = new_item(NULL); }

static double seconds_used(void) { return (double)clock() / CLOCKS_PER_SEC; }

START_TEST(without_a_page_map_a_vast_reservation_is_not_read) {
    lacks_page_map = true;
    arena = mmap(NULL, (size_t)64 << 30, _i ? PROT_READ | PROT_WRITE : PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(arena != MAP_FAILED);
    assert_holder_on(heap_leak_of(drop_one), "lost", "*drop_one*");
    ck_assert_int_eq(mprotect(arena, 1 << 20, PROT_READ | PROT_WRITE), 0);
    assert_holder_on(heap_leak_of(keep_in_arena), "held", "held by `arena` *");
    ck_assert_double_lt(seconds_used(), 20);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("holder limits");
    tcase_add_test(add_holder_case(suite, "meters"),
                   it_follows_the_heap_when_that_meter_is_left_out);
    TCase *tests = add_holder_case(suite, "limits");
    tcase_set_tags(tests, "unsanitized");
    tcase_add_test(tests, a_loss_is_proved_beside_any_number_of_older_blocks);
    tcase_add_test(tests, and_a_path_is_found_through_the_few_that_lead_to_a_leak);
    tcase_add_loop_test(tests, a_search_is_spared_what_earlier_loops_have_leaked, 0, 2);
    tcase_add_test(tests, it_says_when_it_has_no_room_for_the_pointers);
    tcase_add_loop_test(tests, a_child_forked_inside_a_loop_knows_that_loops_blocks, 0, 2);
    tcase_add_loop_test(tests, without_a_page_map_a_vast_reservation_is_not_read, 0, 2);
    return suite_run(suite);
}
