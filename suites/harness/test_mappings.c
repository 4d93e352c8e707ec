/* The mmap meter. */
#include "loops.h"
#include "suite.h"

#include <sys/mman.h>
#include <unistd.h>

static size_t page;
static char *growing, *ring[2000];

static NOINLINE char *map(void *address, size_t length) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    char *mapping = mmap(address, length, PROT_READ, flags, -1, 0);
    if (mapping == MAP_FAILED) {
        abort();
    }
    return mapping;
}

static void keeps_odd_length(long i) {
    (void)i;
    keep(map(NULL, 1000));
}

static void unmaps_only_the_middle(long i) {
    (void)i;
    munmap(map(NULL, 3 * page) + page, page);
    keep(NULL);
}

static void remaps_larger(long i) {
    size_t length = ((size_t)i + 1) * page;
    growing = i ? mremap(growing, length - page, length, MREMAP_MAYMOVE) : map(NULL, length);
}

START_TEST(what_stays_mapped_is_a_leak_with_a_stack) {
    page = (size_t)getpagesize();
    const struct {
        void (*body)(long i);
        const char *function;
        size_t rate;
    } leaks[] = {{keeps_odd_length, "keeps_odd_length", 1000},
                 {unmaps_only_the_middle, "unmaps_only_the_middle", 2 * page},
                 {remaps_larger, "remaps_larger", page}};
    json_t *result = run_loop(leaks[_i].body, NULL);
    ck_assert_uint_eq(json_array_size(at(result, "findings")), 1);
    json_t *finding = about(result, "findings", "mmap");
    assert_rate(finding, (double)leaks[_i].rate);
    ck_assert_ptr_nonnull(frame_in(at(finding, "sites.0"), leaks[_i].function));
}
END_TEST

static void balances_in_pieces(long i) {
    (void)i;
    char *mapping = map(NULL, 6 * page + 1);
    map(mapping + page, 2 * page);
    munmap(mapping + 2 * page, page + 1);
    munmap(mapping + 1, page); /* Fails, since it is not aligned. */
    munmap(mapping + 4 * page, 3 * page);
    munmap(mapping, 2 * page);
    mapping = mremap(map(NULL, page), page, 100 * page, MREMAP_MAYMOVE);
    munmap(mremap(mapping, 100 * page, 2 * page, 0), 2 * page);
    free(malloc(1 << 22)); /* The allocator's own mappings are the heap's business. */
}

START_TEST(partial_unmaps_and_overlays_balance) {
    page = (size_t)getpagesize();
    json_t *result = run_loop(balances_in_pieces, NULL);
    assert_verdict(result, "clean", "flat");
    ck_assert_double_eq(number_at(about(result, "meters", "mmap"), "final"), 0);
}
END_TEST

static void replaces_a_mapping(long i) {
    munmap(ring[i % 2000], page);
    ring[i % 2000] = map(NULL, page);
}

START_TEST(replacing_mappings_from_before_the_loop_is_clean) {
    page = (size_t)getpagesize();
    for (size_t i = 0; i < 2000; i++) {
        ring[i] = map(NULL, page);
    }
    json_t *result = run_loop(replaces_a_mapping, NULL);
    ck_assert_str_eq(string_at(result, "verdict"), "clean");
    ck_assert_double_eq(number_at(about(result, "meters", "mmap"), "final"), 0);
}
END_TEST

static const size_t VAST = (size_t)90 << 30;

static NOINLINE char *reserve(size_t length) {
    char *addresses = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    keep(addresses);
    return addresses;
}

static void reserves_for_three_streams(long i) {
    if (i >= 2 && i <= 4 &&
        mremap(reserve(VAST / 16), VAST / 16, VAST / 8, MREMAP_MAYMOVE) == MAP_FAILED) {
        abort();
    }
}

START_TEST(reserved_addresses_are_no_memory) {
    json_t *result = run_loop(reserves_for_three_streams, NULL);
    assert_verdict(result, "clean", "flat");
    ck_assert_double_eq(number_at(about(result, "meters", "mmap"), "final"), 3.0 * getpagesize());
}
END_TEST

static void reserves_again(long i) { reserve(((size_t)1 << 20) + (i < 0)); }

static void keeps_a_guarded_stack(long i) {
    mprotect(reserve(3 * page) + page, 2 * page, PROT_READ | PROT_WRITE);
    keep(&i);
}

START_TEST(a_reservation_that_is_never_released_counts_as_a_page_and_what_is_opened) {
    page = (size_t)getpagesize();
    json_t *result = run_loop(_i ? keeps_a_guarded_stack : reserves_again, NULL);
    assert_rate(about(result, "findings", "mmap"), (_i ? 3.0 : 1.0) * (double)page);
    ck_assert_uint_eq(json_array_size(at(result, "causes")), 1);
    ck_assert_ptr_nonnull(frame_in(at(result, "findings.0.sites.0"), "reserve"));
}
END_TEST

static void uses_up_the_addresses(long i) { reserve(64 * VAST + (i < 0)); }

START_TEST(reservations_that_use_up_the_addresses_are_no_full_buffer) {
    assert_verdict(run_loop(uses_up_the_addresses, NULL), "leak", "cap");
}
END_TEST

START_TEST(mappings_can_be_suppressed) {
    const char *path = write_scratch_file("s", "leak:keeps_odd_length");
    json_t *result = run_loop(keeps_odd_length, WITH(.suppressions = path));
    assert_verdict(result, "clean", "flat");
    assert_rate(about(result, "suppressed", "mmap"), 1000);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("mappings");
    TCase *tests = add_loop_case(suite, "mappings");
    tcase_add_loop_test(tests, what_stays_mapped_is_a_leak_with_a_stack, 0, 3);
    tcase_add_test(tests, partial_unmaps_and_overlays_balance);
    tcase_add_test(tests, replacing_mappings_from_before_the_loop_is_clean);
    tcase_add_test(tests, mappings_can_be_suppressed);
    tcase_add_test(tests, reserved_addresses_are_no_memory);
    tcase_add_loop_test(
        tests, a_reservation_that_is_never_released_counts_as_a_page_and_what_is_opened, 0, 2);
    TCase *vast = add_loop_case(suite, "vast");
    tcase_set_tags(vast, "unsanitized vast");
    tcase_add_test(vast, reservations_that_use_up_the_addresses_are_no_full_buffer);
    return suite_run(suite);
}
