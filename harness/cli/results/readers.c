#include "cli/results/readers.h"

#include "base/files.h"
#include "cli/results/causes.h"
#include "cli/results/document.h"
#include "cli/support/store.h"

#include <math.h>
#include <stdlib.h>

typedef void element_reader(document *file, const json_t *json, void *element);

static void *read_list(document *file, const json_t *object, const char *key, element_reader *read,
                       size_t size, size_t *count) {
    const json_t *list = field_list(file, object, key);
    *count = json_array_size(list);
    char *elements = store_array(file->arena, *count, size);
    for (size_t i = 0; i < *count && !file->fault; i++) {
        read(file, json_array_get(list, i), elements + i * size);
    }
    return elements;
}

static void read_frame(document *file, const json_t *json, void *element) {
    stack_frame *frame = element;
    frame->function = field_string(file, json, "function");
    frame->file = field_string(file, json, "file");
    frame->module = field_string(file, json, "module");
    frame->offset = field_string(file, json, "offset");
    frame->source = field_string(file, json, "source");
    frame->line = field_number(file, json, "line");
    frame->is_own = field_flag(file, json, "own");
    if (!json_object_get(json, "own")) { /* The first results of format 1 do not say. */
        frame->is_own =
            *frame->file && !is_system_path(frame->file) && !is_system_path(frame->module);
    }
}

static void read_text(document *file, const json_t *json, void *element) {
    *(const char **)element = field_string(file, json, "text");
}

static void read_string(document *file, const json_t *json, void *element) {
    *(const char **)element = element_string(file, json, "lists of words");
}

static growth_rate read_rate(document *file, const json_t *json) {
    return (growth_rate){field_number(file, json, "per_iteration"),
                         field_number(file, json, "blocks_per_iteration")};
}

static leak_holder read_holder(document *file, const json_t *owner) {
    const json_t *json = field_object(file, owner, "holder");
    leak_holder holder = {.text = field_string(file, json, "text"),
                          .hint = field_string(file, json, "hint"),
                          .is_lost = !strcmp(field_string(file, json, "kind"), "lost")};
    holder.steps =
        read_list(file, json, "path", read_text, sizeof(const char *), &holder.step_count);
    return holder;
}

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

static void read_site(document *file, const json_t *json, void *element) {
    leak_site *site = element;
    site->rate = read_rate(file, json);
    site->frames = read_list(file, json, "stack", read_frame, sizeof *site->frames, &site->depth);
    site->holder = read_holder(file, json);
    site->cause = read_cause_index(file, json);
}

static meter_id read_meter_id(document *file, const json_t *json) {
    return (meter_id){field_string(file, json, "meter"),
                      strcmp(field_string(file, json, "unit"), "bytes") == 0};
}

static void read_target(document *file, const json_t *json, void *element) {
    *(leaked_target *)element =
        (leaked_target){field_string(file, json, "target"), field_number(file, json, "count")};
}

static void read_finding(document *file, const json_t *json, void *element) {
    leak_finding *finding = element;
    finding->meter = read_meter_id(file, json);
    finding->reason = field_string(file, json, "reason");
    finding->holder_note = field_string(file, json, "holder_note");
    finding->rate = read_rate(file, json);
    finding->sites =
        read_list(file, json, "sites", read_site, sizeof(leak_site), &finding->site_count);
    finding->targets = read_list(file, json, "targets", read_target, sizeof(leaked_target),
                                 &finding->target_count);
}

static stack_frame *read_place(document *file, const json_t *cause, const char *key) {
    const json_t *json = field_object(file, cause, key);
    stack_frame *frame = json ? store_array(file->arena, 1, sizeof *frame) : NULL;
    if (frame) {
        read_frame(file, json, frame);
    }
    return frame;
}

static void read_growth(document *file, const json_t *json, void *element) {
    *(meter_growth *)element = (meter_growth){read_meter_id(file, json), read_rate(file, json)};
}

