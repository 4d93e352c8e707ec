#include "support/assertions.h"
#include "support/owned.h"
#include "support/runner.h"
#include "support/samples.h"

#include <engine/ops.h>
#include <string.h>

START_TEST(each_shard_gets_halos_from_its_neighbours) {
    tensor *whole = own(tensor_from_values(SHAPE(7), (float[]){0, 1, 2, 3, 4, 5, 6}));
    sharded *parts = own_sharded(sharded_split(whole, 0, 3));
    tensor *shards[MAX_SHARDS];
    ck_assert_uint_eq(sharded_unwrap(own_sharded(sharded_circular_pad(parts, 2, 1)), shards), 3);
    assert_values(own(shards[0]), 5, 6, 0, 1, 2, 3);
    assert_values(own(shards[1]), 1, 2, 3, 4, 5);
    assert_values(own(shards[2]), 3, 4, 5, 6, 0);
}
END_TEST

START_TEST(wrapped_shards_gather_in_order) {
    tensor *shards[] = {own(tensor_full(SHAPE(2, 1), 1)), own(tensor_full(SHAPE(2, 2), 2))};
    assert_values(own(sharded_gather(own_sharded(sharded_wrap(shards, 2, 1)))), 1, 2, 2, 1, 2, 2);
}
END_TEST

START_TEST(halos_are_not_padded_again) {
    sharded *parts = own_sharded(sharded_split(own(tensor_full(SHAPE(4), 1)), 0, 2));
    ck_assert_ptr_null(sharded_circular_pad(own_sharded(sharded_circular_pad(parts, 0, 1)), 1, 0));
    ck_assert_ptr_nonnull(strstr(engine_error(), "already carry halos"));
}
END_TEST

/* Returns the gradient of `leaf` and clears it. */
static tensor *take_gradient(tensor *leaf) {
    tensor *grad = own(tensor_retain(tensor_grad(leaf)));
    tensor_clear_grad(leaf);
    return grad;
}

static void weighted_backward(tensor *output) {
    tensor *weights = own(sample_constant(tensor_shape_of(output), 7));
    assert_ok(tensor_backward(output, &(backward_options){.gradient = weights}));
}

START_TEST(padding_matches_the_whole_tensor) {
    tensor *x = own(sample_parameter(SHAPE(2, 9, 2), 0));
    tensor *expected = own(tensor_circular_pad(x, 1, 1, 2));
    weighted_backward(expected);
    tensor *x_grad = take_gradient(x);

    sharded *parts = own_sharded(sharded_split(x, 1, (size_t)_i));
    tensor *actual = own(sharded_gather(own_sharded(sharded_circular_pad(parts, 1, 2))));
    weighted_backward(actual);
    assert_same("output", actual, expected);
    assert_same("gradient", tensor_grad(x), x_grad);
}
END_TEST

START_TEST(convolution_matches_the_whole_tensor) {
    tensor *x = own(sample_parameter(SHAPE(2, 2, 9), 0));
    tensor *weight = own(sample_parameter(SHAPE(3, 2, 4), 1));
    tensor *expected = own(tensor_conv1d(own(tensor_circular_pad(x, 2, 2, 1)), weight, 1));
    weighted_backward(expected);
    tensor *x_grad = take_gradient(x);
    tensor *weight_grad = take_gradient(weight);

    sharded *parts = own_sharded(sharded_split(x, 2, (size_t)_i));
    sharded *padded = own_sharded(sharded_circular_pad(parts, 2, 1));
    tensor *actual = own(sharded_gather(own_sharded(sharded_conv1d(padded, weight))));
    weighted_backward(actual);
    assert_same("output", actual, expected);
    assert_same("input gradient", tensor_grad(x), x_grad);
    assert_same("weight gradient", tensor_grad(weight), weight_grad);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("sharded");
    TCase *tests = add_case(suite, "sharded");
    tcase_add_test(tests, each_shard_gets_halos_from_its_neighbours);
    tcase_add_test(tests, wrapped_shards_gather_in_order);
    tcase_add_test(tests, halos_are_not_padded_again);
    /* The index is the number of shards. */
    tcase_add_loop_test(tests, padding_matches_the_whole_tensor, 1, 5);
    tcase_add_loop_test(tests, convolution_matches_the_whole_tensor, 1, 5);
    return suite;
}
