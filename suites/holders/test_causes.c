/* One cause for each bug, at the line to change. */
#include "causes.h"
#include "third_party/registry.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct tensor {
    float *data;
    size_t length;
} tensor;

static NOINLINE bool take_bytes(void **out, size_t size) {
    *out = hide(calloc(1, size));
    return *out != NULL;
}

static NOINLINE void *bytes_new(size_t size) {
    void *bytes;
    if (!take_bytes(&bytes, size)) {
        abort();
    }
    keep(bytes);
    return bytes;
}

static NOINLINE tensor *tensor_new(size_t length) {
    tensor *made = bytes_new(sizeof *made);
    made->data = bytes_new(length * sizeof(float));
    made->length = length;
    return made;
}

static NOINLINE void evaluate(void) { keep(tensor_new(100)); }

static NOINLINE void log_metrics(void) { keep(tensor_new(20)); }

static void drop_in_two_functions(long i) {
    (void)i;
    evaluate();
    log_metrics();
}

START_TEST(two_callers_of_one_constructor_are_two_causes) {
    json_t *result = run_loop(drop_in_two_functions, SHORT_LOOP);
    json_t *first = assert_cause(result, 0, 2, "* evaluate(void) *", "lost: *");
    if (assert_cause(result, 1, 2, "* log_metrics(void) *", "lost: *")) {
        assert_rate(first, 416);
        ck_assert_double_eq_tol(number_at(first, "share"), 416.0 / 512, 0.01);
        ck_assert(number_at(first, "sites") == 2);
        assert_contains(string_at(first, "holder.hint"), "release what tensor_new returns");
        assert_contains(string_at(first, "pace"), "memory runs out in ");
        ck_assert(number_at(result, "findings.0.sites.1.cause") == 1);
    }
}
END_TEST

static NOINLINE tensor *doubled(tensor *input) {
    tensor *temporary = tensor_new(input->length);
    input->data[0] = 2 * temporary->data[0];
    return input;
}

static void drop_a_temporary(long i) {
    float value = (float)i;
    keep(doubled(&(tensor){&value, 1}));
}

START_TEST(a_function_that_returns_something_else_is_no_wrapper) {
    assert_cause(run_loop(drop_a_temporary, SHORT_LOOP), 0, 1, "tensor *temporary = *", "lost: *");
}
END_TEST

static NOINLINE tensor *copy_of(const tensor *input) {
    tensor *copy = tensor_new(input->length);
    keep(copy);
    return copy;
}

static NOINLINE tensor *copy_twice(const tensor *input) {
    tensor *result = copy_of(input);
    result = copy_of(result);
    keep(result);
    return result;
}

static void overwrite_a_result(long i) {
    (void)i;
    tensor *result = copy_twice(&(tensor){NULL, 4});
    /* These two were hidden last. */
    hidden_count -= 2;
    free(result->data);
    free(result);
}

START_TEST(a_result_that_is_overwritten_is_not_handed_on) {
    assert_cause(run_loop(overwrite_a_result, SHORT_LOOP), 0, 1, "tensor *result = copy_of(input);",
                 "lost: *");
}
END_TEST

static NOINLINE char *behind_header(size_t size) {
    struct {
        size_t size;
        char bytes[];
    } *header = hide(malloc(sizeof *header + size));
    if (!header) {
        goto fail;
    }
    header->size = size;
fail:
    return header ? header->bytes : NULL;
}

typedef struct {
    float *data;
    size_t rows;
} matrix;

static NOINLINE matrix matrix_of(size_t rows) {
    matrix made;
    made.data = hide(calloc(rows, sizeof(float)));
    made.rows = rows;
    return made;
}

static NOINLINE void drop_through_other_wrappers(long i) {
    keep(behind_header(500));
    keep(matrix_of(10 + (size_t)i / 1000).data);
}

START_TEST(headers_labels_and_values_do_not_hide_a_wrapper) {
    json_t *result = run_loop(drop_through_other_wrappers, SHORT_LOOP);
    assert_cause(result, 0, 2, "keep(behind_header(500));", "lost: *");
    assert_cause(result, 1, 2, "keep(matrix_of(*", "lost: *");
}
END_TEST

static NOINLINE void drop_two_tables(long i) {
    (void)i;
    tensor *counts = tensor_new(8);
    tensor *sums = tensor_new(8);
    keep(counts);
    keep(sums);
}

static NOINLINE void drop_two_unlike_tensors(long i) {
    (void)i;
    keep(tensor_new(80));
    keep(tensor_new(9));
}

