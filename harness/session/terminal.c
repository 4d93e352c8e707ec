#include "session/terminal.h"

#include "base/ci_log.h"
#include "model/style.h"
#include "result/memory_words.h"
#include "result/words.h"
#include "session/describe.h"
#include "session/shortage.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static const double SLOW_SECONDS = 1.0, REDRAW_SECONDS = 0.2;

/* A log gets a line whenever the time has doubled, and then one a minute. */
static const double FIRST_LOG_SECONDS = 5, LONGEST_SILENCE = 60;

enum { SPARKS = 16, LEVELS = 8, PROGRESS_WIDTH = 72 };

static void erase_progress(text *out, progress *progress) {
    if (progress->width > 0) {
        text_format(out, "\r%*s\r", (int)progress->width, "");
    }
    progress->width = 0;
}

static void add_title(text *out, const outcome *outcome) {
    enum { LONGEST_TITLE = 600 };
    arena scratch = {0};
    loop_result identity = describe_identity(outcome, &scratch);
    size_t start = out->length;
    words_add_title(out, &identity, "");
    text_limit(out, start + LONGEST_TITLE);
    arena_release(&scratch);
}

static struct stat first_stderr;

__attribute__((constructor)) static void note_stderr(void) { fstat(STDERR_FILENO, &first_stderr); }

/* A test that captures its standard error must not find our lines in it. */
static bool is_log_line_due(const progress *progress, double seconds) {
    double silence = seconds - progress->logged_at;
    bool is_due = silence >= LONGEST_SILENCE ||
                  (silence >= progress->logged_at && silence >= FIRST_LOG_SECONDS);
    struct stat now;
    return is_due && fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino;
}

void terminal_progress(progress *progress, const outcome *outcome) {
    if (outcome->seconds < SLOW_SECONDS || outcome->seconds < progress->shown_at + REDRAW_SECONDS) {
        return;
    }
    progress->shown_at = outcome->seconds;
    bool is_terminal = style_is_terminal();
    if (!is_terminal && !is_log_line_due(progress, outcome->seconds)) {
        return;
    }
    const session *session = &outcome->session;
    text line = {0}, out = {0};
    text_format(&line, "running      %" PRIu64 " of %s%" PRIu64 ", %.0f s  ", session->iterations,
                session->plan.fixed_length ? "" : "at most ",
                session->plan.warmup + plan_length(&session->plan), outcome->seconds);
    add_title(&line, outcome);
    if (!is_terminal) {
        progress->logged_at = outcome->seconds;
        text_add(&line, "\n");
        ci_log_show(&line);
        return;
    }
    text_limit(&line, PROGRESS_WIDTH);
    erase_progress(&out, progress);
    text_add(&out, text_string(&line));
    progress->width = line.length;
    text_release(&line);
    ci_log_show(&out);
}

/* The buckets of its largest rise. Garbage that is collected on the way would hide a slow leak. */
static void find_rise(const series *series, size_t *first, size_t *last) {
    int64_t largest = 0;
    for (size_t i = 0, lowest = 0; i < series->length; i++) {
        int64_t rise = series->buckets[i][FIELD_SIZE] - series->buckets[lowest][FIELD_SIZE];
        lowest = rise < 0 ? i : lowest;
        if (rise > 0 && rise >= largest) {
            largest = rise;
            *first = lowest;
            *last = i;
        }
    }
}

