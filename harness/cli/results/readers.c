#include "cli/results/readers.h"

#include "cli/results/document.h"
#include "cli/results/upgrade.h"
#include "cli/support/store.h"
#include "result/fields.h"

#include <math.h>
#include <stdlib.h>

#define AT(type, base, offset) (*(type *)((char *)(base) + (offset)))

static size_t read_cause_index(document *file, const json_t *site) {
    size_t count = json_array_size(field_list(file, file->root, "causes"));
    double index = field_number(file, site, "cause");
    if (count == 0 || !json_is_number(json_object_get(site, "cause"))) {
        return NO_CAUSE;
    }
    if (index < 0 || index >= (double)count || index != trunc(index)) {
        document_fail(file, "its \"cause\" should be an index into \"causes\"");
        return NO_CAUSE;
    }
    return (size_t)index;
}

static void read_record(document *file, const json_t *json, const value_type *type, void *record);

static void read_value(document *file, const json_t *json, const result_field *field, void *value) {
    switch (field->type->form) {
    case FORM_STRING:
        AT(const char *, value, 0) = field_string(file, json, field->key);
        break;
    case FORM_FLAG:
        AT(bool, value, 0) = field_flag(file, json, field->key);
        break;
    case FORM_UNIT:
        AT(bool, value, 0) = !strcmp(field_string(file, json, field->key), "bytes");
        break;
    case FORM_VERDICT:
        AT(leakloop_verdict, value, 0) = document_verdict(file);
        break;
    case FORM_CAUSE:
        AT(size_t, value, 0) = read_cause_index(file, json);
        break;
    case FORM_RECORD:
        read_record(file, field_object(file, json, field->key), field->type, value);
        break;
    default:
        AT(double, value, 0) = field_number(file, json, field->key);
    }
}

/* With room as store_grow() would have left it. */
static void *read_list(document *file, const json_t *json, const char *key, const value_type *type,
                       size_t *count) {
    const json_t *list = field_list(file, json, key);
    size_t room = json_array_size(list) > 0;
    while (room < json_array_size(list)) {
        room *= 2;
    }
    char *items = store_array(file->arena, room, type->size);
    for (*count = 0; *count < json_array_size(list) && !file->fault; ++*count) {
        const json_t *each = json_array_get(list, *count);
        void *item = items + *count * type->size;
        if (type->form == FORM_RECORD) {
            read_record(file, each, type, item);
        } else if (type->form == FORM_SAMPLE) {
            AT(meter_sample, item, 0) =
                (meter_sample){element_number(file, json_array_get(each, 0), key),
                               element_number(file, json_array_get(each, 1), key)};
        } else {
            AT(const char *, item, 0) = element_string(file, each, key);
        }
    }
    return items;
}

static int by_key(const void *a, const void *b) {
    return strcmp(((const loop_label *)a)->key, ((const loop_label *)b)->key);
}

static void read_labels(document *file, json_t *labels, loop_result *loop) {
    json_t *value;
    const char *key;
    loop->labels = store_array(file->arena, json_object_size(labels), sizeof *loop->labels);
    json_object_foreach(labels, key, value) {
        loop->labels[loop->label_count++] =
            (loop_label){store_printable(file->arena, key), element_string(file, value, "labels")};
    }
    qsort(loop->labels, loop->label_count, sizeof *loop->labels, by_key);
    loop->id.labels = "{}";
    if (loop->label_count > 0) {
        char *compact = store_require(json_dumps(labels, JSON_COMPACT | JSON_SORT_KEYS));
        loop->id.labels = store_format(file->arena, "%s", compact);
        free(compact);
    }
}

void read_stored_labels(loop_result *loop, arena *arena) {
    document labels = {.root = json_loads(loop->id.labels, 0, NULL), .arena = arena};
    read_labels(&labels, labels.root, loop);
    document_close(&labels);
}

static void read_record(document *file, const json_t *json, const value_type *type, void *record) {
    if (type == &cause_type && !json_is_number(json_object_get(json, "per_iteration"))) {
        document_fail(file, "its \"causes\" should be objects with a number in \"per_iteration\"");
    }
    for (const result_field *field = type->fields; field->key; field++) {
        void *value = (char *)record + field->offset;
        if (field->storage == AS_VALUE) {
            read_value(file, json, field, value);
        } else if (field->storage == AS_LIST) {
            AT(void *, value, 0) = read_list(file, json, field->key, field->type,
                                             &AT(size_t, record, field->count_offset));
        } else if (field->storage == AS_LABELS) {
            read_labels(file, field_object(file, json, field->key), record);
        } else if (field_object(file, json, field->key)) {
            AT(void *, value, 0) = store_array(file->arena, 1, field->type->size);
            read_value(file, json, field, AT(void *, value, 0));
        }
    }
    if (type == &frame_type) {
        upgrade_frame(record, json);
    }
}

static document read_named(const char *content, size_t length, arena *arena, const value_type *type,
                           loop_result *loop) {
    document file = document_open(content, length, arena);
    *loop = (loop_result){0};
    if (!file.fault) {
        document_require(&file, "name");
        read_record(&file, file.root, type, loop);
    }
    return file;
}

const char *read_loop_result(const char *content, size_t length, arena *arena, loop_result *loop) {
    document file = read_named(content, length, arena, &loop_type, loop);
    if (loop->verdict == LEAKLOOP_CLEAN && loop->finding_count > 0) {
        document_fail(&file, "it says clean and yet has findings");
    }
    if (loop->verdict == LEAKLOOP_CLEAN) {
        loop->cause_count = loop->suspect_count = 0;
    }
    if (!file.fault) {
        upgrade_result(loop, file.root, arena);
    }
    return document_close(&file);
}

const char *read_unchecked_test(const char *content, size_t length, arena *arena,
                                loop_result *test) {
    document file = read_named(content, length, arena, &unchecked_type, test);
    return document_close(&file);
}

/* Not made printable, since they are for a shell. */
static const char **read_words(document *file, const char *key, size_t *count) {
    static const value_type string = {FORM_STRING, .size = sizeof(const char *)};
    const char **words = read_list(file, file->root, key, &string, count);
    for (size_t i = 0; i < *count && !file->fault; i++) {
        const json_t *word = json_array_get(json_object_get(file->root, key), i);
        words[i] = store_format(file->arena, "%s", json_string_value(word));
    }
    return words;
}

const char *read_command_outcome(const char *content, size_t length, arena *arena,
                                 command_outcome *outcome) {
    document file = document_open(content, length, arena);
    if (file.fault) {
        return document_close(&file);
    }
    *outcome = (command_outcome){
        .run = field_string(&file, file.root, "run"),
        .labels = field_string(&file, file.root, "labels"),
        .folder = field_string(&file, file.root, "folder"),
        .message = field_string(&file, file.root, "message"),
        .verdict = document_verdict(&file),
        .exit_status = field_number(&file, file.root, "exit_status"),
        .has_failed_program = field_flag(&file, file.root, "program_failed"),
    };
    outcome->words = read_words(&file, "command", &outcome->word_count);
    outcome->options = read_words(&file, "options", &outcome->option_count);
    text command = {0};
    for (size_t i = 0; i < outcome->word_count; i++) {
        text_add(&command, i > 0 ? " " : "");
        text_add_printable(&command, outcome->words[i]);
    }
    outcome->command = store_text(arena, &command);
    if (outcome->verdict != LEAKLOOP_ERROR && field_number(&file, file.root, "signal") != 0) {
        document_fail(&file, "it has a signal and yet is not an error");
    }
    return document_close(&file);
}
