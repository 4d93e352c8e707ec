#include "session/describe.h"

#include "explain/holders/names.h"
#include "explain/tokens.h"
#include "session/notes.h"
#include "session/pace.h"
#include "session/passes.h"
#include "session/shortage.h"
#include "stacks/cells.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_CALLERS = 3 };

static const char *or_empty(const char *string) { return string ? string : ""; }

static const char *copy(const text *words, arena *arena) {
    return words->length ? or_empty(arena_copy(arena, text_string(words), words->length)) : "";
}

static const char *keep(text *words, arena *arena) {
    const char *kept = copy(words, arena);
    text_release(words);
    return kept;
}

static meter_id id_of(const meter *meter) {
    return (meter_id){meter->name, meter->unit == LEAKLOOP_BYTES};
}

static growth_rate rate_of(const double growth[FIELDS]) {
    return (growth_rate){growth[FIELD_SIZE], growth[FIELD_COUNT]};
}

static stack_frame describe_frame(const frame *frame, arena *arena) {
    char offset[sizeof "0x" + 2 * sizeof frame->offset];
    int length = snprintf(offset, sizeof offset, "0x%" PRIxPTR, frame->offset);
    return (stack_frame){or_empty(frame->function),
                         cell_of(frame->file) ? cell_of(frame->file)->title : or_empty(frame->file),
                         or_empty(frame->module),
                         or_empty(arena_copy(arena, offset, (size_t)length)),
                         .source = "",
                         .name = "",
                         .line = frame->line,
                         .is_own = frame_is_users(frame)};
}

stack_frame describe_line(const frame *frame, arena *arena) {
    stack_frame line = describe_frame(frame, arena);
    line.source = or_empty(source_line_of(frame, arena));
    text name = {0};
    if (frame->function) {
        names_add_frame(&name, frame, false);
    }
    line.name = strcmp(text_string(&name), line.function) ? copy(&name, arena) : "";
    text_release(&name);
    return line;
}

static stack_frame *line_if_known(const frame *frame, arena *arena) {
    stack_frame *line = frame ? arena_take(arena, sizeof *line) : NULL;
    if (line) {
        *line = describe_line(frame, arena);
    }
    return line;
}

static leak_holder describe_holder(const holder *holder, arena *arena) {
    if (!holder) {
        return UNKNOWN_HOLDER;
    }
    leak_holder told = {holder_kind_name(holder->kind), or_empty(holder->text),
                        or_empty(holder->hint),         or_empty(holder->root),
                        or_empty(holder->module),       (double)holder->bound,
                        .is_weak = holder->is_weak,     .lacks_store = holder->only_allocates};
    for (size_t i = 0; i < holder->step_count; i++) {
        holder_step step = holder->steps[i];
        ARENA_ADD(arena, told.steps, told.step_count,
                  (holder_link){or_empty(step.text), or_empty(step.symbol), or_empty(step.function),
                                or_empty(step.file), step.line, (double)step.count});
    }
    return told;
}

static leak_site describe_site(const blamed_site *site, arena *arena) {
    leak_site told = {rate_of(site->growth), .holder = describe_holder(site->holder, arena),
                      .cause =
                          site->cause && site->cause->is_listed ? site->cause->index : NO_CAUSE};
    for (size_t i = 0; i < site->trace.depth; i++) {
        ARENA_ADD(arena, told.frames, told.depth, describe_frame(&site->trace.frames[i], arena));
    }
    return told;
}

static leak_finding describe_finding(const finding *finding, arena *arena) {
    leak_finding told = {id_of(finding->meter), reason_name(finding->reason),
                         or_empty(finding->holder_note), .rate = rate_of(finding->growth)};
    if (finding->reason == REASON_CAP) {
        told.reached = (double)finding->history->climbs[FIELD_SIZE].top;
    }
    for (size_t i = 0; i < finding->target_count; i++) {
        ARENA_ADD(arena, told.targets, told.target_count,
                  (leaked_target){finding->targets[i].name, (double)finding->targets[i].count});
    }
    for (size_t i = 0; i < finding->site_count && i < MAX_SITES; i++) {
        ARENA_ADD(arena, told.sites, told.site_count, describe_site(&finding->sites[i], arena));
    }
    return told;
}

/* The line that most of the memory comes from, or NULL if that says nothing new. */
static stack_frame *origin_of(const cause *cause, arena *arena) {
    bool is_news =
        cause->origin.module && !frames_are_one_place(&cause->origin, &cause->location.at);
    stack_frame *origin = line_if_known(is_news ? &cause->origin : NULL, arena);
    /* gcc puts the copying of what a lambda has captured at the end of the function. */
    return origin && strcmp(origin->source, "}") != 0 ? origin : NULL;
}

