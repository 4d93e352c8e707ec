/* A leakloop that was built without the toolkit's headers. */
#include "loops.h"
#include "suite.h"

#include <dlfcn.h>

static void idles(long i) { (void)i; }

START_TEST(a_program_that_uses_cuda_does_not_pass) {
    ck_assert_ptr_nonnull(about(run_loop(idles, NULL), "not_measured", "cuda"));
    ck_assert_ptr_nonnull(dlopen(DRIVER_PATH, RTLD_NOW));
    json_t *result = run_loop(idles, NULL);
    assert_verdict(result, "error", "blind");
    assert_contains(string_at(result, "message"), "-Dcuda=enabled");
    setenv("LEAKLOOP_SKIP_METERS", "cuda", 1);
    assert_verdict(run_loop(idles, NULL), "clean", "flat");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("cuda/absent");
    tcase_add_test(add_loop_case(suite, "absent"), a_program_that_uses_cuda_does_not_pass);
    return suite_run(suite);
}
