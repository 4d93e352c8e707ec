#include "session/result_file.h"

#include "base/files.h"
#include "explain/tokens.h"
#include "session/cause_text.h"
#include "model/run_id.h"
#include "model/verdict_names.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

bool result_file_place(const char *folder, const outcome *outcome, const char *suffix, text *path) {
    enum { LONGEST_STEM = 80 };
    if (!folder_create(folder, path)) {
        return false;
    }
    text_add(path, "/");
    for (size_t i = 0; outcome->name[i] && i < LONGEST_STEM; i++) {
        bool is_safe =
            is_file_name_character(outcome->name[i]) && (i > 0 || outcome->name[i] != '-');
        text_add_bytes(path, is_safe ? &outcome->name[i] : "_", 1);
    }
    text_format(path, ".%s.%012" PRIx64 "%s", outcome->run_id, unique_number() >> 16, suffix);
    errno = ENOMEM;
    return !path->cut_short;
}

static void add_string(text *json, const char *key, const char *value) {
    text_format(json, "\"%s\": ", key);
    text_add_json(json, value ? value : "");
    text_add(json, ", ");
}

/* Each value is written with a comma after it; closing takes the last one back. */
static void close_with(text *json, const char *bracket) {
    const char *written = text_string(json);
    if (json->length >= 2 && written[json->length - 2] == ',' && written[json->length - 1] == ' ') {
        json->length -= 2;
    }
    text_format(json, "%s, ", bracket);
}

static void add_meter_name(text *json, const meter *meter) {
    text_add(json, "\n  {");
    add_string(json, "meter", meter->name);
    add_string(json, "unit", meter->unit == LEAKLOOP_BYTES ? "bytes" : "objects");
}

static void add_growth(text *json, const double growth[FIELDS]) {
    text_format(json, "\"per_iteration\": %.6f, \"blocks_per_iteration\": %.6f, ",
                growth[FIELD_SIZE], growth[FIELD_COUNT]);
}

static void add_string_if_known(text *json, const char *key, const char *value) {
    if (value) {
        add_string(json, key, value);
    }
}

static void add_holder_step(text *json, const holder_step *step) {
    text_add(json, "\n     {");
    add_string(json, "text", step->text);
    add_string_if_known(json, "symbol", step->symbol);
    add_string_if_known(json, "function", step->function);
    add_string_if_known(json, "file", step->file);
    if (step->line) {
        text_format(json, "\"line\": %d, ", step->line);
    }
    if (step->count) {
        text_format(json, "\"count\": %" PRIu64 ", ", step->count);
    }
    close_with(json, "}");
}

static void add_holder(text *json, const holder *holder) {
    text_add(json, "\n    \"holder\": {");
    add_string(json, "kind", holder_kind_name(holder->kind));
    add_string(json, "text", holder->text);
    add_string(json, "hint", holder->hint);
    add_string_if_known(json, "root", holder->root);
    add_string_if_known(json, "module", holder->module);
    if (holder->bound) {
        text_format(json, "\"bound\": %" PRIu64 ", ", holder->bound);
    }
    text_format(json, "\"weak\": %s, \"path\": [", holder->is_weak ? "true" : "false");
    for (size_t i = 0; i < holder->step_count; i++) {
        add_holder_step(json, &holder->steps[i]);
    }
    close_with(json, "]}");
}

static void add_frame_fields(text *json, const frame *frame) {
    add_string(json, "function", frame->function);
    add_string(json, "file", frame->file);
    text_format(json, "\"line\": %d, ", frame->line);
    text_format(json, "\"own\": %s, ", frame_is_users(frame) ? "true" : "false");
    add_string(json, "module", frame->module);
    text_format(json, "\"offset\": \"0x%" PRIxPTR "\", ", frame->offset);
}

static void add_site(text *json, const blamed_site *site) {
    text_add(json, "\n   {");
    add_growth(json, site->growth);
    if (site->cause && site->cause->is_listed) {
        text_format(json, "\"cause\": %zu, ", site->cause->index);
    }
    if (site->holder) {
        add_holder(json, site->holder);
    }
    text_add(json, "\"stack\": [");
    for (size_t i = 0; i < site->trace.depth; i++) {
        text_add(json, "\n    {");
        add_frame_fields(json, &site->trace.frames[i]);
        close_with(json, "}");
    }
    close_with(json, "]}");
}

/* `opening` ends in a brace. Adds nothing for NULL. */
static void add_line(text *json, const char *opening, const frame *frame) {
    if (frame) {
        arena scratch = {0};
        text_format(json, "\n   %s", opening);
        add_frame_fields(json, frame);
        add_string_if_known(json, "source", source_line_of(frame, &scratch));
        close_with(json, "}");
        arena_release(&scratch);
    }
}

