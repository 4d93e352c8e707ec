/* Runs loops and reads back their results, for the harness's own tests. */
#ifndef SUITES_HARNESS_LOOPS_H
#define SUITES_HARNESS_LOOPS_H

#include <check.h>
#include <jansson.h>
#include <leakloop.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NOINLINE __attribute__((noinline))

#define WITH(...) (&(leakloop_options)LEAKLOOP_OPTIONS(__VA_ARGS__))

/* Its tests get an empty results folder, and have what they hoard() freed. */
TCase *add_loop_case(Suite *suite, const char *name);

const char *results_folder(void);

/* Writes a file in the results folder, and returns its path until the next call. */
const char *write_scratch_file(const char *name, const char *content);

/* Runs a loop and returns its result, which is lent until the next result is read. */
json_t *run_loop(void (*body)(long iteration), const leakloop_options *options);

/* Takes all results out of the folder, as an array in the order in which the loops began. */
json_t *take_results(void);

/* Follows a path such as "findings.0.meter". Returns NULL where there is nothing. */
json_t *at(json_t *json, const char *path);
const char *string_at(json_t *json, const char *path);
double number_at(json_t *json, const char *path);

double highest_sample(json_t *meter);

/* The element of an array such as "findings" or "meters" that is about `meter`, or NULL. */
json_t *about(json_t *result, const char *array, const char *meter);

/* The first frame of a site whose function contains `name`, or NULL. */
json_t *frame_in(json_t *site, const char *name);

/* Keeps a block from malloc reachable until the test ends: a leak that exit-time checkers pass. */
void hoard(void *block);
void free_hoard(void);

static inline void keep(const void *p) { __asm__ volatile("" : : "r"(p) : "memory"); }

#define assert_verdict(result, verdict, reason)                                                    \
    do {                                                                                           \
        json_t *judged = (result);                                                                 \
        ck_assert_msg(!strcmp(string_at(judged, "verdict"), verdict) &&                            \
                          !strcmp(string_at(judged, "reason"), reason),                            \
                      "expected %s (%s), got (%s) %s", verdict, reason,                            \
                      string_at(judged, "reason"), string_at(judged, "message"));                  \
    } while (0)

#define assert_contains(haystack, needle)                                                          \
    ck_assert_msg(strstr(haystack, needle) != NULL, "no '%s' in: %s", needle, haystack)

#define assert_rate(json, expected)                                                                \
    ck_assert_double_eq_tol(number_at(json, "per_iteration"), expected, 0.02 * (expected))

#ifdef __cplusplus
}
#endif

#endif
