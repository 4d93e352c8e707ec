#include "cli/formats/page_data.h"

#include "cli/formats/sites.h"
#include "cli/report/group_facts.h"
#include "cli/report/wording.h"
#include "cli/support/dates.h"
#include "cli/support/store.h"
#include "model/verdict_names.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A change of a footprint by less than this share would not show in its chart. */
static const double VISIBLE_CHANGE = 0.01;

typedef struct page {
    const report *report;
    /* Most loops have the same frames and meters, so such values are given once, by number. */
    json_t *shared, *numbers;
} page;

/* Takes over `value`. The caller frees the string. */
static char *dump(json_t *value) {
    char *dumped = json_dumps(store_require(value), JSON_COMPACT | JSON_REAL_PRECISION(9));
    json_decref(value);
    return store_require(dumped);
}

static void add_value(text *out, json_t *value) {
    char *dumped = dump(value);
    for (const char *at = dumped; *at;) {
        size_t plain = strcspn(at, "<");
        text_add_bytes(out, at, plain);
        text_add(out, at[plain] ? "\\u003c" : "");
        at += plain + (at[plain] != '\0');
    }
    free(dumped);
}

static void append(json_t *list, json_t *value) {
    store_require(json_array_append_new(list, value) == 0 ? list : NULL);
}

static json_t *share(page *page, json_t *value) {
    char *key = dump(json_incref(value));
    json_t *number = json_object_get(page->numbers, key);
    if (!number) {
        number = json_integer((json_int_t)json_array_size(page->shared));
        store_require(json_object_set_new(page->numbers, key, number) == 0 ? number : NULL);
        append(page->shared, json_incref(value));
    }
    json_decref(value);
    free(key);
    return json_incref(number);
}

static json_t *number(double value) {
    return fabs(value) < 1e15 && value == trunc(value) ? json_integer((json_int_t)value)
                                                       : json_real(value);
}

static json_t *site_data(page *page, worded_site worded) {
    const leak_site *site = worded.site;
    json_t *stack = json_array();
    for (const stack_frame *each = site->frames; each < site->frames + site->depth; each++) {
        append(stack,
               share(page, json_pack("{ss ss so ss ss sb}", "name", each->function, "file",
                                     each->file, "line", number(each->line), "module", each->module,
                                     "offset", each->offset, "own", each->is_own)));
    }
    return json_pack("{so ss so}", "rate", number(site->rate.size), "words", worded.words, "stack",
                     stack);
}

static json_t *cause_data(page *page, member member) {
    arena *arena = page->report->arena;
    const leak_cause *cause = member.cause;
    site_list listed = sites_of(member, arena);
    json_t *sites = json_array(), *steps = json_array();
    for (size_t i = 0; i < listed.count; i++) {
        append(sites, site_data(page, listed.items[i]));
    }
    for (size_t i = 0; i < cause->holder.step_count; i++) {
        append(steps, json_string(cause->holder.steps[i].text));
    }
    const char *parts[CAUSE_PARTS];
    for (cause_part part = 0; part < CAUSE_PARTS; part++) {
        text words = {0};
        words_add_part(&words, member.entry->loop, cause, part);
        parts[part] = store_text(arena, &words);
    }
    return json_pack(
        "{so sb ss ss ss ss ss ss ss so s[sss] so}", "rate", number(cause->rate.size), "bytes",
        cause->meter.counts_bytes, "place", parts[CAUSE_PLACE], "growth", parts[CAUSE_GROWTH],
        "holder", parts[CAUSE_HOLDER], "origin", parts[CAUSE_ORIGIN], "inside", parts[CAUSE_INSIDE],
        "callers", parts[CAUSE_CALLERS], "hint", cause->holder.hint, "steps", steps, "notes",
        parts[CAUSE_PROCESS], parts[CAUSE_TARGETS], parts[CAUSE_DOUBT], "sites", sites);
}

static json_t *finding_data(const leak_finding *finding) {
    json_t *targets = json_array();
    for (size_t i = 0; i < finding->target_count; i++) {
        append(targets,
               json_pack("[so]", finding->targets[i].name, number(finding->targets[i].count)));
    }
    return json_pack("{ss sb so so}", "meter", finding->meter.name, "bytes",
                     finding->meter.counts_bytes, "rate", number(finding->rate.size), "targets",
                     targets);
}

