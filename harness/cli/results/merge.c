#include "cli/results/merge.h"

#include "cli/results/worker_lines.h"
#include "cli/support/store.h"
#include "result/causes.h"
#include "result/words.h"

#include <math.h>
#include <stdlib.h>

static void add_rate(growth_rate *sum, growth_rate more) {
    *sum = (growth_rate){sum->size + more.size, sum->blocks + more.blocks};
}

void merge_growth(leak_cause *cause, meter_growth growth, arena *arena) {
    if (cause_rate_on(cause, growth.meter)) {
        add_rate(cause_rate_on(cause, growth.meter), growth.rate);
    } else {
        STORE_ADD(arena, cause->also, cause->also_count, growth);
    }
}

static growth_rate scaled(growth_rate rate, double scale) {
    return (growth_rate){scale * rate.size, scale * rate.blocks};
}

typedef struct merging {
    loop_result *parent;
    arena *arena;
    const char **workers; /* for each of its causes, their numbers; "" for one of its own */
    size_t count;
} merging;

static const char *key_of(const leak_cause *cause, arena *arena) {
    text key = {0};
    cause_add_key(&key, cause);
    return store_text(arena, &key);
}

static const char *kind_of(const loop_result *worker) {
    return worker_loads_data(worker) ? "DataLoader worker" : "worker";
}

/* Returns its index in the parent. */
static size_t merge_cause(merging *merging, leak_cause cause, const loop_result *of, double scale) {
    const char *worker = worker_number(of);
    loop_result *parent = merging->parent;
    arena *arena = merging->arena;
    while (merging->count < parent->cause_count) {
        STORE_ADD(arena, merging->workers, merging->count, "");
    }
    size_t at = 0;
    while (at < parent->cause_count &&
           !(*merging->workers[at] && same_meter(parent->causes[at].meter, cause.meter) &&
             !strcmp(key_of(&parent->causes[at], arena), key_of(&cause, arena)))) {
        at++;
    }
    if (at == parent->cause_count) {
        STORE_ADD(arena, parent->causes, parent->cause_count, cause);
        STORE_ADD(arena, merging->workers, merging->count, worker);
        parent->causes[at].process = store_format(arena, "%s %s", kind_of(of), worker);
        parent->causes[at].rate = (growth_rate){0, 0};
        parent->causes[at].also_count = 0;
        parent->causes[at].seen_at = 0;
    } else {
        merging->workers[at] = store_format(arena, "%s, %s", merging->workers[at], worker);
        parent->causes[at].process =
            store_format(arena, "%ss %s", kind_of(of), merging->workers[at]);
    }
    merge_growth(&parent->causes[at], (meter_growth){cause.meter, scaled(cause.rate, scale)},
                 arena);
    for (size_t i = 0; i < cause.also_count; i++) {
        merge_growth(&parent->causes[at],
                     (meter_growth){cause.also[i].meter, scaled(cause.also[i].rate, scale)}, arena);
    }
    return at;
}

static bool is_same_site(const leak_site *a, const leak_site *b) {
    bool is_same = a->cause == b->cause && a->depth == b->depth;
    for (size_t i = 0; is_same && i < a->depth; i++) {
        is_same = a->frames[i].line == b->frames[i].line &&
                  !strcmp(a->frames[i].offset, b->frames[i].offset) &&
                  !strcmp(a->frames[i].file, b->frames[i].file);
    }
    return is_same;
}

/* `places` has the parent's index for each of the worker's causes. */
static void merge_finding(merging *merging, leak_finding finding, const size_t *places,
                          double scale) {
    loop_result *parent = merging->parent;
    bool leaks = parent->verdict == LEAKLOOP_LEAK;
    finding_list *all = &(finding_list){leaks ? parent->findings : parent->suspects,
                                        leaks ? parent->finding_count : parent->suspect_count};
    if (!finding_among(*all, finding.meter)) {
        leak_finding empty = finding;
        empty.rate = (growth_rate){0, 0};
        empty.site_count = 0;
        STORE_ADD(merging->arena, all->items, all->count, empty);
    }
    *(leaks ? &parent->findings : &parent->suspects) = all->items;
    *(leaks ? &parent->finding_count : &parent->suspect_count) = all->count;
    leak_finding *into = finding_among(*all, finding.meter);
    add_rate(&into->rate, scaled(finding.rate, scale));
    for (size_t i = 0; i < finding.site_count; i++) {
        leak_site site = finding.sites[i];
        site.cause = site.cause == NO_CAUSE ? NO_CAUSE : places[site.cause];
        site.rate = scaled(site.rate, scale);
        size_t at = 0;
        while (at < into->site_count && !is_same_site(&into->sites[at], &site)) {
            at++;
        }
        if (at < into->site_count) {
            add_rate(&into->sites[at].rate, site.rate);
        } else {
            STORE_ADD(merging->arena, into->sites, into->site_count, site);
        }
    }
}

static gravity gravity_in(const loop_result *result) {
    return gravity_of(reason_named(result->reason));
}

static void take_verdict(merging *merging, const loop_result *worker) {
    loop_result *parent = merging->parent;
    parent->verdict = worker->verdict;
    parent->reason = worker->reason;
    parent->explanation = *worker->explanation
                              ? store_format(merging->arena, "in %s %s: %s", kind_of(worker),
                                             worker_number(worker), worker->explanation)
                              : "";
    if (worker->watch->shortage) {
        parent->watch->shortage = worker->watch->shortage;
    }
    parent->notes = worker->notes;
    parent->note_count = worker->note_count;
    parent->cause_count = parent->finding_count = parent->suspect_count = merging->count = 0;
}