static void add_sparkline(text *out, const series *series, bool leaks) {
    static const char *const unicode[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[LEVELS] = {"_", ".", ",", "-", "~", "=", "*", "#"};
    if (!series || series->length == 0) {
        text_format(out, "%*s", SPARKS, "");
        return;
    }
    double values[SPARKS], low = 0, high = 0;
    size_t first = 0, last = series->length - 1;
    if (leaks) {
        find_rise(series, &first, &last);
    }
    for (size_t i = 0; i < SPARKS; i++) {
        size_t bucket = first + i * (last - first) / (SPARKS - 1);
        values[i] = (double)series->buckets[bucket][FIELD_SIZE];
        low = i == 0 || values[i] < low ? values[i] : low;
        high = i == 0 || values[i] > high ? values[i] : high;
    }
    const char *const *marks = style_has_unicode() ? unicode : ascii;
    for (size_t i = 0; i < SPARKS; i++) {
        double height = high > low ? (values[i] - low) / (high - low) : 0;
        text_add(out, marks[(size_t)(height * (LEVELS - 1) + 0.5)]);
    }
}

/* The meter that the line speaks of: the first that grows, or else the heap. */
static const meter_history *headline(const outcome *outcome) {
    if (outcome_growth(outcome)) {
        return outcome_growth(outcome)->history;
    }
    if (outcome->growing) {
        return &outcome->growing->history;
    }
    return outcome->session.meter_count > 0 ? &outcome->session.meters[0].history : NULL;
}

static void add_growth(text *out, const outcome *outcome, const meter_history *history) {
    text growth = {0};
    if (history && outcome_verdict(outcome) != LEAKLOOP_ERROR) {
        bool is_level = outcome_verdict(outcome) == LEAKLOOP_CLEAN && !outcome->growing;
        double rate = is_level ? 0 : floor_growth(&history->evidence.net, FIELD_SIZE);
        rate = outcome_growth(outcome) ? outcome_growth(outcome)->growth[FIELD_SIZE] : rate;
        bool is_peak = outcome->reason == REASON_PEAK;
        text_add(&growth, rate > 0 && !is_peak ? "+" : "");
        text_add_quantity(&growth, rate > 0 ? rate : 0, history->counts_bytes);
        text_add(&growth, is_peak ? " peak" : "/iter");
    }
    text_format(out, " %15s  ", text_string(&growth));
    text_release(&growth);
}

static void add_headline(text *out, const outcome *outcome) {
    const meter_history *history = headline(outcome);
    style_add_verdict(out, outcome_verdict(outcome));
    text_format(out, " %4" PRIu64 " iterations", judged_iterations(&outcome->session));
    add_growth(out, outcome, history);
    add_sparkline(out, history ? meter_history_shown(history) : NULL, outcome->findings);
    text_add(out, "  ");
    add_title(out, outcome);
    text_add(out, outcome->session.plan.mode == MODE_QUICK ? "  (quick)\n" : "\n");
}

void terminal_report(progress *progress, const outcome *outcome, const loop_result *result,
                     bool with_details) {
    text out = {0};
    erase_progress(&out, progress);
    add_headline(&out, outcome);
    if (with_details) {
        words_add_details(&out, result);
    }
    ci_log_show(&out);
}

/* Both start on a new line, since the program may be drawing a progress bar. */

void terminal_report_leak(const outcome *outcome) {
    struct outcome flagged = *outcome;
    flagged.reason = findings_reason(outcome->findings);
    text out = {0};
    text_add(&out, "\n");
    add_headline(&out, &flagged);
    arena scratch = {0};
    loop_result result = describe(&flagged, &scratch);
    result.watch = NULL; /* Its peak is for the summary. */
    words_add_details(&out, &result);
    arena_release(&scratch);
    text_add(&out,
             outcome->timeline->worker_of
                 ? "    leakloop takes this back if the growth stops or the worker is restarted.\n"
             : flagged.reason == REASON_GRAPH
                 ? "    leakloop takes this back if the whole graph is for one backward pass.\n"
                 : "    leakloop takes this back if the growth stops or is let go.\n");
    ci_log_show(&out);
}

void terminal_report_retraction(const outcome *outcome, const char *why) {
    text out = {0};
    text_add(&out, "\nleakloop takes back its verdict on ");
    add_title(&out, outcome);
    text_format(&out, ": %s\n", why);
    ci_log_show(&out);
}

void terminal_report_start(const outcome *outcome) {
    text out = {0};
    text_add(&out, "leakloop: watching ");
    add_title(&out, outcome);
    text_add(&out, ". Each step is ");
    text_add_printable(&out, outcome->timeline->step);
    text_add(&out, "\n");
    ci_log_show(&out);
}

void terminal_report_passes(const outcome *outcome, const loop_result *found) {
    text out = {0};
    text_add(&out, "\n");
    style_add_verdict(&out, LEAKLOOP_LEAK);
    text_add(&out, " in the passes of ");
    add_title(&out, outcome);
    text_add(&out, "\n");
    words_add_cause(&out, found, found->causes, "    ", true);
    ci_log_show(&out);
}

void terminal_report_shortage(const char *name) {
    arena scratch = {0};
    const memory_use *shortage = describe_shortage(&scratch);
    text out = {0};
    if (shortage) {
        text_add(&out, "\nleakloop: ");
        text_add_printable(&out, name);
        text_add(&out, " may soon be stopped\n");
        words_add_shortage(&out, shortage, "    ");
    }
    ci_log_show(&out);
    arena_release(&scratch);
}