static json_t *samples_data(const meter_sample *samples, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        append(list, number(samples[i].iteration));
        append(list, number(samples[i].value));
    }
    return list;
}

static json_t *watch_data(const watch_record *watch) {
    json_t *workers = json_array();
    for (const worker_record *each = watch->workers; each < watch->workers + watch->worker_count;
         each++) {
        append(workers, json_pack("{ss so sb so}", "worker", each->number, "processes",
                                  number(each->processes), "grows", each->grows, "samples",
                                  samples_data(each->samples, each->sample_count)));
    }
    json_t *peak = NULL;
    for (const memory_use *each = watch->peaks; each < watch->peaks + watch->peak_count; each++) {
        if (!*each->pool && !peak) {
            peak = json_pack("{so so ss}", "step", number(each->step), "bytes", number(each->bytes),
                             "phase", each->phase);
        }
    }
    return json_pack("{ss so so so so so so? so}", "step", watch->step, "flaggedAt",
                     number(watch->flagged_at), "epochCount", number(watch->epoch_count), "epochs",
                     samples_data(watch->epochs, watch->mark_count), "passes",
                     samples_data(watch->passes, watch->pass_count), "resident",
                     samples_data(watch->resident, watch->resident_count), "peak", peak, "workers",
                     workers);
}

static json_t *meter_data(page *page, const meter_record *record) {
    json_t *samples = samples_data(record->samples, record->sample_count);
    return share(page, json_pack("{ss sb sb so so}", "meter", record->meter.name, "bytes",
                                 record->meter.counts_bytes, "judged", record->is_judged, "peak",
                                 number(record->peak), "samples", samples));
}

static json_t *remarks_data(page *page, const meter_remark *remarks, size_t count) {
    json_t *list = json_array();
    for (const meter_remark *each = remarks; each < remarks + count; each++) {
        append(list, json_pack("{ss sb ss so}", "meter", each->meter.name, "bytes",
                               each->meter.counts_bytes, "words", each->words, "rate",
                               number(each->per_iteration)));
    }
    return share(page, list);
}

static json_t *identity_data(const loop_result *loop, const char *lane, arena *arena) {
    json_t *labels = json_array();
    for (const loop_label *each = loop->labels; each < loop->labels + loop->label_count; each++) {
        append(labels, json_string(store_format(arena, "%s=%s", each->key, each->value)));
    }
    if (*lane) {
        append(labels, json_string(store_format(arena, "lane=%s", lane)));
    }
    return store_require(json_pack("{ss so sI}", "name", loop->id.name, "labels", labels,
                                   "occurrence", (json_int_t)loop->id.occurrence));
}

static json_t *loop_data(page *page, const entry *entry) {
    const loop_result *loop = entry->loop;
    json_t *findings = json_array(), *meters = json_array();
    finding_list growing = growing_meters(loop);
    for (size_t i = 0; i < growing.count; i++) {
        append(findings, finding_data(&growing.items[i]));
    }
    for (size_t i = 0; i < loop->meter_count; i++) {
        append(meters, meter_data(page, &loop->meters[i]));
    }
    bool is_of_passes = false;
    for (size_t i = 0; i < loop->cause_count; i++) {
        is_of_passes |= loop->causes[i].is_of_passes;
    }
    return json_pack("{sb so* ss sb sb so so so so so so so}", "leaksInPasses", is_of_passes,
                     "watch", loop->watch ? store_require(watch_data(loop->watch)) : NULL, "reason",
                     loop->reason, "quick", loop->is_quick, "leaks", loop->verdict == LEAKLOOP_LEAK,
                     "iterations", number(loop->iterations), "horizon", number(loop->horizon),
                     "seconds", number(loop->seconds), "findings", findings, "meters", meters,
                     "suppressed", remarks_data(page, loop->suppressed, loop->suppressed_count),
                     "notMeasured",
                     remarks_data(page, loop->not_measured, loop->not_measured_count));
}

/* The runs at which the footprint changes, and the last, each followed by its value. */
static json_t *steps_data(const trend *trend, footprint kind) {
    json_t *steps = json_array();
    double level = NAN;
    size_t last = 0;
    for (size_t i = 0; i < trend->lane->run_count; i++) {
        const observation *seen = &trend->observations[i];
        last = seen->is_present && seen->verdict != LEAKLOOP_ERROR ? i : last;
    }
    for (size_t i = 0; i <= last; i++) {
        const observation *seen = &trend->observations[i];
        bool is_level = fabs(seen->bytes[kind] - level) <= VISIBLE_CHANGE * fabs(level);
        if (seen->is_present && seen->verdict != LEAKLOOP_ERROR && (!is_level || i == last)) {
            level = seen->bytes[kind];
            append(steps, json_integer((json_int_t)i));
            append(steps, number(level));
        }
    }
    return steps;
}

