#include "support/assertions.h"
#include "support/owned.h"
#include "support/runner.h"
#include "support/samples.h"

#include <engine/ops.h>
#include <string.h>

static tensor *scalar_leaf(float value) {
    return own(requiring_grad(tensor_full(SCALAR_SHAPE, value), true));
}

START_TEST(the_flag_turns_recording_on_and_off) {
    tensor *x = own(tensor_full(SCALAR_SHAPE, 3));
    ck_assert(!tensor_requires_grad(own(tensor_exp(x))));
    assert_ok(tensor_requires_grad_(x, true));
    ck_assert(tensor_requires_grad(own(tensor_exp(x))));
    assert_ok(tensor_requires_grad_(x, false));
    ck_assert(!tensor_requires_grad(own(tensor_exp(x))));
}
END_TEST

START_TEST(only_leaves_that_require_a_gradient_get_one) {
    tensor *x = scalar_leaf(3);
    tensor *frozen_late = scalar_leaf(2);
    tensor *thawed_late = own(tensor_full(SCALAR_SHAPE, 5));
    tensor *inner = own(tensor_mul(x, frozen_late));
    tensor *y = own(tensor_mul(inner, thawed_late));
    assert_ok(tensor_requires_grad_(frozen_late, false));
    assert_ok(tensor_requires_grad_(thawed_late, true));
    assert_ok(tensor_backward(y, NULL));
    assert_values(tensor_grad(x), 10);
    ck_assert(!tensor_grad(frozen_late) && !tensor_grad(thawed_late) && !tensor_grad(inner));
}
END_TEST

START_TEST(no_grad_scopes_nest) {
    no_grad_begin();
    no_grad_begin();
    no_grad_end();
    bool inside = grad_enabled();
    no_grad_end();
    ck_assert(!inside && grad_enabled());
}
END_TEST

START_TEST(detach_cuts_the_graph) {
    tensor *x = scalar_leaf(3);
    tensor *constant = own(tensor_detach(own(tensor_square(x))));
    assert_ok(tensor_backward(own(tensor_mul(x, constant)), NULL));
    assert_values(tensor_grad(x), 9);
}
END_TEST

START_TEST(assignment_leaves_detached_data_alone) {
    tensor *x = own(tensor_full(SHAPE(2), 1));
    tensor *before = own(tensor_detach(x));
    assert_ok(tensor_assign_(x, own(tensor_full(SHAPE(2), 7))));
    assert_ok(tensor_assign_(x, x));
    assert_values(x, 7, 7);
    assert_values(before, 1, 1);
}
END_TEST

START_TEST(a_retained_graph_accumulates_until_cleared) {
    tensor *x = scalar_leaf(3);
    tensor *y = own(tensor_square(x));
    backward_options retain = {.retain_graph = true};
    assert_ok(tensor_backward(y, &retain) && tensor_backward(y, &retain));
    assert_values(tensor_grad(x), 12);
    tensor_clear_grad(x);
    assert_ok(tensor_backward(y, NULL));
    ck_assert(!tensor_backward(y, NULL));
    assert_values(tensor_grad(x), 6);
}
END_TEST

START_TEST(a_partly_released_graph_is_refused_untouched) {
    tensor *x = scalar_leaf(3);
    tensor *other = scalar_leaf(1);
    tensor *used = own(tensor_square(x));
    assert_ok(tensor_backward(used, NULL));
    ck_assert(!tensor_backward(own(tensor_add(used, other)), NULL));
    ck_assert_ptr_null(tensor_grad(other));
}
END_TEST

START_TEST(leaves_do_not_share_a_gradient) {
    tensor *a = scalar_leaf(1);
    tensor *b = scalar_leaf(2);
    assert_ok(tensor_backward(own(tensor_add(a, b)), NULL));
    assert_ok(tensor_assign_(tensor_grad(a), own(tensor_full(SCALAR_SHAPE, 0))));
    assert_values(tensor_grad(b), 1);
}
END_TEST

/* Each level doubles the paths to `x`, so a pass that followed them one by one would never end. */
START_TEST(shared_results_are_visited_once) {
    tensor *x = scalar_leaf(1);
    tensor *y = x;
    for (int level = 0; level < 64; level++) {
        y = own(tensor_add(y, y));
    }
    assert_ok(tensor_backward(y, &(backward_options){.sorted_sum = _i}));
    assert_values(tensor_grad(x), 0x1p64f);
}
END_TEST

/* The three gradients are 1, 1e8 and -1e8, and float32 loses the 1 unless it is added last. */
static float gradient_of_cancelling_terms(size_t rotation, bool sorted) {
    tensor *x = own(requiring_grad(tensor_full(SHAPE(1), 1), true));
    const float factors[] = {1, 1e8f, -1e8f};
    tensor *terms[3];
    for (size_t i = 0; i < 3; i++) {
        terms[(i + rotation) % 3] = own(tensor_scale(x, factors[i]));
    }
    tensor *y = own(tensor_sum(own(tensor_concat(terms, 3, 0))));
    assert_ok(tensor_backward(y, &(backward_options){.sorted_sum = sorted}));
    return scalar_value(tensor_grad(x));
}

