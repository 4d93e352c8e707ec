/* The caches that NVIDIA's libraries fill on the host with each new shape. */
#include "device_loops.h"

static void (*torch_call)(void (*function)(void)), (*library_function)(void);

static void through_libtorch(long i) {
    (void)i;
    torch_call(library_function);
}

static void directly(long i) {
    library_function();
    keep(&i);
}

static NOINLINE void leaks_beside(long i) {
    through_libtorch(i);
    hoard(malloc(300));
}

static const struct call {
    const char *library, *function;
    void (*step)(long i);
    const char *remark; /* NULL for a leak */
} calls[] = {
    {"libcudnn_graph.so", "library_keep", through_libtorch, "cuDNN's plans"},
    {"libcublasLt.so", "library_keep", through_libtorch, "cuBLASLt's cache"},
    {"libcublasLt.so", "cublasLtMatmulAlgoGetHeuristic", directly, "cuBLASLt's cache"},
    {"libcudnn_graph.so", "library_keep", directly, NULL},
    {"libcublasLt.so", "library_keep", directly, NULL},
    {"libtorch_cuda.so", "library_keep", through_libtorch, NULL},
};

static void load(const struct call *call) {
    torch_call = stand_in_function("libtorch_cuda.so", "library_call");
    library_function = stand_in_function(call->library, call->function);
}

START_TEST(a_cache_is_a_remark_and_a_handle_of_the_programs_a_leak) {
    load(&calls[_i]);
    json_t *result = run_loop(calls[_i].step, NULL);
    assert_verdict(result, calls[_i].remark ? "clean" : "leak",
                   calls[_i].remark ? "bounded" : "steady");
    if (calls[_i].remark) {
        assert_contains(string_at(result, "remarks.0.text"), calls[_i].remark);
    }
}
END_TEST

START_TEST(a_leak_beside_a_cache_is_the_only_cause) {
    load(calls);
    json_t *result = run_loop(leaks_beside, NULL);
    ck_assert_uint_eq(json_array_size(at(result, "causes")), 1);
    assert_contains(string_at(result, "causes.0.at.function"), "leaks_beside");
}
END_TEST

int main(void) {
    enum { SKIPPED = 77 };
    const char *excluded = getenv("CK_EXCLUDE_TAGS");
    if (excluded && strstr(excluded, "unsanitized")) {
        return SKIPPED; /* A cache is known by a search, and a checker allows none. */
    }
    Suite *suite = suite_create("cuda/caches");
    TCase *tests = add_loop_case(suite, "caches");
    add_table_test(tests, a_cache_is_a_remark_and_a_handle_of_the_programs_a_leak, calls);
    tcase_add_test(tests, a_leak_beside_a_cache_is_the_only_cause);
    return suite_run(suite);
}