static json_t *trend_data(page *page, const trend *trend) {
    /* The first letter of each run's verdict. */
    char *verdicts = store_array(page->report->arena, trend->lane->run_count + 1, 1);
    for (size_t i = 0; i < trend->lane->run_count; i++) {
        const observation *seen = &trend->observations[i];
        verdicts[i] = *(seen->is_present ? verdict_name(seen->verdict) : "-");
    }
    return json_pack("{sI so so so so}", "lane", (json_int_t)(trend->lane - page->report->lanes),
                     "verdicts", share(page, json_pack("[s]", verdicts)), "steady",
                     steps_data(trend, FOOTPRINT_STEADY), "peak", steps_data(trend, FOOTPRINT_PEAK),
                     "resident", steps_data(trend, FOOTPRINT_RESIDENT));
}

static json_t *entry_data(page *page, const entry *entry) {
    json_t *facts = json_array();
    if (entry->caveat) {
        append(facts, json_pack("[ss]", CAVEAT_LABEL, entry->caveat));
    }
    for (size_t i = 0; i < entry->fact_count; i++) {
        append(facts, json_pack("[ss]", entry->facts[i].label, entry->facts[i].value));
    }
    const loop_result *named = entry->loop ? entry->loop : entry->absent;
    return json_pack("{ss sb ss ss so so? so? so?}", "category", category_name(entry->category),
                     "fails", entry->counts_as != LEAKLOOP_CLEAN, "title", entry->title, "summary",
                     entry->summary, "facts", facts, "identity",
                     named ? identity_data(named, entry->lane, page->report->arena) : NULL, "loop",
                     entry->loop ? store_require(loop_data(page, entry)) : NULL, "trend",
                     entry->trend ? store_require(trend_data(page, entry->trend)) : NULL);
}

static json_t *group_data(page *page, const group *group) {
    json_t *members = json_array(), *facts = json_array();
    for (const member *each = group->members; each < group->members + group->count; each++) {
        append(members,
               json_pack("{sI so?}", "entry", (json_int_t)(each->entry - page->report->entries),
                         "cause", each->cause ? store_require(cause_data(page, *each)) : NULL));
    }
    group_facts shared =
        group->count > 1 ? group_facts_gather(group, page->report->arena) : (group_facts){0};
    for (size_t i = 0; i < shared.count; i++) {
        group_fact fact = shared.items[i];
        append(facts, json_pack("[sss]", fact.label, fact.value, fact.loops));
    }
    return json_pack("{so so}", "members", members, "facts", facts);
}

static json_t *lanes_data(const report *report) {
    json_t *lanes = json_array();
    for (size_t i = 0; i < report->lane_count; i++) {
        const lane_history *lane = &report->lanes[i];
        json_t *runs = json_array();
        for (const recorded_run *each = lane->runs; each < lane->runs + lane->run_count; each++) {
            append(runs, json_pack("{ss ss}", "commit", each->commit, "day",
                                   date_day(each->date, report->arena)));
        }
        append(lanes, json_pack("{ss so}", "name", lane->name, "runs", runs));
    }
    return lanes;
}

void page_data_add(text *out, const report *report) {
    page page = {report, store_require(json_array()), store_require(json_object())};
    text_add(out, "{\"entries\":[");
    for (size_t i = 0; i < report->entry_count; i++) {
        text_add(out, i > 0 ? ",\n" : "\n");
        add_value(out, entry_data(&page, &report->entries[i]));
    }
    text_add(out, "],\n\"groups\":[");
    for (size_t i = 0; i < report->group_count; i++) {
        text_add(out, i > 0 ? ",\n" : "\n");
        add_value(out, group_data(&page, &report->groups[i]));
    }
    text_add(out, "],\n\"lanes\":");
    add_value(out, lanes_data(report));
    text_add(out, ",\n\"shared\":");
    add_value(out, page.shared);
    text_add(out, "}");
    json_decref(page.numbers);
}