static leak_cause describe_cause(const cause *cause, const outcome *outcome, arena *arena) {
    const portion *leading = cause->portions;
    const trace *trace = &cause->location.trace;
    text pace = {0};
    pace_add(&pace, cause, outcome);
    leak_cause told = {
        id_of(leading->finding->meter),
        rate_of(leading->growth),
        portion_share(leading),
        (double)cause->site_count,
        .seen_at = outcome->timeline && cause->seen_at < outcome->session.iterations
                       ? (double)cause->seen_at
                       : 0,
        .pace = keep(&pace, arena),
        .key = or_empty(cause->holder ? cause->holder->key : leading->finding->meter->name),
        .process = "",
        .at = line_if_known(trace->depth > 0 ? &cause->location.at : NULL, arena),
        .origin = origin_of(cause, arena),
        .inside = line_if_known(fix_location_inside_library(&cause->location), arena),
        .holder = describe_holder(cause->holder, arena)};
    for (const portion *each = leading->next; each; each = each->next) {
        ARENA_ADD(arena, told.also, told.also_count,
                  (meter_growth){id_of(each->finding->meter), rate_of(each->growth)});
    }
    for (size_t i = cause->location.place + 1; i < trace->depth; i++) {
        if (told.caller_count < MOST_CALLERS && frame_may_be_users(&trace->frames[i])) {
            ARENA_ADD(arena, told.callers, told.caller_count,
                      describe_line(&trace->frames[i], arena));
        }
    }
    return told;
}

/* They are not worth naming for a result that is going to be replaced or thrown away. */
static void add_peak_lines(meter_record *told, const meter_state *state, const outcome *outcome,
                           arena *arena) {
    enum { MOST_NAMED = 3 };
    if (state->judged_peak < SMALLEST_NAMED_PEAK || !meter_state_has_peak_stacks(state) ||
        !outcome->session.has_stopped || outcome_verdict(outcome) != LEAKLOOP_CLEAN ||
        !(outcome->kept_in || variable_value(KNOWN_VARIABLE))) {
        return;
    }
    frame lines[PEAK_SHARES];
    int64_t sizes[PEAK_SHARES] = {0};
    size_t count = 0;
    for (const peak_share *each = state->at_peak;
         each < state->at_peak + PEAK_SHARES && each->stack; each++) {
        lines[count] = origin_of_stack(each->stack, true, arena);
        size_t place = 0;
        while (place < count && !frames_are_one_place(&lines[place], &lines[count])) {
            place++;
        }
        sizes[place] += each->size;
        count += place == count;
    }
    for (size_t i = 0; i < count && i < MOST_NAMED; i++) {
        ARENA_ADD(arena, told->peak_lines, told->peak_line_count,
                  (peak_line){(double)sizes[i], describe_line(&lines[i], arena)});
    }
}

static meter_record describe_meter(const meter_state *state, const outcome *outcome, arena *arena) {
    meter_record told = {id_of(state->meter),       meter_is_judged(state),
                         state->is_over_peak_limit, (double)state->history.cap.size,
                         (double)state->level,      .peak = (double)state->peak};
    add_peak_lines(&told, state, outcome, arena);
    const series *net = meter_history_shown(&state->history);
    for (size_t i = 0; i < net->length; i++) {
        int64_t floor = net->buckets[i][FIELD_SIZE];
        bool is_inside_level_run = i > 0 && i + 1 < net->length &&
                                   floor == net->buckets[i - 1][FIELD_SIZE] &&
                                   floor == net->buckets[i + 1][FIELD_SIZE];
        uint64_t iteration = outcome->session.plan.warmup + i * net->width + 1;
        if (!is_inside_level_run) {
            ARENA_ADD(arena, told.samples, told.sample_count,
                      (meter_sample){(double)iteration, (double)floor});
        }
    }
    for (const point *each = state->points; each < state->points + state->point_count; each++) {
        ARENA_ADD(arena, told.samples, told.sample_count,
                  (meter_sample){(double)each->iteration, (double)each->value});
    }
    return told;
}

static void add_meter(loop_result *told, const meter_state *state, const outcome *outcome,
                      arena *arena) {
    for (const suppression *each = outcome->session.suppressions; each; each = each->next) {
        suppressed_growth growth = suppressed_by(each, state, &outcome->session);
        if (growth.total.count > 0) {
            ARENA_ADD(arena, told->suppressed, told->suppressed_count,
                      (meter_remark){id_of(state->meter), each->pattern, growth.per_iteration,
                                     (double)growth.total.size, (double)growth.total.count});
        }
    }
    if (state->availability == METER_MEASURING) {
        ARENA_ADD(arena, told->meters, told->meter_count, describe_meter(state, outcome, arena));
    } else {
        ARENA_ADD(arena, told->not_measured, told->not_measured_count,
                  (meter_remark){id_of(state->meter), .words = or_empty(state->explanation)});
    }
}

static meter_sample *describe_marks(const marks *marks, size_t *count, arena *arena) {
    meter_sample *told = NULL;
    for (uint64_t i = 0; i << marks->halvings < marks->given; i++) {
        ARENA_ADD(arena, told, *count,
                  (meter_sample){(double)((i << marks->halvings) + 1), (double)marks->values[i]});
    }
    return told;
}

