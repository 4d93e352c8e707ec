/* What users type: options, labels and suppression files, and how their text is written back. */
#include "model/options.h"
#include "model/suppressions.h"
#include "suite.h"

#include <jansson.h>
#include <string.h>

static arena storage;
static text error;

static void release(void) {
    arena_release(&storage);
    text_release(&error);
}

static const numeric_option *option_named(const char *flag) {
    const numeric_option *option = numeric_options;
    while (strcmp(option->flag, flag) != 0) {
        option++;
    }
    return option;
}

START_TEST(numbers_take_sizes_and_fractions) {
    leakloop_options options = {0};
    ck_assert(option_parse(option_named("cap"), "cap", "1.5G", &options, &error));
    ck_assert_uint_eq(options.cap, 3U << 29);
    ck_assert(option_parse(option_named("cap"), "cap", "64kib", &options, &error));
    ck_assert_uint_eq(options.cap, 65536);
    ck_assert(option_parse(option_named("allowed-growth"), "growth", "0.25", &options, &error));
    ck_assert_double_eq(options.allowed_growth, 0.25);
    ck_assert(option_parse(option_named("iterations"), "n", "16", &options, &error));
    ck_assert_uint_eq(options.iterations, 16);
    ck_assert(option_parse(option_named("cap"), "cap", "1KB", &options, &error));
    ck_assert_uint_eq(options.cap, 1024);
    ck_assert(option_parse(option_named("peak-limit"), "peak", " 1 MiB\r", &options, &error));
    ck_assert_uint_eq(options.peak_limit, 1 << 20);
    ck_assert(option_parse(option_named("time-limit"), "time", "5m", &options, &error));
    ck_assert_double_eq(options.time_limit, 300);
}
END_TEST

static const char *const malformed[][2] = {
    {"iterations", "15"},      {"iterations", "0"},    {"iterations", "-20"},
    {"iterations", "20x"},     {"iterations", "20.5"}, {"iterations", "1e3"},
    {"iterations", "0x20"},    {"iterations", "2K"},   {"iterations", "99999999999999999999999"},
    {"horizon", "99"},         {"cap", "0"},           {"cap", "1T"},
    {"cap", "1 K B"},          {"time-limit", "5K"},   {"warmup", "."},
    {"time-limit", "nan"},     {"time-limit", "0"},    {"time-limit", "1,5"},
    {"allowed-growth", "inf"},
};

START_TEST(a_malformed_number_is_quoted_with_its_source) {
    ck_assert(!option_parse(option_named(malformed[_i][0]), "SOURCE", malformed[_i][1],
                            &(leakloop_options){0}, &error));
    ck_assert_ptr_nonnull(strstr(text_string(&error), "SOURCE is '"));
    ck_assert_ptr_nonnull(strstr(text_string(&error), malformed[_i][1]));
}
END_TEST

START_TEST(labels_are_sorted_and_the_last_value_wins) {
    label *labels = NULL;
    ck_assert(labels_parse("labels", "lane=a, device = cpu,lane=b=c", &storage, &labels, &error));
    ck_assert_str_eq(labels->key, "device");
    ck_assert_str_eq(labels->value, "cpu");
    ck_assert_str_eq(labels->next->value, "b=c");
    ck_assert_ptr_null(labels->next->next);
    ck_assert(!labels_parse("labels", "a=1,b", &storage, &labels, &error));
    ck_assert(!labels_parse("labels", "=1", &storage, &labels, &error));
}
END_TEST

static const char *const same_suppressions[] = {
    "leak:first\nleak:operator new\n",
    "leak:first\r\nleak:operator new\r\n",
    "leak:first\rleak:operator new",
    "\xef\xbb\xbfleak:first\nleak:operator new",
    "\xef\xbb\xbf# why\r\n\r\n  leak: first \t\r\n\t#leak:no\r\nleak :operator new  # known\r\n",
};

START_TEST(untidy_suppressions_read_the_same) {
    suppression *first;
    const char *content = same_suppressions[_i];
    ck_assert_msg(suppressions_parse(content, strlen(content), &storage, &first, &error), "%s",
                  text_string(&error));
    ck_assert_str_eq(first->pattern, "first");
    ck_assert_str_eq(first->next->pattern, "operator new");
    ck_assert_ptr_null(first->next->next);
}
END_TEST

