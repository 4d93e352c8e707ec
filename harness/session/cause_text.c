#include "session/cause_text.h"

#include "base/limits.h"
#include "explain/holders/names.h"
#include "explain/tokens.h"
#include "model/verdict_names.h"
#include "stacks/python_frames.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LONGEST_HOLDER = 500, LONGEST_PATH = 200, LONGEST_SOURCE = 160, TARGETS_SHOWN = 3 };

#define INDENT "      "

static const char *from_working_folder(const char *path) {
    char folder[PATH_MAX];
    size_t length = getcwd(folder, sizeof folder) ? strlen(folder) : 0;
    return length > 1 && !strncmp(path, folder, length) && path[length] == '/' ? path + length + 1
                                                                               : path;
}

static const char *short_path(const frame *frame) {
    if (!python_is_library(frame_is_python(frame) ? frame->file : frame->module)) {
        return from_working_folder(frame->file);
    }
    const char *root = strstr(frame->file, "-packages/");
    root = root || !frame_is_python(frame) ? root : strstr(frame->file, "/python3.");
    root = root ? strchr(root + 1, '/') : NULL;
    return root ? root + 1 : base_name(frame->file);
}

static void add_function(text *out, const frame *frame) {
    text name = {0};
    names_add_frame(&name, frame, false);
    text_add_printable(out, text_string(&name));
    text_release(&name);
}

static void add_place(text *out, const frame *frame) {
    if (frame->file) {
        text_add_shortened(out, short_path(frame), LONGEST_PATH);
        text_format(out, ":%d", frame->line);
    } else {
        text_add_printable(out, frame->module ? base_name(frame->module) : "");
        text_format(out, "+0x%" PRIxPTR, frame->offset);
    }
}

static void add_call(text *out, const frame *frame) {
    if (frame->function) {
        add_function(out, frame);
        text_add(out, " (");
    }
    add_place(out, frame);
    text_add(out, frame->function ? ")" : "");
}

/* Its file is easy to find from the line that it leads to. */
static void add_caller(text *out, frame frame) {
    frame.file = frame.file ? base_name(frame.file) : NULL;
    add_call(out, &frame);
}

void cause_text_add_line(text *out, const frame *frame) {
    arena scratch = {0};
    const char *source = source_line_of(frame, &scratch);
    if (source) {
        add_place(out, frame);
        text_add(out, "  ");
        text_add_shortened(out, source, LONGEST_SOURCE);
    } else {
        add_call(out, frame);
    }
    arena_release(&scratch);
}

static void add_duration(text *out, double seconds) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"second", 1}, {"minute", 60}, {"hour", 3600}, {"day", 86400}, {"year", 31557600}};
    size_t unit = 0;
    while (unit + 1 < sizeof units / sizeof *units && seconds >= 2 * units[unit + 1].seconds) {
        unit++;
    }
    double count = seconds < 1 ? 1 : seconds / units[unit].seconds;
    text_format(out, "%.0f %s%s", count, units[unit].name, count < 1.5 ? "" : "s");
}

/* How far the meter can grow from here, or 0 if there is no telling. */
static double room_on(const finding *finding) {
    if (finding->meter == &heap_meter || finding->meter->is_last_resort) {
        return (double)memory_left();
    }
    if (finding->meter == &fds_meter) {
        uint64_t limit = soft_limit(RLIMIT_NOFILE);
        return limit == UINT64_MAX
                   ? 0
                   : (double)limit - (double)finding->history->climbs[FIELD_SIZE].top;
    }
    return (double)finding->history->room;
}

/* Whichever of its meters is full first. */
void cause_text_add_pace(text *out, const cause *cause, const outcome *outcome) {
    enum { HOUR = 3600 };
    if (same_string(outcome->decision.reason, PEAK_REASON)) {
        text_add(out, "the limit is ");
        text_add_quantity(out, (double)outcome->session.plan.peak_limit, true);
        return;
    }
    double each_takes = outcome->seconds / (double)(outcome->session.iterations + 1), fewest = 0;
    const portion *first = NULL, *leading = cause->portions;
    for (const portion *each = leading; each; each = each->next) {
        double growth = each->growth[FIELD_SIZE];
        double iterations = growth > 0 ? room_on(each->finding) / growth : 0;
        if (iterations > 0 && (!first || iterations < fewest)) {
            first = each;
            fewest = iterations;
        }
    }
    fewest = cause->iterations_left > 0 ? cause->iterations_left : fewest;
    if (cause->iterations_left > 0 || (first && first->finding->history->has_capacity)) {
        text_format(out, "it is full in %.0f more iteration%s at this pace",
                    fewest < 1 ? 1 : fewest, fewest < 1.5 ? "" : "s");
    } else if (first) {
        const meter *meter = first->finding->meter;
        text_add(out, meter == &heap_meter || meter->is_last_resort ? "memory runs out in "
                      : meter == &fds_meter                         ? "descriptors run out in "
                                                                    : "the device is full in ");
        add_duration(out, fewest * each_takes);
        text_add(out, " at this pace");
    } else if (leading && each_takes > 0 && leading->growth[FIELD_SIZE] > 0) {
        text_add_quantity(out, leading->growth[FIELD_SIZE] * HOUR / each_takes,
                          leading->finding->meter->unit == LEAKLOOP_BYTES);
        text_add(out, " an hour at this pace");
    }
}