static void read_cause(document *file, const json_t *json, void *element) {
    leak_cause *cause = element;
    if (!json_is_number(json_object_get(json, "per_iteration"))) {
        document_fail(file, "its \"causes\" should be objects with a number in \"per_iteration\"");
    }
    cause->meter = read_meter_id(file, json);
    cause->rate = read_rate(file, json);
    cause->share = field_number(file, json, "share");
    cause->pace = field_string(file, json, "pace");
    cause->process = field_string(file, json, "process");
    cause->key = field_string(file, json, "key");
    cause->at = read_place(file, json, "at");
    cause->origin = read_place(file, json, "origin");
    cause->inside = read_place(file, json, "inside");
    cause->callers =
        read_list(file, json, "callers", read_frame, sizeof(stack_frame), &cause->caller_count);
    cause->also =
        read_list(file, json, "also", read_growth, sizeof(meter_growth), &cause->also_count);
    cause->holder = read_holder(file, json);
}

static void read_sample(document *file, const json_t *json, void *element) {
    *(meter_sample *)element =
        (meter_sample){element_number(file, json_array_get(json, 0), "samples"),
                       element_number(file, json_array_get(json, 1), "samples")};
}

static void read_peak_line(document *file, const json_t *json, void *element) {
    peak_line *line = element;
    line->bytes = field_number(file, json, "bytes");
    read_frame(file, field_object(file, json, "at"), &line->at);
}

static void read_meter(document *file, const json_t *json, void *element) {
    meter_record *record = element;
    record->meter = read_meter_id(file, json);
    record->is_judged = field_flag(file, json, "judged");
    record->final = field_number(file, json, "final");
    record->peak = field_number(file, json, "peak");
    record->peak_lines = read_list(file, json, "at_peak", read_peak_line, sizeof(peak_line),
                                   &record->peak_line_count);
    record->samples =
        read_list(file, json, "samples", read_sample, sizeof(meter_sample), &record->sample_count);
}

static void read_worker(document *file, const json_t *json, void *element) {
    worker_record *worker = element;
    worker->number = field_string(file, json, "worker");
    worker->processes = field_number(file, json, "processes");
    worker->grows = field_flag(file, json, "grows");
    worker->samples =
        read_list(file, json, "samples", read_sample, sizeof(meter_sample), &worker->sample_count);
}

static watch_record *read_watch(document *file) {
    const json_t *json = field_object(file, file->root, "watch");
    watch_record *watch = json ? store_array(file->arena, 1, sizeof *watch) : NULL;
    if (watch) {
        watch->step = field_string(file, json, "step");
        watch->flagged_at = field_number(file, json, "convicted_at");
        watch->epoch_count = field_number(file, json, "epoch_count");
        watch->epochs =
            read_list(file, json, "epochs", read_sample, sizeof(meter_sample), &watch->mark_count);
        watch->workers = read_list(file, json, "workers", read_worker, sizeof(worker_record),
                                   &watch->worker_count);
    }
    return watch;
}

static void read_suppressed(document *file, const json_t *json, void *element) {
    *(meter_remark *)element =
        (meter_remark){read_meter_id(file, json), field_string(file, json, "pattern"),
                       field_number(file, json, "per_iteration")};
}

