#include "loop/message.h"

#include "loop/verdict_names.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { SITES_SHOWN = 3, FRAMES_SHOWN = 6, TARGETS_SHOWN = 5, LONGEST_SYMBOL = 120 };
enum { LONGEST_NAME = 300, LONGEST_MESSAGE = 3600 };

static void add_shortened(text *out, const char *string, size_t length) {
    text printable = {0};
    text_add_printable(&printable, string);
    text_limit(&printable, length);
    text_add(out, text_string(&printable));
    text_release(&printable);
}

void message_add_title(text *out, const outcome *outcome) {
    add_shortened(out, outcome->name, LONGEST_NAME);
    for (const label *each = outcome->labels; each; each = each->next) {
        text_add(out, each == outcome->labels ? " [" : ", ");
        text_add_printable(out, each->key);
        text_add(out, "=");
        text_add_printable(out, each->value);
        text_add(out, each->next ? "" : "]");
    }
}

void message_add_quantity(text *out, double quantity, leakloop_unit unit) {
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB"};
    enum { UNITS = sizeof units / sizeof *units, SHOWN_IN_FULL = 10000 };
    size_t power = 0;
    while (unit == LEAKLOOP_BYTES && power + 1 < UNITS &&
           quantity >= (power ? 1024 : SHOWN_IN_FULL)) {
        quantity /= 1024;
        power++;
    }
    text_format(out, quantity >= 100 ? "%.0f%s" : "%.3g%s", quantity,
                unit == LEAKLOOP_BYTES ? units[power] : "");
}

static void add_growth(text *out, const double growth[FIELDS], leakloop_unit unit) {
    message_add_quantity(out, growth[FIELD_SIZE], unit);
    if (unit == LEAKLOOP_BYTES && growth[FIELD_COUNT] >= 0.0005) {
        text_add(out, " in ");
        message_add_quantity(out, growth[FIELD_COUNT], LEAKLOOP_OBJECTS);
        text_add(out,
                 growth[FIELD_COUNT] > 0.995 && growth[FIELD_COUNT] < 1.005 ? " block" : " blocks");
    }
    text_add(out, " per iteration");
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *from_working_folder(const char *path) {
    char folder[PATH_MAX];
    size_t length = getcwd(folder, sizeof folder) ? strlen(folder) : 0;
    return length > 1 && !strncmp(path, folder, length) && path[length] == '/' ? path + length + 1
                                                                               : path;
}

static void add_frame(text *out, const frame *frame) {
    add_shortened(out, frame->function ? frame->function : "?", LONGEST_SYMBOL);
    text_add(out, "  ");
    if (frame->file) {
        text_add_printable(out, from_working_folder(frame->file));
        text_format(out, ":%d", frame->line);
    } else {
        text_add_printable(out, frame->module ? base_name(frame->module) : "");
        text_format(out, "+0x%" PRIxPTR, frame->offset);
    }
}

static void add_stack(text *out, trace trace) {
    size_t first = 0;
    while (first < trace.depth && !frame_is_users(&trace.frames[first])) {
        first++;
    }
    bool has_users = first < trace.depth;
    size_t shown = 0;
    for (size_t i = 0; i < trace.depth && shown < FRAMES_SHOWN; i++) {
        if (!has_users || frame_is_users(&trace.frames[i])) {
            text_add(out, shown++ ? "        from " : "          at ");
            add_frame(out, &trace.frames[i]);
            text_add(out, "\n");
        }
    }
    const frame *called = has_users && first > 0 ? &trace.frames[first - 1] : NULL;
    if (called && called->function) {
        text_add(out, "             (through ");
        add_shortened(out, called->function, LONGEST_SYMBOL / 2);
        text_format(out, "; %zu frames folded)\n", trace.depth - shown);
    }
}

static void add_manner(text *out, const finding *finding) {
    if (!strcmp(finding->reason, "cap")) {
        text_add(out, ", and reached the growth cap at ");
        message_add_quantity(out, (double)finding->account->climbs[FIELD_SIZE].top,
                             finding->account->meter->unit);
    } else if (!strcmp(finding->reason, "stair")) {
        text_add(out, " on average, in ever larger steps");
    }
}

static void add_finding(text *out, const finding *finding) {
    const meter *meter = finding->account->meter;
    text_add(out, "    ");
    text_add_printable(out, meter->name);
    text_add(out, " grows by ");
    add_growth(out, finding->growth, meter->unit);
    add_manner(out, finding);
    text_add(out, "\n");
    for (size_t i = 0; i < finding->site_count && i < SITES_SHOWN; i++) {
        if (finding->site_count > 1) {
            text_format(out, "      %zu. ", i + 1);
            add_growth(out, finding->sites[i].growth, meter->unit);
            text_add(out, "\n");
        }
        add_stack(out, finding->sites[i].trace);
    }
    if (finding->site_count > SITES_SHOWN) {
        text_format(out, "      and %zu more in the result file\n",
                    finding->site_count - SITES_SHOWN);
    }
    if (finding->site_count > 0 && !symbols_available()) {
        text_add(out, "      Install libdw (Debian: libdw1) to see functions and lines.\n");
    }
    for (size_t i = 0; i < finding->target_count && i < TARGETS_SHOWN; i++) {
        text_format(out, "      %6" PRId64 " left behind:  ", finding->targets[i].count);
        text_add_printable(out, finding->targets[i].name);
        text_add(out, "\n");
    }
}

static void add_suppressed(text *out, const account *account, const books *books) {
    for (const suppression *each = books->suppressions; each; each = each->next) {
        suppressed_growth growth = suppressed_by(each, account, books);
        if (growth.total.count > 0) {
            text_format(out, "    suppressed on %s: ", account->meter->name);
            message_add_quantity(out, growth.per_iteration, account->meter->unit);
            text_add(out, " per iteration, by leak:");
            text_add_printable(out, each->pattern);
            text_add(out, "\n");
        }
    }
}

void message_add_details(text *out, const outcome *outcome) {
    if (outcome->cause.length > 0) {
        text_format(out, "    %s\n", text_string(&outcome->cause));
    }
    for (const finding *each = outcome->findings; each; each = each->next) {
        add_finding(out, each);
    }
    for (size_t i = 0; i < outcome->books.account_count; i++) {
        add_suppressed(out, &outcome->books.accounts[i], &outcome->books);
    }
}

void message_add_whole(text *out, const outcome *outcome) {
    message_add_title(out, outcome);
    text_format(out, ": %s after %" PRIu64 " iterations\n", verdict_name(outcome->verdict),
                judged_iterations(&outcome->books));
    message_add_details(out, outcome);
    out->length -= out->length > 0; /* the last newline */
    text_add(out, "");
    text_limit(out, LONGEST_MESSAGE);
}
