#include "cli/formats/report_command.h"

#include "cli/formats/publish.h"
#include "cli/report/baseline.h"
#include "cli/report/failures.h"
#include "cli/report/peaks.h"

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
        "  leakloop report shards/* --baseline main-results --junit leaks.xml --github\n",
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
