#include "result/fields.h"

// clang-format off

/* Each record below defines OF as its struct. */
#define FIELD(key, type, member) {key, &(type), offsetof(OF, member), .is_optional = false}
#define OPTIONAL(key, type, member) {key, &(type), offsetof(OF, member), .is_optional = true}
#define POINTER(key, type, member) {key, &(type), offsetof(OF, member), true, .storage = AS_POINTER}
#define ITEMS(key, type, member, count, is_optional) \
    {key, &(type), offsetof(OF, member), is_optional, AS_LIST, offsetof(OF, count)}
#define RECORD(...) {FORM_RECORD, sizeof(OF), (const result_field[]){__VA_ARGS__, {0}}}

#define METER FIELD("meter", string, meter.name), FIELD("unit", unit, meter.counts_bytes)
#define RATE FIELD("per_iteration", real, rate.size), FIELD("blocks_per_iteration", real, rate.blocks)
#define IDENTITY FIELD("run", string, run), FIELD("name", string, id.name), \
    {"labels", &string, offsetof(OF, labels), false, AS_LABELS, offsetof(OF, label_count)}

static const value_type string = {FORM_STRING, .size = sizeof(const char *)},
                        whole = {.form = FORM_WHOLE}, real = {.form = FORM_REAL},
                        flag = {.form = FORM_FLAG}, unit = {.form = FORM_UNIT},
                        verdict = {.form = FORM_VERDICT}, cause_index = {.form = FORM_CAUSE},
                        sample = {FORM_SAMPLE, .size = sizeof(meter_sample)};

#define OF stack_frame
const value_type frame_type = RECORD(
    FIELD("function", string, function), FIELD("file", string, file), FIELD("line", whole, line),
    FIELD("own", flag, is_own), FIELD("module", string, module), FIELD("offset", string, offset),
    OPTIONAL("source", string, source), OPTIONAL("name", string, name));
#undef OF

#define OF holder_link
static const value_type step = RECORD(
    FIELD("text", string, text), OPTIONAL("symbol", string, symbol),
    OPTIONAL("function", string, function), OPTIONAL("file", string, file),
    OPTIONAL("line", whole, line), OPTIONAL("count", whole, count));
#undef OF

#define OF leak_holder
static const value_type holder = RECORD(
    FIELD("text", string, text), FIELD("kind", string, kind), FIELD("hint", string, hint),
    OPTIONAL("root", string, root), OPTIONAL("module", string, module),
    OPTIONAL("bound", whole, bound), FIELD("weak", flag, is_weak), OPTIONAL("lacks_store", flag, lacks_store),
    ITEMS("path", step, steps, step_count, false));
#undef OF

#define OF leak_site
static const value_type site = RECORD(
    RATE, OPTIONAL("cause", cause_index, cause), OPTIONAL("holder", holder, holder),
    ITEMS("stack", frame_type, frames, depth, false));
#undef OF

#define OF leaked_target
static const value_type target = RECORD(
    FIELD("target", string, name), FIELD("count", whole, count));
#undef OF

#define OF leak_finding
static const value_type finding = RECORD(
    METER, FIELD("reason", string, reason), RATE, OPTIONAL("reached", whole, reached),
    FIELD("holder_note", string, holder_note),
    ITEMS("targets", target, targets, target_count, false),
    ITEMS("sites", site, sites, site_count, false));
#undef OF

#define OF meter_growth
static const value_type growth = RECORD(METER, RATE);
#undef OF

#define OF leak_cause
const value_type cause_type = RECORD(
    METER, RATE, FIELD("share", real, share), FIELD("sites", whole, site_count),
    FIELD("pace", string, pace), FIELD("key", string, key), OPTIONAL("process", string, process),
    OPTIONAL("of_passes", flag, is_of_passes), OPTIONAL("after_step", whole, after_step),
    OPTIONAL("seen_at", whole, seen_at), ITEMS("also", growth, also, also_count, false),
    POINTER("at", frame_type, at), POINTER("origin", frame_type, origin),
    POINTER("inside", frame_type, inside),
    ITEMS("callers", frame_type, callers, caller_count, false), OPTIONAL("holder", holder, holder));
#undef OF

#define OF peak_line
static const value_type peak = RECORD(FIELD("bytes", whole, bytes), FIELD("at", frame_type, at));
#undef OF

