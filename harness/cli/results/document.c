#include "cli/results/document.h"

#include "base/files.h"
#include "cli/support/store.h"
#include "model/verdict_names.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

/* Several times what the library writes for full stacks on every meter. */
enum { LARGEST_FILE_MIB = 16, LARGEST_FILE = LARGEST_FILE_MIB << 20 };

/* Beyond any 64-bit count, and small enough that sums and ratios stay finite. */
static const double LARGEST_NUMBER = 2e19;

const char *document_load(const char *path, text *content, arena *arena) {
    struct stat status;
    content->length = 0;
    if (stat(path, &status) != 0) {
        return store_format(arena, "%m");
    }
    if (!S_ISREG(status.st_mode)) {
        return "it is not a regular file";
    }
    if (status.st_size > LARGEST_FILE) {
        return store_format(arena, "it is larger than the limit of %d MiB", LARGEST_FILE_MIB);
    }
    return file_read(path, LARGEST_FILE, content) ? NULL : store_format(arena, "%m");
}

static const char *explain(const json_error_t *error, arena *arena) {
    switch (json_error_code(error)) {
    case json_error_premature_end_of_input:
        return store_format(arena, "it is cut short, at line %d", error->line);
    case json_error_stack_overflow:
        return store_format(arena, "it nests deeper than the limit of %d", JSON_PARSER_MAX_DEPTH);
    case json_error_invalid_utf8:
        return store_format(arena, "it is not UTF-8, at line %d", error->line);
    default:
        return store_format(arena, "it is not valid JSON, at line %d: %s", error->line,
                            store_printable(arena, error->text));
    }
}

static void check_format(document *document) {
    document_require(document, "format");
    double format = field_number(document, document->root, "format");
    if (format != RESULT_FORMAT) {
        document_fail(document, store_format(document->arena,
                                             "it has format %g, and this leakloop reads format %d",
                                             format, RESULT_FORMAT));
    }
}

document document_open(const char *content, size_t length, arena *arena) {
    static const char bom[] = "\xef\xbb\xbf";
    size_t skipped = length >= strlen(bom) && !memcmp(content, bom, strlen(bom)) ? strlen(bom) : 0;
    document document = {.arena = arena};
    if (length == skipped) {
        document.fault = "it is empty, as a full disk would leave it";
        return document;
    }
    /* Formatters turn 1024 into 1024.0 and back, and round the largest integers out of range. */
    json_error_t error;
    document.root = json_loadb(content + skipped, length - skipped,
                               JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);
    if (document.root) {
        check_format(&document);
    } else {
        document.fault = explain(&error, arena);
    }
    return document;
}

const char *document_close(document *document) {
    json_decref(document->root);
    document->root = NULL;
    return document->fault;
}

void document_fail(document *document, const char *fault) {
    document->fault = document->fault ? document->fault : fault;
}

static void fail_field(document *document, const char *key, const char *fault) {
    if (!document->fault) {
        document->fault = store_format(document->arena, "its \"%s\" %s", key, fault);
    }
}

void document_require(document *document, const char *key) {
    const json_t *value = json_object_get(document->root, key);
    if (!value || json_is_null(value)) {
        fail_field(document, key, "is missing, so leakloop did not write it");
    }
}

leakloop_verdict document_verdict(document *document) {
    document_require(document, "verdict");
    const char *spelled = field_string(document, document->root, "verdict");
    for (int each = 0; each < VERDICTS; each++) {
        if (strcmp(spelled, verdict_name((leakloop_verdict)each)) == 0) {
            return (leakloop_verdict)each;
        }
    }
    document_fail(document, store_format(document->arena, "'%s' is not a verdict", spelled));
    return LEAKLOOP_ERROR;
}

const char *element_string(document *document, const json_t *value, const char *key) {
    if (!json_is_string(value)) {
        fail_field(document, key, "should hold text");
        return "";
    }
    return store_printable(document->arena, json_string_value(value));
}

double element_number(document *document, const json_t *value, const char *key) {
    if (!json_is_number(value) || fabs(json_number_value(value)) > LARGEST_NUMBER) {
        fail_field(document, key, "should hold a number that fits 64 bits");
        return 0;
    }
    return json_number_value(value);
}

static json_t *field(document *document, const json_t *object, const char *key) {
    if (object && !json_is_object(object)) {
        fail_field(document, key, "should be inside an object");
    }
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

const char *field_string(document *document, const json_t *object, const char *key) {
    const json_t *value = field(document, object, key);
    return value ? element_string(document, value, key) : "";
}

double field_number(document *document, const json_t *object, const char *key) {
    const json_t *value = field(document, object, key);
    return value ? element_number(document, value, key) : 0;
}

bool field_flag(document *document, const json_t *object, const char *key) {
    const json_t *value = field(document, object, key);
    if (value && !json_is_boolean(value)) {
        fail_field(document, key, "should be true or false");
    }
    return json_is_true(value);
}

json_t *field_list(document *document, const json_t *object, const char *key) {
    json_t *value = field(document, object, key);
    if (value && !json_is_array(value)) {
        fail_field(document, key, "should be a list");
        return NULL;
    }
    return value;
}

json_t *field_object(document *document, const json_t *object, const char *key) {
    json_t *value = field(document, object, key);
    if (value && !json_is_object(value)) {
        fail_field(document, key, "should be an object");
        return NULL;
    }
    return value;
}