static const char *const bad_third_lines[] = {"leak:a\n\nfirst\n", "leak:a\r\n#\r\nleak:\r\n",
                                              "leak:a\n\nrace:b", "\n\nleaks:b", "\n\nleak:\x01"};

START_TEST(a_bad_suppression_is_named_by_its_line) {
    suppression *first;
    const char *content = bad_third_lines[_i];
    ck_assert(!suppressions_parse(content, strlen(content), &storage, &first, &error));
    ck_assert_ptr_nonnull(strstr(text_string(&error), "line 3,"));
}
END_TEST

static const struct {
    const char *pattern, *name;
    bool matches;
} matching[] = {
    {"cache", "plan_cache_get", true},
    {"cache", "plan_cach", false},
    {"^plan", "plan_cache", true},
    {"^cache", "plan_cache", false},
    {"cache$", "cache_of_cache", true},
    {"plan$", "plan_cache", false},
    {"^plan$", "plan", true},
    {"^plan$", "planplan", false},
    {"lib*.so", "/lib/libx.so.1", true},
    {"b*a", "ab", false},
    {"^a*c$", "abcbc", true},
    {"ab*b$", "ab", false},
    {"lambda()#1", "f::{lambda()#1}", true},
    {"*", "", false},
};

START_TEST(patterns_match_as_in_leak_sanitizer) {
    suppression pattern = {.pattern = matching[_i].pattern};
    ck_assert_int_eq(suppression_matches(&pattern, matching[_i].name), matching[_i].matches);
}
END_TEST

static void fill_randomly(char *bytes, size_t length, const char *alphabet, unsigned *seed) {
    for (size_t i = 0; i < length; i++) {
        size_t choice = (size_t)rand_r(seed);
        bytes[i] =
            (char)(alphabet ? (size_t)alphabet[choice % strlen(alphabet)] : 1 + choice % 255);
    }
    bytes[length] = '\0';
}

START_TEST(any_bytes_become_valid_json_and_one_printable_line) {
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        char bytes[9];
        fill_randomly(bytes, 8, round % 2 ? NULL : "\"\\\n\x1b\xc2\x9b\xe0\xed\xa0\xf4\x90\x80",
                      &seed);
        text json = {0}, line = {0};
        text_add_json(&json, bytes);
        json_t *parsed = json_loads(text_string(&json), JSON_DECODE_ANY, NULL),
               *valid = json_string(bytes);
        ck_assert_msg(parsed != NULL, "%s", text_string(&json));
        ck_assert(!valid || json_equal(valid, parsed));
        text_add_printable(&line, bytes);
        ck_assert(!strpbrk(text_string(&line), "\n\r\x1b") &&
                  !strstr(text_string(&line), "\xc2\x9b"));
        json_decref(parsed);
        json_decref(valid);
        text_release(&json);
        text_release(&line);
    }
}
END_TEST

START_TEST(any_suppression_file_is_read_or_refused_with_a_line) {
    unsigned seed = 2;
    for (int round = 0; round < 2000; round++) {
        char content[32] = "leak:";
        fill_randomly(content + 5, 20, "leak:*^$# \t\r\n\xef", &seed);
        suppression *first;
        if (suppressions_parse(content, strlen(content), &storage, &first, &error)) {
            ck_assert(first && first->pattern[0] && !strpbrk(first->pattern, "\r\n"));
            ck_assert(!suppression_matches(first, ""));
        } else {
            ck_assert_ptr_nonnull(strstr(text_string(&error), "line "));
        }
        release();
    }
}
END_TEST

int main(void) {
    Suite *suite = suite_create("parsing");
    TCase *tests = suite_add_patient_case(suite, "parsing");
    tcase_add_checked_fixture(tests, NULL, release);
    tcase_add_test(tests, numbers_take_sizes_and_fractions);
    add_table_test(tests, a_malformed_number_is_quoted_with_its_source, malformed);
    tcase_add_test(tests, labels_are_sorted_and_the_last_value_wins);
    add_table_test(tests, untidy_suppressions_read_the_same, same_suppressions);
    add_table_test(tests, a_bad_suppression_is_named_by_its_line, bad_third_lines);
    add_table_test(tests, patterns_match_as_in_leak_sanitizer, matching);
    tcase_add_test(tests, any_bytes_become_valid_json_and_one_printable_line);
    tcase_add_test(tests, any_suppression_file_is_read_or_refused_with_a_line);
    return suite_run(suite);
}
