#include "support/assertions.h"
#include "support/error_cases.h"
#include "support/failing_backend.h"
#include "support/owned.h"
#include "support/runner.h"

#include <engine/autograd.h>
#include <engine/ops.h>
#include <string.h>

START_TEST(a_bad_call_is_refused_with_its_reason) {
    const error_case *c = &error_cases[_i];
    ck_assert_msg(error_case_is_refused(c), "%s: wanted \"%s\", got \"%s\"", c->name, c->message,
                  engine_error());
    ck_assert(grad_enabled());
}
END_TEST

START_TEST(back_ends_do_not_mix) {
    tensor *here = own(tensor_full(SHAPE(2, 2), 1));
    failing_backend_install();
    tensor *there = own(tensor_full(SHAPE(2, 2), 1));
    ck_assert(!tensor_add(here, there) && !tensor_matmul(here, there));
    ck_assert(!tensor_concat((tensor *[]){here, there}, 2, 0) && !tensor_assign_(here, there));
    ck_assert_ptr_nonnull(strstr(engine_error(), "different back ends"));
    assert_values(own(tensor_add(here, own(tensor_scale(here, 2)))), 3, 3, 3, 3);
}
END_TEST

START_TEST(one_temporary_too_many_is_refused) {
    tensor *x = own(tensor_full(SCALAR_SHAPE, 1));
    temporaries temps = {0};
    for (int i = 0; i < MAX_TEMPORARIES; i++) {
        ck_assert_ptr_eq(hold(&temps, tensor_retain(x)), x);
    }
    ck_assert_ptr_null(hold(&temps, tensor_exp(x)));
    ck_assert_ptr_nonnull(strstr(engine_error(), "temporaries"));
    release_held(&temps);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("errors");
    TCase *tests = add_case(suite, "errors");
    tcase_add_loop_test(tests, a_bad_call_is_refused_with_its_reason, 0, error_case_count);
    tcase_add_test(tests, back_ends_do_not_mix);
    tcase_add_test(tests, one_temporary_too_many_is_refused);
    return suite;
}