static watch_record *describe_watch(const outcome *outcome, arena *arena) {
    const timeline *timeline = outcome->timeline;
    watch_record *told = timeline ? arena_take(arena, sizeof *told) : NULL;
    if (!told) {
        return NULL;
    }
    *told = (watch_record){timeline->step,
                           reason_name(timeline->reason_so_far),
                           timeline->is_tentative,
                           .shortage = describe_shortage(arena),
                           .flagged_at = (double)timeline->flagged_at,
                           .epoch_count = (double)timeline->epochs.given,
                           .ended_after = timeline->ended_after,
                           .worker_of = timeline->worker_of};
    describe_peaks(told, outcome, arena);
    told->epochs = describe_marks(&timeline->epochs, &told->mark_count, arena);
    told->resident = describe_marks(&timeline->resident, &told->resident_count, arena);
    told->passes = describe_marks(&timeline->passes, &told->pass_count, arena);
    if (phase_now().is_in_passes) {
        ARENA_ADD(arena, told->passes, told->pass_count,
                  (meter_sample){(double)timeline->passes.given + 1,
                                 (double)outcome->session.iterations});
    }
    const series *clock = &timeline->microseconds;
    for (size_t i = 0; i < clock->length; i++) {
        ARENA_ADD(arena, told->clock, told->clock_count,
                  (meter_sample){(double)(i * clock->width + 1), (double)*clock->buckets[i]});
    }
    return told;
}

static void add_lines(loop_result *told, const outcome *outcome, arena *arena) {
    text line = {0}, notes = {0};
    for (remark_kind kind = 0; kind < REMARK_KINDS; kind++) {
        for (const char *rest = text_string(&outcome->remarks.of[kind]);
             text_take_line(&line, &rest);) {
            ARENA_ADD(arena, told->remarks, told->remark_count,
                      (loop_remark){remark_name(kind), copy(&line, arena)});
        }
    }
    told->records_unsettled = outcome->findings && !outcome->timeline;
    for (const char *rest = text_string(&outcome->unsettled); text_take_line(&line, &rest);) {
        ARENA_ADD(arena, told->unsettled, told->unsettled_count, copy(&line, arena));
    }
    notes_add(&notes, outcome);
    for (const char *rest = text_string(&notes); text_take_line(&line, &rest);) {
        ARENA_ADD(arena, told->notes, told->note_count, copy(&line, arena));
    }
    text_release(&notes);
    if (outcome->test && told->verdict != LEAKLOOP_CLEAN &&
        (told->scenario = arena_take(arena, sizeof *told->scenario))) {
        told->scenario->changes = outcome->changes;
        for (const char *rest = outcome->test; text_take_line(&line, &rest);) {
            ARENA_ADD(arena, told->scenario->test, told->scenario->line_count, copy(&line, arena));
        }
    }
}

loop_result describe_identity(const outcome *outcome, arena *arena) {
    loop_result told = {.id.name = outcome->name, .run = outcome->run_id};
    for (const label *each = outcome->labels; each; each = each->next) {
        ARENA_ADD(arena, told.labels, told.label_count, (loop_label){each->key, each->value});
    }
    return told;
}

loop_result describe(const outcome *outcome, arena *arena) {
    const session *session = &outcome->session;
    loop_result told = describe_identity(outcome, arena);
    told.verdict = outcome_verdict(outcome);
    told.reason = reason_name(outcome->reason);
    told.explanation = text_string(&outcome->explanation);
    told.expects_leak = outcome->expects_leak;
    told.is_excused = outcome_is_excused(outcome);
    told.is_quick = session->plan.mode == MODE_QUICK;
    told.iterations = (double)judged_iterations(session);
    told.warmup = (double)session->iterations - told.iterations;
    told.patience = (double)plan_patience(&session->plan);
    told.horizon = (double)plan_horizon(&session->plan, judged_iterations(session));
    told.pid = getpid();
    told.started_us = (double)outcome->started;
    told.seconds = outcome->seconds;
    told.watch = describe_watch(outcome, arena);
    for (const cause *each = outcome->causes; each; each = each->next) {
        ARENA_ADD(arena, told.causes, told.cause_count, describe_cause(each, outcome, arena));
    }
    for (const finding *each = outcome->findings; each; each = each->next) {
        ARENA_ADD(arena, told.findings, told.finding_count, describe_finding(each, arena));
    }
    for (const finding *each = outcome->suspects; each; each = each->next) {
        ARENA_ADD(arena, told.suspects, told.suspect_count, describe_finding(each, arena));
    }
    for (size_t i = 0; i < session->meter_count; i++) {
        add_meter(&told, &session->meters[i], outcome, arena);
    }
    if (outcome->timeline && told.verdict == LEAKLOOP_LEAK) {
        passes_describe(&told, arena);
    }
    add_lines(&told, outcome, arena);
    return told;
}
