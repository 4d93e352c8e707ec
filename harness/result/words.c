#include "result/words.h"

#include "model/verdict_names.h"
#include "result/causes.h"
#include "result/memory_words.h"

#include <limits.h>
#include <unistd.h>

enum { LONGEST_NAME = 300, LONGEST_PATH = 200, LONGEST_SOURCE = 160, LONGEST_PHRASE = 500 };
enum { LONGEST_MESSAGE = 3600, TARGETS_SHOWN = 3 };

void words_add_rate(text *out, growth_rate rate, meter_id meter) {
    text_add_quantity(out, rate.size, meter.counts_bytes);
    if (meter.counts_bytes && rate.blocks >= 0.0005) {
        text_add(out, " in ");
        text_add_quantity(out, rate.blocks, false);
        text_add(out, rate.blocks >= 0.9995 && rate.blocks < 1.005 ? " block" : " blocks");
    }
    text_add(out, " per iteration");
}

/* A library's file goes by its path in the library, and any other from the working folder. */
static const char *short_path(const stack_frame *frame) {
    const char *path = frame->file, *root = strstr(path, "-packages/");
    root = root || strcmp(frame->module, "python") != 0 ? root : strstr(path, "/python3.");
    root = root ? strchr(root + 1, '/') : NULL;
    bool is_installed = !frame->is_own || strstr(path, "-packages/"); /* as in an audit */
    if (is_installed && (root || strstr(frame->module, "-packages/"))) {
        return root ? root + 1 : base_name(path);
    }
    char folder[PATH_MAX];
    size_t length = getcwd(folder, sizeof folder) ? strlen(folder) : 0;
    return length > 1 && !strncmp(path, folder, length) && path[length] == '/' ? path + length + 1
                                                                               : path;
}

static void add_position(text *out, const stack_frame *frame) {
    if (*frame->file) {
        text_add_shortened(out, short_path(frame), LONGEST_PATH);
        text_format(out, ":%.0f", frame->line);
    } else {
        text_add_shortened(out, base_name(frame->module), LONGEST_PATH);
        text_add(out, "+");
        text_add_shortened(out, frame->offset, LONGEST_PATH);
    }
}

static void add_function(text *out, const stack_frame *frame) {
    text_add_shortened(out, *frame->name ? frame->name : frame->function, LONGEST_NAME);
}

void words_add_frame(text *out, const stack_frame *frame) {
    bool has_position = *frame->file || *frame->module;
    add_function(out, frame);
    if (has_position) {
        text_add(out, *frame->function ? " (" : "");
        add_position(out, frame);
    }
    text_add(out, *frame->function ? (has_position ? ")" : "") : has_position ? "" : "?");
}

void words_add_place(text *out, const stack_frame *frame) {
    if (*frame->source && *frame->file) {
        add_position(out, frame);
        text_add(out, "  ");
        text_add_shortened(out, frame->source, LONGEST_SOURCE);
    } else {
        words_add_frame(out, frame);
    }
}

void words_add_title(text *out, const loop_result *loop, const char *lane) {
    text_add_printable(out, *loop->id.name ? loop->id.name : "(no name)");
    size_t count = loop->label_count + (*lane != '\0');
    for (size_t i = 0; i < count; i++) {
        loop_label label = i < loop->label_count ? loop->labels[i] : (loop_label){"lane", lane};
        text_add(out, i == 0 ? " [" : ", ");
        text_add_printable(out, label.key);
        text_add(out, "=");
        text_add_printable(out, label.value);
    }
    text_add(out, count > 0 ? "]" : "");
    if (loop->id.occurrence > 1) {
        text_format(out, " #%zu", loop->id.occurrence);
    }
}

/* A finding's reason is the meter's, and another cause may have given it. */
static void add_manner(text *out, const leak_cause *cause, const leak_finding *finding) {
    reason reason = reason_named(finding->reason);
    if (reason != REASON_LOST || strcmp(cause->holder.kind, "held") != 0) {
        text_add(out, reason_manner(reason));
    }
    if (finding->reached > 0) {
        text_add(out, " at ");
        text_add_quantity(out, finding->reached, finding->meter.counts_bytes);
    }
}