START_TEST(a_function_that_drops_two_of_a_kind_is_one_cause) {
    assert_cause(run_loop(drop_two_tables, SHORT_LOOP), 0, 1, "tensor *counts = *", "lost: *");
}
END_TEST

START_TEST(other_arguments_make_another_cause) {
    json_t *result = run_loop(drop_two_unlike_tensors, SHORT_LOOP);
    assert_cause(result, 0, 2, "keep(tensor_new(80));", "lost: *");
    assert_cause(result, 1, 2, "keep(tensor_new(9));", "lost: *");
}
END_TEST

typedef struct vector {
    void **items;
    size_t count;
} vector;

static struct trainer {
    long steps;
    item *results;
    struct layer {
        int width;
        vector outputs;
    } * layers;
} *volatile trainer;

static NOINLINE void vector_push(vector *vector, void *value) {
    void **larger = realloc((void *)vector->items, (vector->count + 1) * sizeof *larger);
    if (!larger) {
        abort();
    }
    vector->items = larger;
    vector->items[vector->count++] = value;
}

static NOINLINE void keep_in_two_fields(long i) {
    item *result = new_item(trainer->results);
    trainer->steps = i;
    trainer->results = result;
    tensor *output = tensor_new(50);
    vector_push(&trainer->layers[2].outputs, output);
    keep(output);
}

START_TEST(two_fields_are_two_causes_each_at_its_store) {
    trainer = bytes_new(sizeof *trainer);
    trainer->layers = bytes_new(3 * sizeof *trainer->layers);
    json_t *result = run_loop(keep_in_two_fields, SHORT_LOOP);
    assert_cause(result, 0, 2, "vector_push(&trainer->layers?2?.outputs, output);",
                 "held by `trainer->layers?2?.outputs.items` -> *");
    assert_cause(result, 1, 2, "trainer->results = result;",
                 "held by `trainer->results` -> a chain *");
    free_items(trainer->results);
    free((void *)trainer->layers[2].outputs.items);
}
END_TEST

static struct { item *timers, *errors; } queues;

static NOINLINE void prepend(item **head) { *head = new_item(*head); }

static NOINLINE void keep_through_one_helper(long i) {
    prepend(&queues.timers);
    if (i % 2) {
        prepend(&queues.errors);
    }
    keep(&queues);
}

START_TEST(two_lists_behind_one_helper_are_two_causes) {
    json_t *result = run_loop(keep_through_one_helper, SHORT_LOOP);
    assert_cause(result, 0, 2, "prepend(&queues.timers);", "held by `queues.timers` *");
    assert_cause(result, 1, 2, "prepend(&queues.errors);", "held by `queues.errors` *");
    free_items(queues.timers);
    free_items(queues.errors);
}
END_TEST

static item *volatile history;

/* Each depth is a stack of its own. */
static NOINLINE void extend_at_every_depth(int depth) {
    history = new_item(history);
    if (depth > 1) {
        extend_at_every_depth(depth - 1);
    }
    keep(history);
}

static void keep_at_fifty_sites_and_drop_a_little(long i) {
    (void)i;
    extend_at_every_depth(50);
    keep(hide(malloc(3)));
}

START_TEST(sites_are_grouped_before_they_are_cut) {
    json_t *result = run_loop(keep_at_fifty_sites_and_drop_a_little, NULL);
    json_t *chain =
        assert_cause(result, 0, 2, "history = new_item(history);", "held by `history` *");
    ck_assert_uint_eq(json_array_size(at(result, "findings.0.sites")), 32);
    if (assert_cause(result, 1, 2, "keep(hide(malloc(3)));", "lost: *")) {
        ck_assert(number_at(chain, "sites") == 50);
        assert_rate(chain, 50 * sizeof(item));
    }
    free_items(history);
}
END_TEST

static NOINLINE void link_two(long i) {
    (void)i;
    item *parent = hide(new_item(NULL));
    item *child = hide(new_item(parent));
    keep(child);
    parent->other = child;
    keep(parent);
}

START_TEST(a_cycle_is_at_the_line_that_closes_it) {
    assert_cause(run_loop(link_two, SHORT_LOOP), 0, 1, "parent->other = child;",
                 "lost in a cycle: *");
}
END_TEST

static char *volatile table[256];

static NOINLINE void leave_pointer_to_middle(long i) {
    char *context = hide(calloc(1, 20000));
    table[i] = context + 10000;
}