static void add_cause(text *json, const cause *cause, const outcome *outcome) {
    const portion *leading = cause->portions;
    text pace = {0};
    cause_text_add_pace(&pace, cause, outcome);
    add_meter_name(json, leading->finding->meter);
    add_growth(json, leading->growth);
    text_format(json, "\"share\": %.4f, \"sites\": %zu, ", portion_share(leading),
                cause->site_count);
    add_string(json, "pace", text_string(&pace));
    text_release(&pace);
    add_string(json, "key", cause->holder ? cause->holder->key : leading->finding->meter->name);
    text_add(json, "\"also\": [");
    for (const portion *each = leading->next; each; each = each->next) {
        add_meter_name(json, each->finding->meter);
        add_growth(json, each->growth);
        close_with(json, "}");
    }
    close_with(json, "]");
    add_line(json, "\"at\": {", cause->location.trace.depth > 0 ? &cause->location.at : NULL);
    add_line(json, "\"origin\": {", cause_origin(cause));
    add_line(json, "\"inside\": {", fix_location_inside_library(&cause->location));
    const frame *callers[MOST_CALLERS];
    text_add(json, "\"callers\": [");
    for (size_t i = 0, count = cause_callers(cause, callers); i < count; i++) {
        add_line(json, "{", callers[i]);
    }
    close_with(json, "]");
    if (cause->holder) {
        add_holder(json, cause->holder);
    }
    close_with(json, "}");
}

static void add_finding(text *json, const finding *finding) {
    add_meter_name(json, finding->meter);
    add_string(json, "reason", finding->reason);
    add_growth(json, finding->growth);
    add_string(json, "holder_note", finding->holder_note);
    text_add(json, "\"targets\": [");
    for (size_t i = 0; i < finding->target_count; i++) {
        text_add(json, "{");
        add_string(json, "target", finding->targets[i].name);
        text_format(json, "\"count\": %" PRId64 "}, ", finding->targets[i].count);
    }
    close_with(json, "]");
    text_add(json, "\"sites\": [");
    for (size_t i = 0; i < finding->site_count && i < MAX_SITES; i++) {
        add_site(json, &finding->sites[i]);
    }
    close_with(json, "]}");
}

static void add_suppressed(text *json, const meter_state *state, const session *session) {
    for (const suppression *each = session->suppressions; each; each = each->next) {
        suppressed_growth growth = suppressed_by(each, state, session);
        if (growth.total.count > 0) {
            add_meter_name(json, state->meter);
            add_string(json, "pattern", each->pattern);
            text_format(json, "\"total\": %" PRId64 ", \"blocks\": %" PRId64 ", ",
                        growth.total.size, growth.total.count);
            text_format(json, "\"per_iteration\": %.6f}, ", growth.per_iteration);
        }
    }
}

static void add_point(text *json, uint64_t iteration, int64_t value) {
    text_format(json, "[%" PRIu64 ",%" PRId64 "], ", iteration, value);
}

static void add_floors(text *json, const series *series, uint64_t warmup) {
    for (size_t i = 0; i < series->length; i++) {
        int64_t floor = series->buckets[i][FIELD_SIZE];
        bool is_inside_level_run = i > 0 && i + 1 < series->length &&
                                   floor == series->buckets[i - 1][FIELD_SIZE] &&
                                   floor == series->buckets[i + 1][FIELD_SIZE];
        if (!is_inside_level_run) {
            add_point(json, warmup + i * series->width + 1, floor);
        }
    }
}

/* Naming a native line loads debug information, which is not worth it for a small peak, nor for a
 * result that is going to be replaced or thrown away. */
static void add_peak_lines(text *json, const meter_state *state, const outcome *outcome) {
    enum { SMALLEST_NAMED = 1 << 20, MOST_NAMED = 3 };
    if (state->judged_peak < SMALLEST_NAMED || !outcome->session.has_stopped ||
        outcome->decision.verdict != LEAKLOOP_CLEAN ||
        !(outcome->kept_in || variable_value(KNOWN_VARIABLE))) {
        return;
    }
    arena scratch = {0};
    frame lines[PEAK_SHARES];
    int64_t sizes[PEAK_SHARES] = {0};
    size_t count = 0;
    for (const peak_share *each = state->at_peak;
         each < state->at_peak + PEAK_SHARES && each->stack; each++) {
        lines[count] = origin_of_stack(each->stack, true, &scratch);
        size_t place = 0;
        while (place < count && !frames_are_one_place(&lines[place], &lines[count])) {
            place++;
        }
        sizes[place] += each->size;
        count += place == count;
    }
    text_add(json, "\"at_peak\": [");
    for (size_t i = 0; i < count && i < MOST_NAMED; i++) {
        text_format(json, "{\"bytes\": %" PRId64 ", ", sizes[i]);
        add_line(json, "\"at\": {", &lines[i]);
        close_with(json, "}");
    }
    close_with(json, "]");
    arena_release(&scratch);
}

static void add_meter(text *json, const meter_state *state, const outcome *outcome) {
    const session *session = &outcome->session;
    add_meter_name(json, state->meter);
    text_format(json, "\"judged\": %s, \"cap\": %" PRId64 ", ",
                meter_is_judged(state) ? "true" : "false", state->history.cap.size);
    add_peak_lines(json, state, outcome);
    text_format(json, "\"final\": %" PRId64 ", \"peak\": %" PRId64 ", \"samples\": [", state->level,
                state->peak);
    add_floors(json, &state->history.evidence.net, session->plan.warmup);
    for (size_t i = 0; i < state->point_count; i++) {
        add_point(json, state->points[i].iteration, state->points[i].value);
    }
    close_with(json, "]}");
}

