#include "cli/formats/publish.h"

#include "cli/formats/formats.h"
#include "cli/report/baseline.h"
#include "cli/report/failures.h"
#include "cli/report/peaks.h"
#include "cli/results/readers.h"
#include "cli/support/output_file.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *flag, *help;
    void (*write)(text *out, const report *report);
} formats[FORMATS] = {
    [FORMAT_HTML] = {"html", "write one page that works offline", format_html},
    [FORMAT_JUNIT] = {"junit", "write JUnit XML, a test case for each loop", format_junit},
    [FORMAT_MARKDOWN] = {"markdown", "write a summary for a pull request or a CI step",
                         format_markdown},
};

void publish_flags(flag flags[PUBLISH_FLAGS], outputs *outputs, report *report) {
    for (int i = 0; i < FORMATS; i++) {
        flags[i] = (flag){formats[i].flag, "FILE", formats[i].help, .value = &outputs->paths[i]};
    }
    flags[FORMATS] = (flag){"github", NULL, "print annotations for GitHub Actions",
                            .given = &outputs->annotates};
    flags[FORMATS + 1] = (flag){"allow-inconclusive", NULL, "let inconclusive loops pass",
                                .given = &report->allows_inconclusive};
    flags[FORMATS + 2] = (flag){"sites", NULL, "print each cause's sites with their whole stacks",
                                .given = &report->shows_sites};
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    if (stat(a, &first) != 0 || stat(b, &second) != 0) {
        return !strcmp(a, b);
    }
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static const char *clash(const outputs *outputs, int format, const char *input) {
    const char *path = outputs->paths[format];
    if (input && is_same_file(path, input)) {
        return "is the history itself";
    }
    if (has_suffix(path, RESULT_SUFFIX) || has_suffix(path, OUTCOME_SUFFIX) ||
        has_suffix(path, UNCHECKED_SUFFIX)) {
        return "is named like a result file";
    }
    for (int other = 0; other < format; other++) {
        if (outputs->paths[other] && is_same_file(path, outputs->paths[other])) {
            return "is the file of another report too";
        }
    }
    return NULL;
}

bool publish_check(const outputs *outputs, const char *input, text *error) {
    for (int i = 0; i < FORMATS; i++) {
        const char *fault = outputs->paths[i] ? clash(outputs, i, input) : NULL;
        if (fault) {
            text_format(error, "--%s ", formats[i].flag);
            text_add_quoted(error, outputs->paths[i]);
            text_format(error, " %s. Choose another name", fault);
            return false;
        }
    }
    return true;
}

static bool write_file(const report *report, int format, const char *path) {
    text content = {0};
    formats[format].write(&content, report);
    bool written = output_write(path, &content, report->arena);
    int cause = errno;
    const char *shown = store_printable(report->arena, path);
    if (written) {
        fprintf(stderr, "leakloop: wrote %s\n", shown);
    } else {
        fprintf(stderr, "leakloop: '%s' cannot be written: %s\n", shown, strerror(cause));
    }
    text_release(&content);
    return written;
}

static bool print(const report *report, void (*format)(text *, const struct report *), int fd) {
    text content = {0};
    format(&content, report);
    bool written = text_write(&content, fd);
    text_release(&content);
    return written;
}

leakloop_verdict publish(report *report, const outputs *outputs) {
    report_finish(report);
    print(report, format_terminal, STDERR_FILENO);
    bool written = !outputs->annotates || print(report, format_github, STDOUT_FILENO);
    if (!written) {
        fprintf(stderr, "leakloop: the annotations cannot be written: %m\n");
    }
    for (int i = 0; i < FORMATS; i++) {
        written &= !outputs->paths[i] || write_file(report, i, outputs->paths[i]);
    }
    return written ? report->verdict : LEAKLOOP_ERROR;
}

static void judge(report *report, words folders, words baseline_folders) {
    result_set current = {.arena = report->arena}, baseline = current;
    result_set_read_folders(&current, folders.items, folders.count);
    for (size_t i = 0; i < current.loop_count; i++) {
        report_add_loop(report, &current.loops[i], "");
    }
    if (baseline_folders.count > 0) {
        result_set_read_folders(&baseline, baseline_folders.items, baseline_folders.count);
        baseline_compare(report, &baseline);
        baseline_add_the_rest(report, &current, &baseline);
    }
    failures_add(report, &current, "");
}

leakloop_verdict report_command(int argc, char **argv, arena *arena, text *error) {
    report report = {.arena = arena};
    outputs outputs = {0};
    words folders = {0}, baseline = {0};
    flag flags[PUBLISH_FLAGS + 3] = {0};
    publish_flags(flags, &outputs, &report);
    flags[PUBLISH_FLAGS] =
        (flag){"baseline", "DIR", "fail only on leaks that are new or worse than in DIR",
               .values = &baseline};
    const char *margin = NULL;
    flags[PUBLISH_FLAGS + 1] =
        (flag){"peak-margin", "PERCENT", "fail if a peak is higher than the baseline's by more",
               .value = &margin};
    const usage usage = {
        "report",
        "DIR... [OPTION]...",
        "Merges result folders or single files, writes reports and judges the whole.",
        "Exit status: 0 clean, 1 leak, 2 error, 3 inconclusive.\n\n"
        "Examples:\n"
        "  leakloop report results --html leaks.html\n"
        "  leakloop report results --sites\n"
        "  leakloop report shard1 shard2 --baseline main-results --junit leaks.xml --github\n",
        .flags = flags,
    };
    if (!flags_parse(&usage, argc, argv, arena, &folders, error)) {
        return flags_verdict(error);
    }
    if (folders.count == 0) {
        text_add(error, "there is no folder to report on. Try `leakloop report results`");
        return LEAKLOOP_ERROR;
    }
    if (!publish_check(&outputs, NULL, error) ||
        !peaks_take_margin(&report, margin, baseline.count > 0, error)) {
        return LEAKLOOP_ERROR;
    }
    judge(&report, folders, baseline);
    return publish(&report, &outputs);
}