static void accuse(merging *merging, const loop_result *worker) {
    loop_result *parent = merging->parent;
    if (gravity_in(worker) > gravity_in(parent)) {
        take_verdict(merging, worker);
    } else if (gravity_in(worker) < gravity_in(parent) || worker->verdict == LEAKLOOP_ERROR) {
        return;
    }
    double scale = worker->iterations / fmax(1, worker_steps(parent, worker));
    size_t *places = store_array(merging->arena, worker->cause_count, sizeof *places);
    for (size_t i = 0; i < worker->cause_count; i++) {
        places[i] = merge_cause(merging, worker->causes[i], worker, scale);
    }
    finding_list growing = growing_meters(worker);
    for (size_t i = 0; i < growing.count; i++) {
        merge_finding(merging, growing.items[i], places, scale);
    }
}

static double bytes_of(const leak_cause *cause) {
    return cause->meter.counts_bytes ? cause->rate.size : 0;
}

static int faster_first(const void *a, const void *b) {
    return compare_numbers(((const leak_site *)b)->rate.size, ((const leak_site *)a)->rate.size);
}

/* Puts the largest cause and site first, and works out the shares again. */
static void sort_causes(loop_result *loop, arena *arena) {
    size_t count = loop->cause_count, *places = store_array(arena, count, sizeof *places);
    leak_cause *sorted = store_array(arena, count, sizeof *sorted);
    finding_list growing = growing_meters(loop);
    for (size_t i = 0; i < count; i++) {
        leak_cause cause = loop->causes[i];
        for (size_t k = 0; k < count; k++) {
            double other = bytes_of(&loop->causes[k]);
            places[i] += other > bytes_of(&cause) || (other == bytes_of(&cause) && k < i);
        }
        const leak_finding *finding = finding_among(growing, cause.meter);
        if (finding && finding->rate.size > 0) {
            cause.share = fmin(1, cause.rate.size / finding->rate.size);
        }
        sorted[places[i]] = cause;
    }
    loop->causes = sorted;
    for (leak_finding *each = growing.items; each < growing.items + growing.count; each++) {
        for (size_t i = 0; i < each->site_count; i++) {
            size_t *cause = &each->sites[i].cause;
            *cause = *cause == NO_CAUSE ? NO_CAUSE : places[*cause];
        }
        qsort(each->sites, each->site_count, sizeof *each->sites, faster_first);
    }
}

static void remark_on_restart(loop_result *parent, const loop_result *worker, arena *arena) {
    const leak_cause *cause = worker->causes;
    text words = {0};
    text_format(&words, "%s grew by ", cause->meter.name);
    text_add_quantity(&words, cause->rate.size, true);
    text_format(&words, " a %s in %s %s", worker_loads_data(worker) ? "batch" : "step",
                kind_of(worker), worker_number(worker));
    if (cause->at) {
        text_add(&words, " (");
        words_add_place(&words, cause->at);
        text_add(&words, ")");
    }
    text_format(&words, ", and was let go when the worker ended. %s it would leak",
                worker_loads_data(worker) ? "With persistent_workers" : "In one that lives on");
    STORE_ADD(arena, parent->remarks, parent->remark_count,
              (loop_remark){"released_growth", store_text(arena, &words)});
}

/* Workers that have a new data set in each epoch are all judged, and the last live to the end. */
static bool ends_as_others_have(const loop_result *parent, loop_result *const *workers,
                                size_t index, arena *arena) {
    const loop_result *worker = workers[index];
    for (size_t i = 0; i < index && worker->cause_count > 0; i++) {
        if (workers[i]->cause_count > 0 && 2 * workers[i]->iterations > worker->iterations &&
            !worker_has_lived_to_the_end(parent, workers[i]) &&
            !strcmp(key_of(workers[i]->causes, arena), key_of(worker->causes, arena))) {
            return true;
        }
    }
    return false;
}

/* A signal stops a persistent worker, and its parent says whether that was a failure. Any other
 * child is sampled at odd times, so only what is sure counts. */
static bool has_news(const loop_result *worker) {
    gravity gravity = gravity_in(worker);
    return worker_loads_data(worker)
               ? gravity >= GRAVITY_GROWING && gravity != GRAVITY_CUT_OFF
               : gravity == GRAVITY_LEAK || reason_named(worker->reason) == REASON_OUT_OF_MEMORY;
}

/* The search for a worker's holder copies pages of its own accord. */
static void drop_resident_remarks(loop_result *parent) {
    size_t count = parent->remark_count;
    parent->remark_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(parent->remarks[i].kind, "resident_growth") != 0) {
            parent->remarks[parent->remark_count++] = parent->remarks[i];
        }
    }
}

void merge_workers(loop_result *parent, loop_result *const *workers, size_t count, arena *arena) {
    merging merging = {parent, .arena = arena};
    const loop_result *restarted = NULL;
    for (size_t i = 0; i < count; i++) {
        const loop_result *each = workers[i];
        worker_record *line = worker_line_add(parent, each, arena);
        if (!has_news(each)) {
            continue;
        }
        drop_resident_remarks(parent);
        if (each->verdict == LEAKLOOP_ERROR || (worker_has_lived_to_the_end(parent, each) &&
                                                !ends_as_others_have(parent, workers, i, arena))) {
            line->grows = true;
            accuse(&merging, each);
        } else if (each->cause_count > 0 && each->causes->meter.counts_bytes &&
                   !(restarted && restarted->verdict == LEAKLOOP_LEAK)) {
            restarted = each;
        }
    }
    if (merging.count > 0) {
        sort_causes(parent, arena);
    }
    if (restarted) {
        remark_on_restart(parent, restarted, arena);
    }
    worker_lines_thin_out(parent->watch);
}