static void add_meters(text *json, const outcome *outcome) {
    const session *session = &outcome->session;
    text_add(json, "\n \"suppressed\": [");
    for (size_t i = 0; i < session->meter_count; i++) {
        add_suppressed(json, &session->meters[i], session);
    }
    close_with(json, "]");
    text_add(json, "\n \"meters\": [");
    for (size_t i = 0; i < session->meter_count; i++) {
        if (session->meters[i].availability == METER_MEASURING) {
            add_meter(json, &session->meters[i], outcome);
        }
    }
    close_with(json, "]");
    text_add(json, "\n \"not_measured\": [");
    for (size_t i = 0; i < session->meter_count; i++) {
        if (session->meters[i].availability != METER_MEASURING) {
            add_meter_name(json, session->meters[i].meter);
            add_string(json, "why", session->meters[i].explanation);
            close_with(json, "}");
        }
    }
    close_with(json, "]");
}

static void add_remark(remark_kind kind, const char *words, void *json) {
    text_add(json, "\n  {");
    add_string(json, "kind", remark_name(kind));
    add_string(json, "text", words);
    close_with(json, "}");
}

static void add_unsettled(text *json, const char *marks) {
    text_add(json, "\n \"unsettled\": [");
    text mark = {0};
    for (const char *line = marks; *line; line += mark.length + 1) {
        mark.length = 0;
        text_add_bytes(&mark, line, strcspn(line, "\n"));
        text_add_json(json, text_string(&mark));
        text_add(json, ", ");
    }
    text_release(&mark);
    close_with(json, "]");
}

static void add_identity(text *json, const outcome *outcome) {
    text_format(json, "{\"format\": %d, ", RESULT_FORMAT);
    add_string(json, "run", outcome->run_id);
    add_string(json, "name", outcome->name);
    text_add(json, "\"labels\": {");
    for (const label *each = outcome->labels; each; each = each->next) {
        text_add_json(json, each->key);
        text_add(json, ": ");
        text_add_json(json, each->value);
        text_add(json, ", ");
    }
    close_with(json, "}");
}

static void add_outcome(text *json, const outcome *outcome, const char *message) {
    const session *session = &outcome->session;
    add_identity(json, outcome);
    text_add(json, "\n ");
    add_string(json, "verdict", verdict_name(outcome->decision.verdict));
    add_string(json, "reason", outcome->decision.reason);
    text_format(json, "\"expect_leak\": %s, ", outcome->expects_leak ? "true" : "false");
    text_format(json, "\"excused\": %s, ", outcome_is_excused(outcome) ? "true" : "false");
    add_string(json, "message", message);
    text_format(json, "\n \"iterations\": %" PRIu64 ", \"warmup\": %" PRIu64 ", ",
                judged_iterations(session), session->iterations - judged_iterations(session));
    text_format(json, "\"quick\": %s, \"patience\": %" PRIu64 ", ",
                session->plan.is_quick ? "true" : "false", plan_patience(&session->plan));
    text_format(json, "\"horizon\": %" PRIu64 ", \"pid\": %d, \"started_us\": %" PRId64 ", ",
                plan_horizon(&session->plan, judged_iterations(session)), getpid(),
                outcome->started);
    text_format(json, "\"seconds\": %.6f, \n \"causes\": [", outcome->seconds);
    for (const cause *each = outcome->causes; each; each = each->next) {
        add_cause(json, each, outcome);
    }
    close_with(json, "]");
    text_add(json, "\n \"findings\": [");
    for (const finding *each = outcome->findings; each; each = each->next) {
        add_finding(json, each);
    }
    close_with(json, "]");
    text_add(json, "\n \"suspects\": [");
    for (const finding *each = outcome->suspects; each; each = each->next) {
        add_finding(json, each);
    }
    close_with(json, "]");
    text_add(json, "\n \"remarks\": [");
    remarks_each(&outcome->remarks, add_remark, json);
    close_with(json, "]");
    if (outcome->findings && !outcome->timeline) {
        add_unsettled(json, text_string(&outcome->unsettled));
    }
    if (outcome->timeline) {
        text_add(json, "\n \"watch\": ");
        timeline_add_json(json, outcome->timeline);
        text_add(json, ", ");
    }
    add_meters(json, outcome);
    json->length -= json->cut_short ? 0 : 2;
    text_add(json, "}\n");
}

static bool store(const char *path, text *json) {
    bool written = file_replace_or_leave_empty(path, json);
    int fault = errno;
    text_release(json);
    errno = fault;
    return written;
}

bool result_file_write(const char *path, const outcome *outcome, const char *message) {
    text json = {0};
    add_outcome(&json, outcome, message);
    return store(path, &json);
}

bool result_file_write_unchecked(const char *path, const outcome *test, const char *why) {
    text json = {0};
    add_identity(&json, test);
    text_add(&json, "\"why\": ");
    text_add_json(&json, why);
    text_add(&json, "}\n");
    return store(path, &json);
}