static void read_not_measured(document *file, const json_t *json, void *element) {
    *(meter_remark *)element =
        (meter_remark){read_meter_id(file, json), field_string(file, json, "why"), 0};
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

/* A message starts with the loop's title, and the lines after that are indented. */
static const char *read_explanation(document *file) {
    const char *message = json_string_value(json_object_get(file->root, "message"));
    const char *at = message ? strchr(message, '\n') : NULL;
    text lines = {0};
    while (at && *at) {
        at += strspn(at, "\r\n ");
        size_t length = strcspn(at, "\r\n");
        text_add(&lines, lines.length > 0 && length > 0 ? "\n" : "");
        text_add_printable(&lines, store_require(arena_copy(file->arena, at, length)));
        at += length;
    }
    return store_text(file->arena, &lines);
}

const char *read_loop_result(const char *content, size_t length, arena *arena, loop_result *loop) {
    document file = document_open(content, length, arena);
    if (file.fault) {
        return document_close(&file);
    }
    const json_t *json = file.root;
    document_require(&file, "name");
    *loop = (loop_result){
        .id.name = field_string(&file, json, "name"),
        .run = field_string(&file, json, "run"),
        .reason = field_string(&file, json, "reason"),
        .explanation = read_explanation(&file),
        .verdict = document_verdict(&file),
        .expects_leak = field_flag(&file, json, "expect_leak"),
        .is_quick = field_flag(&file, json, "quick"),
        .is_excused = field_flag(&file, json, "excused"),
        .records_causes = json_array_size(field_list(&file, json, "causes")) > 0,
        .records_unsettled = field_list(&file, json, "unsettled") != NULL,
        .iterations = field_number(&file, json, "iterations"),
        .horizon = field_number(&file, json, "horizon"),
        .pid = field_number(&file, json, "pid"),
        .started_us = field_number(&file, json, "started_us"),
        .seconds = field_number(&file, json, "seconds"),
    };
    read_labels(&file, field_object(&file, json, "labels"), loop);
    loop->findings = read_list(&file, json, "findings", read_finding, sizeof(leak_finding),
                               &loop->finding_count);
    loop->suspects = read_list(&file, json, "suspects", read_finding, sizeof(leak_finding),
                               &loop->suspect_count);
    loop->causes =
        read_list(&file, json, "causes", read_cause, sizeof(leak_cause), &loop->cause_count);
    loop->meters =
        read_list(&file, json, "meters", read_meter, sizeof(meter_record), &loop->meter_count);
    loop->suppressed = read_list(&file, json, "suppressed", read_suppressed, sizeof(meter_remark),
                                 &loop->suppressed_count);
    loop->not_measured = read_list(&file, json, "not_measured", read_not_measured,
                                   sizeof(meter_remark), &loop->not_measured_count);
    loop->remarks =
        read_list(&file, json, "remarks", read_text, sizeof(const char *), &loop->remark_count);
    loop->unsettled = read_list(&file, json, "unsettled", read_string, sizeof(const char *),
                                &loop->unsettled_count);
    loop->watch = read_watch(&file);
    if (loop->verdict == LEAKLOOP_CLEAN && loop->finding_count > 0) {
        document_fail(&file, "it says clean and yet has findings");
    }
    if (loop->verdict == LEAKLOOP_CLEAN) {
        loop->cause_count = loop->suspect_count = 0;
    } else if (!file.fault) {
        causes_complete(loop, arena);
    }
    return document_close(&file);
}

const char *read_unchecked_test(const char *content, size_t length, arena *arena,
                                loop_result *test) {
    document file = document_open(content, length, arena);
    if (!file.fault) {
        document_require(&file, "name");
        *test = (loop_result){.id.name = field_string(&file, file.root, "name"),
                              .run = field_string(&file, file.root, "run"),
                              .explanation = field_string(&file, file.root, "why")};
        read_labels(&file, field_object(&file, file.root, "labels"), test);
    }
    return document_close(&file);
}

const char *read_command_outcome(const char *content, size_t length, arena *arena,
                                 command_outcome *outcome) {
    document file = document_open(content, length, arena);
    if (file.fault) {
        return document_close(&file);
    }
    const json_t *words = field_list(&file, file.root, "command");
    text command = {0};
    for (size_t i = 0; i < json_array_size(words); i++) {
        text_add(&command, i > 0 ? " " : "");
        text_add(&command, element_string(&file, json_array_get(words, i), "command"));
    }
    *outcome = (command_outcome){
        .run = field_string(&file, file.root, "run"),
        .command = store_text(arena, &command),
        .labels = field_string(&file, file.root, "labels"),
        .folder = field_string(&file, file.root, "folder"),
        .message = field_string(&file, file.root, "message"),
        .verdict = document_verdict(&file),
        .exit_status = field_number(&file, file.root, "exit_status"),
        .has_failed_program = field_flag(&file, file.root, "program_failed"),
    };
    outcome->words = read_list(&file, file.root, "command", read_string, sizeof(const char *),
                               &outcome->word_count);
    outcome->options = read_list(&file, file.root, "options", read_string, sizeof(const char *),
                                 &outcome->option_count);
    if (outcome->verdict != LEAKLOOP_ERROR && field_number(&file, file.root, "signal") != 0) {
        document_fail(&file, "it has a signal and yet is not an error");
    }
    return document_close(&file);
}
