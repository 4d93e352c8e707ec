/* The caching allocator, on a driver that only keeps books. */
#include "backends/pool.h"
#include "support/assertions.h"
#include "support/runner.h"
#include "support/samples.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const size_t GRANULE = POOL_SMALL_GRANULE;
static const size_t SEGMENT = POOL_SMALL_SEGMENT;
static const size_t LARGE = POOL_LARGEST_SMALL_BLOCK + POOL_LARGE_GRANULE;

static struct { size_t held, limit, requests; } driver;

/* A segment's handle points to its size. */
static void *reserve(size_t bytes) {
    driver.requests++;
    size_t *segment = bytes <= driver.limit - driver.held ? malloc(sizeof *segment) : NULL;
    if (!segment) {
        engine_fail("the driver is full");
        return NULL;
    }
    *segment = bytes;
    driver.held += bytes;
    return segment;
}

static void give_back(void *segment) {
    driver.held -= *(size_t *)segment;
    free(segment);
}

static pool blocks = {.driver = {reserve, give_back}};

static void start_afresh(void) {
    pool_finish(&blocks);
    ck_assert_uint_eq(driver.held, 0);
    driver.limit = SIZE_MAX;
    driver.requests = 0;
}

static pool_block *take(size_t bytes) {
    pool_block *block = pool_allocate(&blocks, bytes);
    assert_ok(block);
    return block;
}

static const struct {
    size_t asked, in_use, reserved;
} sizes[] = {
    {1, 256, 2 << 20},
    {256, 256, 2 << 20},
    {257, 512, 2 << 20},
    {1 << 20, 1 << 20, 2 << 20},
    {(1 << 20) + 1, (1 << 20) + (64 << 10), 16 << 20},
    {16 << 20, 16 << 20, 16 << 20},
    {(16 << 20) + 1, (16 << 20) + (64 << 10), (16 << 20) + (64 << 10)},
};

START_TEST(sizes_are_rounded_and_segments_are_kept) {
    pool_block *block = take(sizes[_i].asked);
    ck_assert_uint_eq(blocks.bytes_in_use, sizes[_i].in_use);
    pool_release(&blocks, block);
    ck_assert_uint_eq(blocks.bytes_in_use, 0);
    ck_assert_uint_eq(blocks.bytes_reserved, sizes[_i].reserved);
    ck_assert_uint_eq(driver.held, sizes[_i].reserved);
}
END_TEST

START_TEST(the_driver_is_asked_again_only_when_a_segment_is_full) {
    for (size_t offset = 0; offset < SEGMENT; offset += GRANULE) {
        ck_assert_uint_eq(pool_block_offset(take(1)), offset);
    }
    ck_assert_uint_eq(driver.requests, 1);
    take(1);
    ck_assert_uint_eq(blocks.bytes_reserved, 2 * SEGMENT);
}
END_TEST

START_TEST(a_small_hole_is_reused_before_a_large_one) {
    pool_block *small = take(2 * GRANULE);
    take(1);
    pool_block *large = take(50 * GRANULE);
    take(1);
    pool_release(&blocks, small);
    pool_release(&blocks, large);
    ck_assert_uint_eq(pool_block_offset(take(3 * GRANULE)), 3 * GRANULE);
    ck_assert_uint_eq(pool_block_offset(take(1)), 0);
    ck_assert_uint_eq(pool_block_offset(take(1)), GRANULE);
}
END_TEST

static const size_t orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                   {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};

START_TEST(free_neighbours_merge_in_any_order) {
    take(1);
    pool_block *neighbours[3];
    for (size_t i = 0; i < 3; i++) {
        neighbours[i] = take((i + 1) * GRANULE);
    }
    take(1);
    for (size_t i = 0; i < 3; i++) {
        pool_release(&blocks, neighbours[orders[_i][i]]);
    }
    ck_assert_uint_eq(pool_block_offset(take(6 * GRANULE)), GRANULE);
}
END_TEST

START_TEST(a_small_block_does_not_pin_a_large_segment) {
    pool_release(&blocks, take(LARGE));
    take(1);
    pool_empty_cache(&blocks);
    ck_assert_uint_eq(blocks.bytes_reserved, SEGMENT);
    ck_assert_uint_eq(driver.held, SEGMENT);
}
END_TEST

