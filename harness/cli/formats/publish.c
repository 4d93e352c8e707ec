#include "cli/formats/publish.h"

#include "cli/formats/formats.h"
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