START_TEST(a_pointer_to_the_middle_is_weak_evidence) {
    json_t *cause =
        assert_cause(run_loop(leave_pointer_to_middle, SHORT_LOOP), 0, 1, "char *context = *",
                     "probably lost: * only `table` points into it, *");
    ck_assert(!cause || json_is_true(at(cause, "holder.weak")));
}
END_TEST

static NOINLINE void leave_pointer_beside_owner(long i) {
    tensor *dropped = tensor_new(100);
    table[i] = (char *)&dropped->data[4];
}

START_TEST(a_lost_owner_outranks_a_pointer_to_the_inside) {
    assert_cause(run_loop(leave_pointer_beside_owner, SHORT_LOOP), 0, 1, "tensor *dropped = *",
                 "lost: *");
}
END_TEST

static item *volatile hooks[256];

static NOINLINE void keep_by_member(long i) {
    struct {
        char payload[9000];
        item hook;
    } *whole = hide(calloc(1, sizeof *whole));
    hooks[i] = &whole->hook;
}

START_TEST(a_pointer_to_a_member_holds) {
    assert_cause(run_loop(keep_by_member, SHORT_LOOP), 0, 1, "hooks?i? = *", "held by `hooks` *");
}
END_TEST

static NOINLINE void call_library(long i) {
    registry_enrol(i);
    keep(NULL);
}

START_TEST(vendored_code_is_not_the_users) {
    static const struct {
        const char *folders, *line;
    } cases[] = {
        {NULL, "static inline void registry_enrol(*"},
        {"party", "static inline void registry_enrol(*"},
        {"third_party", "registry_enrol(i);"},
        {"elsewhere: ./holders/third_party/ :", "registry_enrol(i);"},
    };
    json_t *result = run_loop(call_library, WITH(.iterations = 256, .vendored = cases[_i].folders));
    json_t *cause = assert_cause(result, 0, 1, cases[_i].line, "held by `registry` *");
    ck_assert(!cause || (at(cause, "inside") != NULL) == (_i >= 2));
}
END_TEST

static NOINLINE void forget_close_and_free(long i) {
    (void)i;
    ck_assert_int_ge(open("/dev/null", O_RDONLY), 0);
    keep(hide(malloc(10)));
}

START_TEST(a_descriptor_is_a_bug_of_its_own) {
    json_t *result = run_loop(forget_close_and_free, SHORT_LOOP);
    assert_cause(result, 0, 2, "keep(hide(malloc(10)));", "lost: *");
    ck_assert_str_eq(string_at(result, "causes.1.meter"), "fds");
}
END_TEST

static FILE *volatile stream;

static NOINLINE void forget_fclose(long i) {
    (void)i;
    stream = fopen("/dev/null", "r");
}

START_TEST(a_stream_and_its_descriptor_are_one_cause) {
    json_t *cause =
        assert_cause(run_loop(forget_fclose, SHORT_LOOP), 0, 1, "stream = fopen(*", "held by *");
    if (cause) {
        ck_assert_str_eq(string_at(cause, "also.0.meter"), "fds");
    }
}
END_TEST

int main(void) {
    Suite *suite = suite_create("causes");
    TCase *tests = add_holder_case(suite, "causes");
    tcase_add_test(tests, two_callers_of_one_constructor_are_two_causes);
    tcase_add_test(tests, a_function_that_returns_something_else_is_no_wrapper);
    tcase_add_test(tests, a_function_that_drops_two_of_a_kind_is_one_cause);
    tcase_add_test(tests, other_arguments_make_another_cause);
    tcase_add_test(tests, a_result_that_is_overwritten_is_not_handed_on);
    tcase_add_test(tests, headers_labels_and_values_do_not_hide_a_wrapper);
    tcase_add_test(tests, two_lists_behind_one_helper_are_two_causes);
    tcase_add_test(tests, two_fields_are_two_causes_each_at_its_store);
    tcase_add_test(tests, sites_are_grouped_before_they_are_cut);
    tcase_add_test(tests, a_cycle_is_at_the_line_that_closes_it);
    tcase_add_test(tests, a_pointer_to_the_middle_is_weak_evidence);
    tcase_add_test(tests, a_lost_owner_outranks_a_pointer_to_the_inside);
    tcase_add_test(tests, a_pointer_to_a_member_holds);
    tcase_add_loop_test(tests, vendored_code_is_not_the_users, 0, 4);
    tcase_add_test(tests, a_descriptor_is_a_bug_of_its_own);
    tcase_add_test(tests, a_stream_and_its_descriptor_are_one_cause);
    return suite_run(suite);
}