static void add_growth(text *out, const loop_result *loop, const leak_cause *cause,
                       meter_growth growth) {
    const leak_finding *finding = finding_among(growing_meters(loop), growth.meter);
    double whole = finding ? finding->rate.size : 0;
    double percent = growth.rate.size < whole ? 100 * growth.rate.size / whole : 100;
    text_add_printable(out, growth.meter.name);
    if (finding && reason_named(finding->reason) == REASON_PEAK) {
        text_add(out, " peaks at ");
        text_add_quantity(out, whole, true);
        if (finding->site_count > 0) {
            text_format(out, ", %.0f%% of it from here", percent);
        }
        return;
    }
    text_add(out, " grows by ");
    if (cause->is_of_passes) {
        text_add_quantity(out, growth.rate.size, true);
        text_format(out,
                    cause->after_step > 0 ? " with each pass after step %.0f" : " with each pass",
                    cause->after_step);
        text_add(out, ", in autograd graphs that no backward uses");
        return;
    }
    words_add_rate(out, growth.rate, growth.meter);
    if (finding) {
        add_manner(out, cause, finding);
    }
    if (percent < 99.5) {
        text_format(out, " (%.2g%% of its growth)", percent);
    }
}

static void add_phrase(text *out, const char *lead, const char *words) {
    if (*words) {
        text_add(out, lead);
        text_add_shortened(out, words, LONGEST_PHRASE);
    }
}

static void add_growths(text *out, const loop_result *loop, const leak_cause *cause,
                        const char *separator) {
    add_growth(out, loop, cause, (meter_growth){cause->meter, cause->rate});
    for (size_t i = 0; i < cause->also_count; i++) {
        text_add(out, separator);
        add_growth(out, loop, cause, cause->also[i]);
    }
}

static void add_targets(text *out, const loop_result *loop, const leak_cause *cause) {
    finding_list growing = growing_meters(loop);
    const char *separator = "";
    for (size_t i = 0; i < growing.count; i++) {
        const leak_finding *each = &growing.items[i];
        size_t count = cause_rate_on(cause, each->meter) ? each->target_count : 0;
        for (size_t k = 0; k < count && k < TARGETS_SHOWN; k++, separator = "\n") {
            text_format(out, "%s%.0f left behind:  ", separator, each->targets[k].count);
            text_add_shortened(out, each->targets[k].name, LONGEST_PATH);
        }
    }
}

static void add_inside(text *out, const leak_cause *cause) {
    bool has_function = *cause_place(cause)->function && *cause->at->source;
    if (has_function) {
        text_add(out, "in ");
        add_function(out, cause->at);
    }
    if (cause->inside) {
        text_add(out, has_function ? ", inside " : "inside ");
        words_add_frame(out, cause->inside);
    }
}

static void add_callers(text *out, const leak_cause *cause) {
    for (size_t i = 0; i < cause->caller_count; i++) {
        /* Its file is easy to find from the line that it leads to. */
        stack_frame caller = cause->callers[i];
        caller.file = base_name(caller.file);
        text_add(out, i == 0 ? "called from " : ", ");
        words_add_frame(out, &caller);
    }
}

static bool lacks_sure_holder(const leak_cause *cause) {
    return cause->at && (!*cause->holder.text || cause->holder.is_weak);
}

/* It is said once for a meter. */
static void add_doubt(text *out, const loop_result *loop, const leak_cause *cause) {
    const leak_finding *finding = finding_among(growing_meters(loop), cause->meter);
    const leak_cause *first = loop->causes;
    while (first < cause && !(lacks_sure_holder(first) && same_meter(first->meter, cause->meter))) {
        first++;
    }
    if (finding && first == cause && lacks_sure_holder(cause)) {
        add_phrase(out, "holders: ", finding->holder_note);
    }
}