START_TEST(a_segment_that_only_starts_free_is_kept) {
    pool_block *first = take(1);
    take(1);
    pool_release(&blocks, first);
    pool_empty_cache(&blocks);
    ck_assert_uint_eq(driver.held, SEGMENT);
}
END_TEST

START_TEST(the_cache_is_emptied_to_make_room) {
    driver.limit = POOL_LARGE_SEGMENT;
    pool_release(&blocks, take(1));
    take(LARGE);
    ck_assert_uint_eq(blocks.bytes_reserved, POOL_LARGE_SEGMENT);
}
END_TEST

START_TEST(a_refusal_leaves_the_pool_usable) {
    driver.limit = SEGMENT;
    take(1);
    ck_assert_ptr_null(pool_allocate(&blocks, LARGE));
    ck_assert_str_eq(engine_error(), "the driver is full");
    ck_assert_ptr_null(pool_allocate(&blocks, SIZE_MAX));
    ck_assert_ptr_nonnull(strstr(engine_error(), "no segment can hold"));
    ck_assert_uint_eq(pool_block_offset(take(1)), GRANULE);
    ck_assert_uint_eq(blocks.bytes_in_use, 2 * GRANULE);
}
END_TEST

enum { SLOTS = 200, STEPS = 20000 };

typedef struct slot {
    pool_block *block;
    size_t bytes;
} slot;

static bool has_its_own_place(const slot *slots, const slot *own) {
    size_t *segment = pool_block_memory(own->block);
    size_t start = pool_block_offset(own->block);
    for (const slot *other = slots; other < slots + SLOTS; other++) {
        if (other != own && other->block && pool_block_memory(other->block) == segment &&
            pool_block_offset(other->block) < start + own->bytes &&
            start < pool_block_offset(other->block) + other->bytes) {
            return false;
        }
    }
    return start + own->bytes <= *segment;
}

static void vacate(slot *each) {
    if (each->block) {
        pool_release(&blocks, each->block);
        each->block = NULL;
    }
}

START_TEST(random_traffic_never_overlaps_and_merges_back) {
    slot slots[SLOTS] = {0};
    unsigned seed = (unsigned)_i;
    for (size_t step = 0; step < STEPS; step++) {
        slot *each = &slots[rand_r(&seed) % SLOTS];
        vacate(each);
        size_t ceiling = (size_t)1 << (rand_r(&seed) % 26);
        each->bytes = 1 + (size_t)rand_r(&seed) % ceiling;
        each->block = take(each->bytes);
        ck_assert_msg(has_its_own_place(slots, each), "step %zu", step);
        if (step % 1000 == 0) {
            pool_empty_cache(&blocks);
        }
    }
    ck_assert_uint_eq(blocks.bytes_reserved, driver.held);
    ck_assert_uint_lt(driver.requests, STEPS / 20);
    for (size_t i = 0; i < SLOTS; i++) {
        vacate(&slots[i]);
    }
    ck_assert_uint_eq(blocks.bytes_in_use, 0);
    pool_empty_cache(&blocks);
    ck_assert_uint_eq(driver.held, 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("pool");
    TCase *tests = add_case(suite, "pool");
    tcase_add_checked_fixture(tests, start_afresh, start_afresh);
    tcase_add_loop_test(tests, sizes_are_rounded_and_segments_are_kept, 0, (int)COUNT_OF(sizes));
    tcase_add_test(tests, the_driver_is_asked_again_only_when_a_segment_is_full);
    tcase_add_test(tests, a_small_hole_is_reused_before_a_large_one);
    tcase_add_loop_test(tests, free_neighbours_merge_in_any_order, 0, (int)COUNT_OF(orders));
    tcase_add_test(tests, a_small_block_does_not_pin_a_large_segment);
    tcase_add_test(tests, a_segment_that_only_starts_free_is_kept);
    tcase_add_test(tests, the_cache_is_emptied_to_make_room);
    tcase_add_test(tests, a_refusal_leaves_the_pool_usable);
    tcase_add_loop_test(tests, random_traffic_never_overlaps_and_merges_back, 0, 3);
    return suite;
}
