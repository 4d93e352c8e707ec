/* Not by Jansson, since the library needs only libc and takes nothing from the heap. */
#include "result/writer.h"

#include "base/files.h"
#include "model/verdict_names.h"
#include "result/words.h"

#include <errno.h>

#define AT(type, base, offset) (*(type const *)((const char *)(base) + (offset)))

static void add_fields(text *json, const value_type *type, const void *record, int depth);

static void add_value(text *json, const value_type *type, const void *value, int depth) {
    switch (type->form) {
    case FORM_STRING:
        text_add_json(json, AT(const char *, value, 0));
        break;
    case FORM_WHOLE:
    case FORM_REAL:
        text_format(json, type->form == FORM_WHOLE ? "%.0f" : "%.6f", AT(double, value, 0));
        break;
    case FORM_FLAG:
        text_add(json, AT(bool, value, 0) ? "true" : "false");
        break;
    case FORM_UNIT:
        text_add_json(json, AT(bool, value, 0) ? "bytes" : "objects");
        break;
    case FORM_VERDICT:
        text_add_json(json, verdict_name(AT(leakloop_verdict, value, 0)));
        break;
    case FORM_CAUSE:
        text_format(json, "%zu", AT(size_t, value, 0));
        break;
    case FORM_SAMPLE:
        text_format(json, "[%lld,%lld]", (long long)AT(meter_sample, value, 0).iteration,
                    (long long)AT(meter_sample, value, 0).value);
        break;
    case FORM_RECORD:
        text_format(json, "\n%*s{", depth, "");
        add_fields(json, type, value, depth);
        text_add(json, "}");
    }
}

static bool is_empty(const result_field *field, const void *record) {
    const void *value = (const char *)record + field->offset;
    if (field->storage != AS_VALUE) {
        return field->storage == AS_POINTER ? !AT(void *, value, 0)
                                            : AT(size_t, record, field->count_offset) == 0;
    }
    switch (field->type->form) {
    case FORM_STRING:
        return !*AT(const char *, value, 0);
    case FORM_FLAG:
        return !AT(bool, value, 0);
    case FORM_CAUSE:
        return AT(size_t, value, 0) == NO_CAUSE;
    case FORM_RECORD:
        return is_empty(field->type->fields, value);
    default:
        return AT(double, value, 0) == 0;
    }
}

static void add_items(text *json, const result_field *field, const void *record, int depth) {
    const char *items = AT(char *, record, field->offset);
    text_add(json, field->storage == AS_LIST ? "[" : "{");
    for (size_t i = 0; i < AT(size_t, record, field->count_offset); i++) {
        text_add(json, i > 0 ? ", " : "");
        if (field->storage == AS_LIST) {
            add_value(json, field->type, items + i * field->type->size, depth);
        } else {
            text_add_json(json, ((const loop_label *)items)[i].key);
            text_add(json, ": ");
            text_add_json(json, ((const loop_label *)items)[i].value);
        }
    }
    text_add(json, field->storage == AS_LIST ? "]" : "}");
}

/* An empty `unsettled` says that nothing was, which a result without one does not. */
static bool is_left_out(const result_field *field, const value_type *type, const void *record) {
    return type == &loop_type && field->offset == offsetof(loop_result, unsettled)
               ? !((const loop_result *)record)->records_unsettled
               : field->is_optional && is_empty(field, record);
}

static void add_fields(text *json, const value_type *type, const void *record, int depth) {
    for (const result_field *field = type->fields; field->key; field++) {
        if (is_left_out(field, type, record)) {
            continue;
        }
        const void *value = (const char *)record + field->offset;
        text_add(json, field == type->fields ? "\"" : ", \"");
        text_add(json, field->key);
        text_add(json, "\": ");
        if (field->storage >= AS_LIST) {
            add_items(json, field, record, depth + 1);
        } else {
            add_value(json, field->type,
                      field->storage == AS_POINTER ? AT(void *, value, 0) : value, depth + 1);
        }
    }
}

bool result_write(const char *path, const value_type *type, const loop_result *result) {
    text json = {0}, message = {0};
    loop_result whole = *result;
    if (type == &loop_type) {
        words_add_message(&message, result);
        whole.message = text_string(&message);
    }
    text_format(&json, "{\"format\": %d, ", RESULT_FORMAT);
    add_fields(&json, type, &whole, 0);
    text_add(&json, "}\n");
    bool is_written = file_replace_or_leave_empty(path, &json);
    int fault = errno;
    text_release(&json);
    text_release(&message);
    errno = fault;
    return is_written;
}
