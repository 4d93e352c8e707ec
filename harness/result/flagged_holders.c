/* A holder's line has its root, meter, key, function and source line, the patience that it has
 * outlasted and where that was, with tabs between. Every line begins with a newline. */
#include "result/flagged_holders.h"

#include "result/causes.h"
#include "verdict/schedule.h"

#include <stdlib.h>
#include <string.h>

enum { IN_BASELINE = 'b', IN_RUN = 'r', HOLDER_FIELDS = 5 };

static void add_field(text *out, const char *field) {
    text_add_printable(out, field);
    text_add(out, "\t");
}

static void add_holder(text *out, const char *root, const char *meter, const char *key,
                       const stack_frame *at) {
    text_add(out, "\n");
    add_field(out, root);
    add_field(out, meter);
    add_field(out, key);
    if (at) {
        add_field(out, at->function);
        if (*at->source) {
            add_field(out, at->source);
        } else {
            text_format(out, "%.0f\t", at->line);
        }
    }
}

static void add_settled_loop(text *out, const char *name) {
    text_add(out, "\n\t\t");
    add_field(out, name);
}

/* 0 where the verdict says nothing of how the holder will grow in another test. */
static double patience_outlasted(const loop_result *loop, meter_id meter, bool is_of_baseline) {
    const leak_finding *finding = finding_on(loop, meter);
    double patience = loop->patience > 0 ? loop->patience : loop->iterations / 2;
    switch (finding ? reason_named(finding->reason) : NO_REASON) {
    case REASON_STEADY:
    case REASON_STAIR:
        return patience < loop->iterations / 2 ? patience : loop->iterations / 2;
    case REASON_LOST:
    case REASON_CAP:
        return patience;
    case REASON_SAME_HOLDER:
        return is_of_baseline ? patience : 0;
    default:
        return 0;
    }
}

void flagged_add_loop(text *list, const loop_result *loop, bool is_of_baseline) {
    if (is_of_baseline && loop->verdict == LEAKLOOP_CLEAN && loop->iterations > START_UP) {
        add_settled_loop(list, loop->id.name);
    }
    for (size_t i = 0; !loop->watch && i < loop->cause_count; i++) {
        const leak_cause *cause = &loop->causes[i];
        for (size_t k = 0; cause->at && k <= cause->also_count; k++) {
            meter_id meter = k < cause->also_count ? cause->also[k].meter : cause->meter;
            double patience = patience_outlasted(loop, meter, is_of_baseline);
            if (patience > 0) {
                add_holder(list, cause->holder.root, meter.name, cause->key, cause->at);
                text_format(list, "%.0f\t%c", patience, is_of_baseline ? IN_BASELINE : IN_RUN);
            }
        }
    }
}

/* The baseline is of another commit. Its word does not stand against a bound that has been added
 * since, nor against its own finding that this loop stops growing. */
static bool trusts_baseline(const text *list, const growing_holder *holder) {
    text line = {0};
    add_settled_loop(&line, holder->loop);
    bool trusts = !holder->evicts && !strstr(text_string(list), text_string(&line));
    text_release(&line);
    return trusts;
}

bool flagged_has(const text *list, const growing_holder *holder) {
    text start = {0};
    add_holder(&start, holder->root, holder->meter, holder->key,
               holder->is_global ? NULL : holder->at);
    bool trusts = trusts_baseline(list, holder), has = false;
    /* Another object of the same class may have been given a bound. */
    bool is_identified = holder->is_global || (*holder->at->function && !holder->evicts);
    for (const char *at = text_string(list);
         is_identified && !has && !start.cut_short && (at = strstr(at, text_string(&start)));) {
        for (int fields = 0; fields < HOLDER_FIELDS && *at; at++) {
            fields += *at == '\t';
        }
        char *rest;
        has = (double)strtoull(at, &rest, 10) >= holder->patience && *rest == '\t' &&
              (rest[1] == IN_RUN || trusts);
    }
    text_release(&start);
    return has;
}

void flagged_list_roots(const text *list, text *roots) {
    text root = {0};
    for (const char *line = text_string(list); (line = strchr(line, '\n')); line++) {
        root.length = 0;
        text_format(&root, "\t%.*s\t", (int)strcspn(line + 1, "\t"), line + 1);
        text_add(roots, strstr(text_string(roots), text_string(&root)) ? "" : text_string(&root));
    }
    text_release(&root);
}