static void add_portion(text *out, const portion *portion) {
    const finding *finding = portion->finding;
    bool counts_bytes = finding->meter->unit == LEAKLOOP_BYTES;
    double blocks = portion->growth[FIELD_COUNT];
    text_add_printable(out, finding->meter->name);
    if (!strcmp(finding->reason, PEAK_REASON)) {
        text_add(out, " peaks at ");
        text_add_quantity(out, finding->growth[FIELD_SIZE], true);
        if (finding->site_count > 0) {
            text_format(out, ", %.0f%% of it from here", 100 * portion_share(portion));
        }
        return;
    }
    text_add(out, " grows by ");
    text_add_quantity(out, portion->growth[FIELD_SIZE], counts_bytes);
    if (counts_bytes && blocks >= 0.0005) {
        text_add(out, " in ");
        text_add_quantity(out, blocks, false);
        text_add(out, blocks > 0.995 && blocks < 1.005 ? " block" : " blocks");
    }
    text_format(out, " per iteration%s", finding_manner(finding->reason));
    if (!strcmp(finding->reason, "cap")) {
        text_add(out, " at ");
        text_add_quantity(out, (double)finding->history->climbs[FIELD_SIZE].top, counts_bytes);
    }
    if (portion_share(portion) < 0.995) {
        text_format(out, " (%.2g%% of its growth)", 100 * portion_share(portion));
    }
}

static void add_targets(text *out, const finding *finding) {
    for (size_t i = 0; i < finding->target_count && i < TARGETS_SHOWN; i++) {
        text_format(out, INDENT "%" PRId64 " left behind:  ", finding->targets[i].count);
        text_add_shortened(out, finding->targets[i].name, LONGEST_PATH);
        text_add(out, "\n");
    }
}

static void add_growth(text *out, const cause *cause, const outcome *outcome, const char *lead) {
    text pace = {0};
    cause_text_add_pace(&pace, cause, outcome);
    for (const portion *each = cause->portions; each; each = each->next) {
        text_add(out, each == cause->portions ? lead : INDENT);
        add_portion(out, each);
        text_format(out, "%s%s\n", !each->next && pace.length ? "; " : "",
                    each->next ? "" : text_string(&pace));
    }
    text_release(&pace);
    /* Where a line is known, what the descriptors refer to adds little. */
    for (const portion *each = cause->portions; !cause->holder && each; each = each->next) {
        add_targets(out, each->finding);
    }
}

size_t cause_callers(const cause *cause, const frame *callers[MOST_CALLERS]) {
    size_t count = 0;
    trace trace = cause->location.trace;
    for (size_t i = cause->location.place + 1; i < trace.depth && count < MOST_CALLERS; i++) {
        if (frame_may_be_users(&trace.frames[i])) {
            callers[count++] = &trace.frames[i];
        }
    }
    return count;
}

const frame *cause_origin(const cause *cause) {
    bool is_news =
        cause->origin.module && !frames_are_one_place(&cause->origin, &cause->location.at);
    /* gcc puts the copying of what a lambda has captured at the end of the function. */
    arena scratch = {0};
    is_news = is_news && !same_string(source_line_of(&cause->origin, &scratch), "}");
    arena_release(&scratch);
    return is_news ? &cause->origin : NULL;
}

static void add_context(text *out, const cause *cause) {
    const frame *callers[MOST_CALLERS], *inside = fix_location_inside_library(&cause->location);
    if (cause_origin(cause)) {
        text_add(out, INDENT "the memory comes from ");
        cause_text_add_line(out, cause_origin(cause));
        text_add(out, "\n");
    }
    if (!cause->location.at.function) {
        return;
    }
    text_add(out, INDENT "in ");
    add_function(out, &cause->location.at);
    if (inside) {
        text_add(out, ", inside ");
        add_call(out, inside);
    }
    for (size_t i = 0, count = cause_callers(cause, callers); i < count; i++) {
        text_add(out, i == 0 ? "; called from " : ", ");
        add_caller(out, *callers[i]);
    }
    text_add(out, "\n");
}

static void add_words(text *out, const char *lead, const char *words) {
    if (words && *words) {
        text_add(out, lead);
        text_add_shortened(out, words, LONGEST_HOLDER);
        text_add(out, "\n");
    }
}

void cause_text_add(text *out, const cause *cause, const outcome *outcome) {
    const char *lead = outcome->findings ? "    " : "    suspect: ";
    bool has_line = cause->location.place < cause->location.trace.depth;
    if (has_line) {
        text_add(out, lead);
        cause_text_add_line(out, &cause->location.at);
        text_add(out, "\n");
    }
    add_growth(out, cause, outcome, has_line ? INDENT : lead);
    add_words(out, INDENT, cause->holder ? cause->holder->text : NULL);
    if (cause->portions->finding->meter->is_last_resort) {
        text_add(out, INDENT
                 "the kernel counts ever more private memory, and no meter or allocator accounts "
                 "for it\n" INDENT
                 "fix: look for mmap called as a raw system call, or from a library opened with "
                 "dlmopen or RTLD_DEEPBIND; `strace -k -e trace=memory` shows the callers\n");
    }
    if (has_line) {
        add_context(out, cause);
    }
    add_words(out, INDENT "fix: ", cause->holder ? cause->holder->hint : NULL);
}
