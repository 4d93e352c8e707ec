/* Workflow commands, which GitHub Actions turns into annotations. */
#include "cli/formats/formats.h"
#include "cli/formats/plain.h"
#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"

/* GitHub shows this many errors of a step, and drops the rest without a word. */
enum { MOST_ERRORS = 10 };
enum { LONGEST_TITLE = 250, LONGEST_MESSAGE = 4000, TITLES_LISTED = 10 };

static void add_escaped(text *out, const char *string, const char *special) {
    for (; *string; string++) {
        if (strchr(special, *string)) {
            text_format(out, "%%%02X", (unsigned)*string);
        } else {
            text_add_bytes(out, string, 1);
        }
    }
}

static void add_property(text *out, const char *value) { add_escaped(out, value, "%\r\n:,"); }

/* Releases `message`. `frame` may be NULL. */
static void annotate(text *out, const char *level, const stack_frame *frame, const char *title,
                     text *message) {
    text_format(out, "::%s ", level);
    if (frame) {
        text_add(out, "file=");
        add_property(out, frame->file);
        text_format(out, ",line=%.0f,", frame->line);
    }
    text shortened = {0};
    text_add_shortened(&shortened, title, LONGEST_TITLE);
    text_add(out, "title=");
    add_property(out, text_string(&shortened));
    text_add(out, "::");
    text_limit(message, LONGEST_MESSAGE);
    add_escaped(out, text_string(message), "%\r\n");
    text_add(out, "\n");
    text_release(&shortened);
    text_release(message);
}

static bool is_own_line(const stack_frame *frame) {
    return frame && frame->is_own && *frame->file && frame->line >= 1;
}

static const stack_frame *line_to_annotate(const leak_cause *cause) {
    if (cause && is_own_line(cause->at)) {
        return cause->at;
    }
    return cause && is_own_line(cause->origin) ? cause->origin : NULL;
}

static const stack_frame *line_at_peak(const loop_result *loop) {
    for (size_t i = 0; i < loop->meter_count; i++) {
        if (loop->meters[i].peak_line_count > 0 && is_own_line(&loop->meters[i].peak_lines->at)) {
            return &loop->meters[i].peak_lines->at;
        }
    }
    return NULL;
}

static void annotate_group(text *out, const group *group, arena *arena) {
    const entry *leader = group_leader(group);
    text message = {0};
    plain_add_whole_group(&message, group, arena);
    if (group->count > 1) {
        text_format(&message, "In %zu loops: %s\n", group->count,
                    group_titles(group, TITLES_LISTED, arena));
    }
    const char *title = store_format(arena, "%s: %s", category_name(leader->category),
                                     group_titles(group, 1, arena));
    annotate(out, "error",
             leader->category == CATEGORY_PEAK ? line_at_peak(leader->loop)
                                               : line_to_annotate(group->members->cause),
             title, &message);
}

static void annotate_failures(text *out, const report *report) {
    size_t count = 0;
    for (size_t i = 0; i < report->group_count; i++) {
        const group *group = &report->groups[i];
        if (group_leader(group)->counts_as != LEAKLOOP_CLEAN && count++ < MOST_ERRORS) {
            annotate_group(out, group, report->arena);
        }
    }
    size_t left_out = count > MOST_ERRORS ? count - MOST_ERRORS : 0;
    if (left_out > 0) {
        text message = {0};
        text_format(&message, "%zu more failure%s did not fit. In all: %s", left_out,
                    plural(left_out), word_counts(report, report->arena));
        annotate(out, "warning", NULL, "leakloop", &message);
    }
}

static void announce(text *out, const report *report, category category, const char *level) {
    size_t count = report->categories[category], listed = 0;
    text message = {0};
    for (size_t i = 0; i < report->entry_count && listed < TITLES_LISTED; i++) {
        if (report->entries[i].category == category) {
            text_format(&message, "%s%s", listed++ ? "\n" : "", report->entries[i].title);
            const loop_result *loop = report->entries[i].loop;
            for (size_t k = 0; category == CATEGORY_REMARKED && k < loop->remark_count; k++) {
                text_format(&message, "\n  %s", loop->remarks[k].text);
            }
        }
    }
    if (listed < count) {
        text_format(&message, "\nand %zu more", count - listed);
    }
    if (count > 0) {
        annotate(out, level, NULL,
                 store_format(report->arena, "%s (%zu)", category_name(category), count), &message);
    }
}

void format_github(text *out, const report *report) {
    annotate_failures(out, report);
    announce(out, report, CATEGORY_MISSING, "warning");
    announce(out, report, CATEGORY_UNCHECKED, "warning");
    announce(out, report, CATEGORY_JUMPED, "warning");
    announce(out, report, CATEGORY_FIXED, "notice");
    announce(out, report, CATEGORY_REMARKED, "notice");
}