#define OF meter_record
static const value_type meter = RECORD(
    METER, FIELD("judged", flag, is_judged), FIELD("cap", whole, cap),
    OPTIONAL("over_peak_limit", flag, is_over_peak_limit),
    ITEMS("at_peak", peak, peak_lines, peak_line_count, true), FIELD("final", whole, final),
    FIELD("peak", whole, peak), ITEMS("samples", sample, samples, sample_count, false));
#undef OF

#define OF meter_remark
static const value_type suppressed = RECORD(
    METER, FIELD("pattern", string, words), FIELD("total", whole, total),
    FIELD("blocks", whole, blocks), FIELD("per_iteration", real, per_iteration));
static const value_type not_measured = RECORD(METER, FIELD("why", string, words));
#undef OF

#define OF loop_remark
static const value_type remark = RECORD(FIELD("kind", string, kind), FIELD("text", string, text));
#undef OF

#define OF worker_record
static const value_type worker = RECORD(
    FIELD("worker", string, number), FIELD("processes", whole, processes),
    FIELD("grows", flag, grows), FIELD("last_step", whole, last_step),
    ITEMS("samples", sample, samples, sample_count, false));
#undef OF

#define OF memory_share
static const value_type share = RECORD(
    FIELD("bytes", whole, bytes), OPTIONAL("holder", string, holder), POINTER("at", frame_type, at));
#undef OF

#define OF memory_use
static const value_type use = RECORD(
    FIELD("phase", string, phase), OPTIONAL("pool", string, pool), FIELD("step", whole, step),
    FIELD("bytes", whole, bytes), POINTER("at", frame_type, at),
    OPTIONAL("refusals", whole, refusals), OPTIONAL("room", whole, room),
    OPTIONAL("from_leak", flag, is_from_leak), OPTIONAL("recovered", flag, has_recovered),
    ITEMS("largest", share, shares, share_count, false));
#undef OF

#define OF watch_record
static const value_type watch = RECORD(
    FIELD("step", string, step), FIELD("convicted_at", whole, flagged_at),
    OPTIONAL("ended_after", real, ended_after), OPTIONAL("worker_of", whole, worker_of),
    OPTIONAL("reason_so_far", string, reason_so_far), OPTIONAL("tentative", flag, is_tentative),
    ITEMS("peaks", use, peaks, peak_count, true), POINTER("shortage", use, shortage),
    FIELD("epoch_count", whole, epoch_count), ITEMS("epochs", sample, epochs, mark_count, false),
    ITEMS("passes", sample, passes, pass_count, true),
    ITEMS("resident", sample, resident, resident_count, true),
    ITEMS("clock", sample, clock, clock_count, false),
    ITEMS("workers", worker, workers, worker_count, true));
#undef OF

#define OF scenario_record
static const value_type scenario = RECORD(
    FIELD("changes", whole, changes), ITEMS("test", string, test, line_count, false));
#undef OF

#define OF loop_result
const value_type unchecked_type = RECORD(IDENTITY, FIELD("why", string, explanation));
const value_type loop_type = RECORD(
    IDENTITY, FIELD("verdict", verdict, verdict), FIELD("reason", string, reason),
    FIELD("expect_leak", flag, expects_leak), FIELD("excused", flag, is_excused),
    FIELD("message", string, message), FIELD("explanation", string, explanation),
    FIELD("iterations", whole, iterations), FIELD("warmup", whole, warmup),
    FIELD("quick", flag, is_quick), FIELD("patience", whole, patience),
    FIELD("horizon", whole, horizon), FIELD("pid", whole, pid),
    FIELD("started_us", whole, started_us), FIELD("seconds", real, seconds),
    ITEMS("causes", cause_type, causes, cause_count, false),
    ITEMS("findings", finding, findings, finding_count, false),
    ITEMS("suspects", finding, suspects, suspect_count, false),
    ITEMS("remarks", remark, remarks, remark_count, false),
    ITEMS("notes", string, notes, note_count, true),
    ITEMS("unsettled", string, unsettled, unsettled_count, true),
    POINTER("watch", watch, watch), POINTER("scenario", scenario, scenario),
    ITEMS("suppressed", suppressed, suppressed, suppressed_count, false),
    ITEMS("meters", meter, meters, meter_count, false),
    ITEMS("not_measured", not_measured, not_measured, not_measured_count, false));
