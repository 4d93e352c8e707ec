#include "cli/run/merging.h"

#include "cli/support/store.h"

#include <math.h>

static const char *const RATES[] = {"per_iteration", "blocks_per_iteration"};

static void scale_rates(json_t *list, double scale) {
    size_t i;
    json_t *each;
    json_array_foreach(list, i, each) {
        for (size_t k = 0; k < sizeof RATES / sizeof *RATES; k++) {
            json_object_set_new(each, RATES[k], json_real(scale * number_at(each, RATES[k])));
        }
        scale_rates(json_object_get(each, "sites"), scale);
        scale_rates(json_object_get(each, "also"), scale);
    }
}

static void add_rates(json_t *sum, const json_t *more) {
    for (size_t k = 0; k < sizeof RATES / sizeof *RATES; k++) {
        json_object_set_new(sum, RATES[k],
                            json_real(number_at(sum, RATES[k]) + number_at(more, RATES[k])));
    }
}

static bool agree_on(const json_t *a, const json_t *b, const char *key) {
    const json_t *x = json_object_get(a, key), *y = json_object_get(b, key);
    return x == y || json_equal(x, y);
}

static bool is_same_meter(const json_t *a, const json_t *b) {
    return agree_on(a, b, "meter") && agree_on(a, b, "unit");
}

static bool is_same_cause(const json_t *a, const json_t *b) {
    return is_same_meter(a, b) && agree_on(a, b, "key") && agree_on(a, b, "at") &&
           json_object_get(a, "process");
}

static bool is_same_site(const json_t *a, const json_t *b) {
    return agree_on(a, b, "cause") && agree_on(a, b, "stack");
}

/* Adds `item` to its like in the list, or else to the list. Returns its index there. */
static size_t merge(json_t *list, json_t *item, bool (*is_like)(const json_t *, const json_t *)) {
    size_t i = 0;
    while (i < json_array_size(list) && !is_like(json_array_get(list, i), item)) {
        i++;
    }
    if (i == json_array_size(list)) {
        json_array_append(list, item);
    } else {
        add_rates(json_array_get(list, i), item);
    }
    return i;
}

static void merge_each(json_t *into, json_t *from, const char *key,
                       bool (*is_like)(const json_t *, const json_t *)) {
    json_t *list = json_object_get(from, key);
    for (size_t i = 0; into != from && i < json_array_size(list); i++) {
        merge(json_object_get(into, key), json_array_get(list, i), is_like);
    }
}

static void renumber_causes(json_t *findings, size_t from, size_t to) {
    size_t i, k;
    json_t *finding, *site;
    json_array_foreach(findings, i, finding) {
        json_array_foreach(json_object_get(finding, "sites"), k, site) {
            /* A real stands for a number that is final, until they all are. */
            json_t *number = json_object_get(site, "cause");
            if (json_is_integer(number) && (size_t)json_integer_value(number) == from) {
                json_object_set_new(site, "cause", json_real((double)to));
            }
        }
    }
}

static void settle_numbers(json_t *findings) {
    size_t i, k;
    json_t *finding, *site;
    json_array_foreach(findings, i, finding) {
        json_array_foreach(json_object_get(finding, "sites"), k, site) {
            if (json_object_get(site, "cause")) {
                json_object_set_new(site, "cause",
                                    json_integer((json_int_t)number_at(site, "cause")));
            }
        }
    }
}

void merge_accusations(json_t *into, json_t *from, const char *list, double scale,
                       const char *worker, arena *arena) {
    json_t *causes = json_object_get(into, "causes"), *findings = json_object_get(from, list),
           *each;
    size_t i;
    scale_rates(json_object_get(from, "causes"), scale);
    scale_rates(findings, scale);
    json_array_foreach(json_object_get(from, "causes"), i, each) {
        size_t place = merge(causes, each, is_same_cause);
        json_t *merged = json_array_get(causes, place);
        merge_each(merged, each, "also", is_same_meter);
        const char *process =
            merged == each
                ? store_format(arena, "DataLoader worker %s", worker)
                : store_format(
                      arena, "DataLoader workers%s, %s",
                      strpbrk(string_at(merged, "process") + strlen("DataLoader worker"), " "),
                      worker);
        json_object_set_new(merged, "process", json_string(process));
        renumber_causes(findings, i, place);
    }
    settle_numbers(findings);
    json_array_foreach(findings, i, each) {
        json_t *all = json_object_get(into, list);
        merge_each(json_array_get(all, merge(all, each, is_same_meter)), each, "sites",
                   is_same_site);
    }
}

static double weight_of(const json_t *item) {
    return strcmp(string_at(item, "unit"), "objects") ? number_at(item, *RATES) : 0;
}

/* Returns a new array, which keeps the order of equals. */
static json_t *largest_first(const json_t *list) {
    json_t *sorted = store_require(json_array());
    for (size_t i = 0; i < json_array_size(list); i++) {
        size_t place = i;
        while (place > 0 &&
               weight_of(json_array_get(sorted, place - 1)) < weight_of(json_array_get(list, i))) {
            place--;
        }
        json_array_insert(sorted, place, json_array_get(list, i));
    }
    return sorted;
}

void merge_finish(json_t *result, const char *list) {
    json_t *unsorted = json_object_get(result, "causes"), *causes = largest_first(unsorted);
    json_t *findings = json_object_get(result, list), *cause, *each;
    size_t i, k;
    json_array_foreach(causes, i, cause) {
        json_array_foreach(unsorted, k, each) {
            if (each == cause) {
                renumber_causes(findings, k, i);
            }
        }
        json_array_foreach(findings, k, each) {
            if (is_same_meter(each, cause) && number_at(each, *RATES) > 0) {
                double share = number_at(cause, *RATES) / number_at(each, *RATES);
                json_object_set_new(cause, "share", json_real(fmin(1, share)));
            }
        }
    }
    settle_numbers(findings);
    json_object_set_new(result, "causes", causes);
    json_array_foreach(findings, i, each) {
        json_object_set_new(each, "sites", largest_first(json_object_get(each, "sites")));
    }
}
