#include "loops.h"

#include "suite.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>

enum { HOARD_ROOM = 1 << 18 };

static char folder[64];
static json_t *lent;
static void *hoarded[HOARD_ROOM];
static _Atomic size_t hoard_size;

void hoard(void *block) {
    size_t place = hoard_size++;
    if (!block || place >= HOARD_ROOM) {
        abort();
    }
    hoarded[place] = block;
}

void free_hoard(void) {
    while (hoard_size > 0) {
        free(hoarded[--hoard_size]);
    }
}

const char *results_folder(void) { return folder; }

static const char *in_folder(const char *name) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

const char *write_scratch_file(const char *name, const char *content) {
    FILE *file = fopen(in_folder(name), "w");
    ck_assert(file && fputs(content, file) >= 0 && fclose(file) == 0);
    return in_folder(name);
}

static void for_each_file(void (*visit)(const char *path)) {
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_name[0] != '.') {
            visit(in_folder(entry->d_name));
        }
    }
    if (listing) {
        closedir(listing);
    }
}

static void take_result(const char *path) {
    const char *suffix = strrchr(path, '.');
    if (!suffix || strcmp(suffix, ".json") != 0) {
        return;
    }
    json_error_t error;
    json_t *result = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(result != NULL, "%s: %s", path, error.text);
    size_t place = 0;
    while (place < json_array_size(lent) &&
           number_at(json_array_get(lent, place), "started_us") < number_at(result, "started_us")) {
        place++;
    }
    json_array_insert_new(lent, place, result);
    unlink(path);
}

json_t *take_results(void) {
    json_decref(lent);
    lent = json_array();
    for_each_file(take_result);
    return lent;
}

json_t *run_loop(void (*body)(long iteration), const leakloop_options *options) {
    static const char *const names[] = {"clean", "leak", "error", "inconclusive"};
    leakloop_run *run = leakloop_begin(tcase_name(), options);
    for (long i = 0; leakloop_next(run); i++) {
        body(i);
    }
    leakloop_verdict verdict = leakloop_end(run);
    json_t *results = take_results();
    ck_assert_uint_eq(json_array_size(results), 1);
    ck_assert_str_eq(string_at(results, "0.verdict"), names[verdict]);
    return json_array_get(results, 0);
}

json_t *at(json_t *json, const char *path) {
    while (json && *path) {
        char key[64];
        size_t length = strcspn(path, ".");
        snprintf(key, sizeof key, "%.*s", (int)length, path);
        json = json_is_array(json) ? json_array_get(json, strtoul(key, NULL, 10))
                                   : json_object_get(json, key);
        path += length + (path[length] == '.');
    }
    return json;
}

const char *string_at(json_t *json, const char *path) {
    ck_assert_msg(json_is_string(at(json, path)), "no string at %s: %s", path, leakloop_message());
    return json_string_value(at(json, path));
}

double highest_sample(json_t *meter) {
    double highest = number_at(meter, "samples.0.1");
    for (size_t i = 0; i < json_array_size(at(meter, "samples")); i++) {
        double value = number_at(json_array_get(at(meter, "samples"), i), "1");
        highest = value > highest ? value : highest;
    }
    return highest;
}

double number_at(json_t *json, const char *path) {
    ck_assert_msg(json_is_number(at(json, path)), "no number at %s: %s", path, leakloop_message());
    return json_number_value(at(json, path));
}

json_t *about(json_t *result, const char *array, const char *meter) {
    size_t i;
    json_t *each;
    json_array_foreach(at(result, array), i, each) {
        if (strcmp(string_at(each, "meter"), meter) == 0) {
            return each;
        }
    }
    return NULL;
}

json_t *frame_in(json_t *site, const char *name) {
    size_t i;
    json_t *frame;
    json_array_foreach(at(site, "stack"), i, frame) {
        if (strstr(string_at(frame, "function"), name)) {
            return frame;
        }
    }
    return NULL;
}

static void set_up(void) {
    strcpy(folder, "/tmp/leakloop-test-XXXXXX"); /* NOLINT(clang-analyzer-security.*): it fits */
    ck_assert_ptr_nonnull(mkdtemp(folder));
    setenv("LEAKLOOP_RESULTS", folder, 1);
}

static void remove_file(const char *path) { remove(path); }

static void tear_down(void) {
    free_hoard();
    json_decref(lent);
    lent = NULL;
    for_each_file(remove_file);
    rmdir(folder);
}

TCase *add_loop_case(Suite *suite, const char *name) {
    TCase *tests = suite_add_patient_case(suite, name);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    return tests;
}
