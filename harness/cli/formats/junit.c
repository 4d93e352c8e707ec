/* Only what both GitLab and the schema of Jenkins' xUnit plugin take. */
#include "cli/formats/formats.h"
#include "cli/formats/plain.h"
#include "cli/formats/sites.h"
#include "cli/support/store.h"
#include "model/verdict_names.h"

#include <jansson.h>

/* GitLab refuses a file of 30 MB. Past these, cases lose their sites and then their body. */
enum { ROOM_FOR_SITES = 8 << 20, ROOM_FOR_BODIES = 16 << 20 };
enum { LONGEST_NAME = 1000, LONGEST_MESSAGE = 1000, LONGEST_BODY = 16000 };

typedef enum case_kind { PASSED, FAILED, ERRED, SKIPPED, CASE_KINDS } case_kind;

static case_kind kind_of(const entry *entry) {
    if (entry->counts_as != LEAKLOOP_CLEAN) {
        return entry->counts_as == LEAKLOOP_ERROR ? ERRED : FAILED;
    }
    return entry->loop && entry->loop->verdict == LEAKLOOP_CLEAN ? PASSED : SKIPPED;
}

static double seconds_of(const entry *entry) {
    return entry->loop && entry->loop->seconds > 0 ? entry->loop->seconds : 0;
}

static void add_limited(text *out, text *plain, size_t length) {
    text_limit(plain, length);
    markup_add(out, text_string(plain));
    plain->length = 0;
}

/* GitLab keeps only the first of the cases that share a name. `taken` counts the uses of each. */
static const char *unique_name(const char *title, json_t *taken, text *scratch, arena *arena) {
    text_add(scratch, title);
    text_limit(scratch, LONGEST_NAME);
    const char *stem = store_format(arena, "%s", text_string(scratch)), *name = stem;
    scratch->length = 0;
    json_int_t uses = json_integer_value(json_object_get(taken, stem));
    while (json_object_get(taken, name)) {
        name = store_format(arena, "%s (%lld)", stem, (long long)++uses);
    }
    json_object_set_new(taken, name, json_integer(1));
    json_object_set_new(taken, stem, json_integer(uses ? uses : 1));
    return name;
}

static void add_sites(text *body, const entry *entry, arena *arena) {
    const loop_result *loop = entry->loop;
    for (size_t i = 0; loop && i < loop->cause_count && body->length < LONGEST_BODY; i++) {
        site_list sites = sites_of((member){entry, &loop->causes[i]}, arena);
        if (sites.count > 0) {
            text_format(body, loop->cause_count > 1 ? "\nSites of cause %zu:\n" : "\nSites:\n",
                        i + 1);
            sites_add_all(body, sites, "", arena);
        }
    }
}

static void add_case(text *out, const entry *entry, json_t *taken, text *scratch, arena *arena) {
    static const char *const elements[CASE_KINDS] = {"system-out", "failure", "error", "skipped"};
    text_add(out, "    <testcase classname=\"leakloop\" name=\"");
    markup_add(out, unique_name(entry->title, taken, scratch, arena));
    text_format(out, "\" time=\"%.3f\"", seconds_of(entry));
    if (entry->category == CATEGORY_CLEAN && !(entry->loop && entry->loop->is_quick)) {
        text_add(out, "/>\n");
        return;
    }
    case_kind kind = kind_of(entry);
    text_format(out, ">\n      <%s", elements[kind]);
    if (kind == FAILED || kind == ERRED) {
        text_format(out, " type=\"%s\"", verdict_name(entry->counts_as));
    }
    if (kind != PASSED) {
        text_add(out, " message=\"");
        text_format(scratch, "%s: %s", category_name(entry->category), entry->summary);
        add_limited(out, scratch, LONGEST_MESSAGE);
        text_add(out, "\"");
    }
    text_add(out, ">");
    if (out->length < ROOM_FOR_BODIES) {
        text_format(scratch, "%s: ", category_name(entry->category));
        plain_add_entry(scratch, entry);
        if (out->length < ROOM_FOR_SITES) {
            add_sites(scratch, entry, arena);
        }
        add_limited(out, scratch, LONGEST_BODY);
    }
    text_format(out, "</%s>\n    </testcase>\n", elements[kind]);
}

void format_junit(text *out, const report *report) {
    size_t kinds[CASE_KINDS] = {0};
    double seconds = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        kinds[kind_of(&report->entries[i])]++;
        seconds += seconds_of(&report->entries[i]);
    }
    const char *totals = store_format(
        report->arena,
        "name=\"leakloop\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\"",
        report->entry_count, kinds[FAILED], kinds[ERRED], seconds);
    text_format(out,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<testsuites %s>\n  <testsuite %s skipped=\"%zu\">\n",
                totals, totals, kinds[SKIPPED]);
    json_t *taken = store_require(json_object());
    text scratch = {0};
    for (size_t i = 0; i < report->entry_count; i++) {
        add_case(out, &report->entries[i], taken, &scratch, report->arena);
    }
    text_release(&scratch);
    json_decref(taken);
    text_add(out, "  </testsuite>\n</testsuites>\n");
}