void words_add_part(text *out, const loop_result *loop, const leak_cause *cause, cause_part part) {
    const char *lead = loop->finding_count == 0 ? "suspect: " : "";
    if (part == CAUSE_PLACE && cause->at) {
        text_add(out, lead);
        words_add_place(out, cause->at);
    } else if (part == CAUSE_GROWTH) {
        text_add(out, cause->at ? "" : lead);
        add_growths(out, loop, cause, "\n");
        add_phrase(out, cause->also_count > 0 ? "\n" : "; ", cause->pace); /* It is of any one. */
    } else if (part == CAUSE_TARGETS) {
        add_targets(out, loop, cause);
    } else if (part == CAUSE_HOLDER && *cause->holder.text) {
        add_phrase(out, "", cause->holder.text);
        if (cause->seen_at > 0) {
            text_format(out, " (as of step %.0f)", cause->seen_at);
        }
    } else if (part == CAUSE_ORIGIN && cause->origin) {
        text_add(out, "the memory comes from ");
        words_add_place(out, cause->origin);
    } else if (part == CAUSE_INSIDE) {
        add_inside(out, cause);
    } else if (part == CAUSE_CALLERS) {
        add_callers(out, cause);
    } else if (part == CAUSE_PROCESS) {
        add_phrase(out, "in ", cause->process);
    } else if (part == CAUSE_FIX) {
        add_phrase(out, "fix: ", cause->holder.hint);
    } else if (part == CAUSE_DOUBT) {
        add_doubt(out, loop, cause);
    }
}

void words_add_cause(text *out, const loop_result *loop, const leak_cause *cause,
                     const char *indent, bool with_callers) {
    text lines = {0}, line = {0};
    for (cause_part part = 0; part < CAUSE_PARTS; part++) {
        size_t before = lines.length;
        if (part != CAUSE_CALLERS) {
            words_add_part(&lines, loop, cause, part);
        }
        if (part == CAUSE_INSIDE && with_callers && cause->caller_count > 0) {
            text_add(&lines, lines.length > before ? "; " : "");
            add_callers(&lines, cause);
        }
        text_add(&lines, lines.length > before ? "\n" : "");
    }
    const char *further = "";
    for (const char *rest = text_string(&lines); text_take_line(&line, &rest); further = "  ") {
        text_format(out, "%s%s%s\n", indent, further, text_string(&line));
    }
    text_release(&lines);
}

void words_add_cause_briefly(text *out, const loop_result *loop, const leak_cause *cause) {
    text_add(out, loop->finding_count == 0 ? "suspect: " : "");
    add_growths(out, loop, cause, ", and ");
    if (cause->at) {
        text_add(out, ", at ");
        words_add_place(out, cause->at);
    }
}

static void add_line(text *out, const char *lead, const char *words) {
    if (*words) {
        text_add(out, lead);
        text_add_printable(out, words);
        text_add(out, "\n");
    }
}

void words_add_details(text *out, const loop_result *loop) {
    add_line(out, "    ", is_expected_leak(loop) ? "this leak is expected" : "");
    add_line(out, "    ", loop->explanation);
    for (size_t i = 0; i < loop->cause_count && i < CAUSES_SHOWN; i++) {
        words_add_cause(out, loop, &loop->causes[i], "    ", true);
    }
    if (loop->cause_count > CAUSES_SHOWN) {
        text_format(out, "    and %zu more, each smaller\n", loop->cause_count - CAUSES_SHOWN);
    }
    words_add_memory(out, loop->watch, "    ");
    for (size_t i = 0; i < loop->note_count; i++) {
        add_line(out, "    ", loop->notes[i]);
    }
    for (size_t i = 0; i < loop->remark_count; i++) {
        add_line(out, "    remark: ", loop->remarks[i].text);
    }
}

void words_add_message(text *out, const loop_result *loop) {
    words_add_title(out, loop, "");
    text_limit(out, 2UL * LONGEST_NAME);
    text_format(out, ": %s after %.0f iterations%s\n", verdict_name(loop->verdict),
                loop->iterations, loop->is_quick ? " (quick: it catches " QUICK_PROMISE ")" : "");
    words_add_details(out, loop);
    out->length -= out->length > 0; /* the last newline */
    text_add(out, "");
    text_limit(out, LONGEST_MESSAGE);
}