START_TEST(a_sorted_sum_follows_the_forward_order) {
    int plain_sums_that_lost_it = 0;
    for (size_t rotation = 0; rotation < 3; rotation++) {
        ck_assert_float_eq(gradient_of_cancelling_terms(rotation, true), 1);
        plain_sums_that_lost_it += gradient_of_cancelling_terms(rotation, false) == 0;
    }
    ck_assert_int_eq(plain_sums_that_lost_it, 2);
}
END_TEST

static tensor *scale_hook(tensor *grad, void *factor) {
    return tensor_scale(grad, *(float *)factor);
}

static tensor *square_hook(tensor *grad, void *context) {
    (void)context;
    return tensor_square(grad);
}

START_TEST(hooks_see_the_whole_gradient_in_order) {
    tensor *x = scalar_leaf(1);
    tensor *inner = own(tensor_scale(x, 5));
    float factor = 3;
    assert_ok(tensor_add_hook(inner, square_hook, NULL));
    uint64_t removed = tensor_add_hook(inner, scale_hook, &factor);
    assert_ok(tensor_add_hook(inner, scale_hook, &factor));
    assert_ok(tensor_remove_hook(inner, removed));
    assert_ok(tensor_backward(own(tensor_add(inner, inner)), NULL));
    assert_values(tensor_grad(x), (1 + 1) * (1 + 1) * 3 * 5);
}
END_TEST

typedef struct hook_handle {
    tensor *on;
    uint64_t id;
} hook_handle;

static tensor *double_once_hook(tensor *grad, void *context) {
    const hook_handle *self = context;
    return tensor_remove_hook(self->on, self->id) ? tensor_scale(grad, 2) : NULL;
}

START_TEST(a_hook_may_remove_itself) {
    tensor *x = scalar_leaf(1);
    hook_handle handle = {.on = x};
    handle.id = tensor_add_hook(x, double_once_hook, &handle);
    assert_ok(tensor_add_hook(x, square_hook, NULL));
    assert_ok(tensor_backward(x, NULL));
    assert_values(tensor_grad(x), 4);
    assert_ok(tensor_backward(x, NULL));
    assert_values(tensor_grad(x), 5);
}
END_TEST

static tensor *backward_hook(tensor *grad, void *root) {
    return tensor_backward(root, NULL) ? tensor_retain(grad) : NULL;
}

START_TEST(a_hook_that_releases_the_graph_fails_the_pass) {
    tensor *inner = own(tensor_square(scalar_leaf(3)));
    tensor *y = own(tensor_exp(inner));
    assert_ok(tensor_add_hook(y, backward_hook, inner));
    ck_assert(!tensor_backward(y, NULL));
    ck_assert_ptr_nonnull(strstr(engine_error(), "released"));
    ck_assert(grad_enabled());
}
END_TEST

enum { DEPTH = 1000 * 1000 };

static tensor **own_deep_chain(tensor *x) {
    tensor **y = own_variable(tensor_retain(x));
    bool ok = true;
    for (int i = 0; ok && i < DEPTH; i++) {
        ok = replace(y, tensor_add(*y, x));
    }
    assert_ok(ok);
    return y;
}

START_TEST(backward_and_release_survive_a_million_nodes) {
    tensor *x = scalar_leaf(1);
    tensor **y = own_deep_chain(x);
    /* Retained, the whole chain goes in one release; otherwise backward takes it apart. */
    assert_ok(tensor_backward(*y, &(backward_options){.retain_graph = _i, .sorted_sum = _i}));
    assert_ok(replace(y, tensor_detach(*y)));
    ck_assert_float_eq(scalar_value(*y), DEPTH + 1);
    ck_assert_float_eq(scalar_value(tensor_grad(x)), DEPTH + 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("autograd");
    TCase *graph = add_case(suite, "graph");
    tcase_add_test(graph, the_flag_turns_recording_on_and_off);
    tcase_add_test(graph, only_leaves_that_require_a_gradient_get_one);
    tcase_add_test(graph, no_grad_scopes_nest);
    tcase_add_test(graph, detach_cuts_the_graph);
    tcase_add_test(graph, assignment_leaves_detached_data_alone);
    tcase_add_test(graph, a_retained_graph_accumulates_until_cleared);
    tcase_add_test(graph, a_partly_released_graph_is_refused_untouched);
    tcase_add_test(graph, leaves_do_not_share_a_gradient);
    tcase_add_loop_test(graph, shared_results_are_visited_once, 0, 2);
    tcase_add_test(graph, a_sorted_sum_follows_the_forward_order);

    TCase *hooks = add_case(suite, "hooks");
    tcase_add_test(hooks, hooks_see_the_whole_gradient_in_order);
    tcase_add_test(hooks, a_hook_may_remove_itself);
    tcase_add_test(hooks, a_hook_that_releases_the_graph_fails_the_pass);

    TCase *deep = add_case(suite, "deep");
    tcase_set_tags(deep, "slow");
    tcase_add_loop_test(deep, backward_and_release_survive_a_million_nodes, 0, 2);
    return suite;
}
