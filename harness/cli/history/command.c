#include "cli/history/command.h"

#include "cli/formats/publish.h"
#include "cli/history/history.h"
#include "cli/results/source_paths.h"
#include "cli/support/dates.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"

#include <stdio.h>
#include <stdlib.h>

#define RECORD_EXAMPLE                                                                             \
    "  leakloop history record leaks.db results --commit \"$(git rev-parse HEAD)\" --lane asan\n"
#define REPORT_EXAMPLE                                                                             \
    "  leakloop history report leaks.db --html nightly.html --markdown nightly.md\n"
#define PRUNE_EXAMPLE "  leakloop history prune leaks.db --keep-days 365\n"

static const char overview[] =
    "Usage: leakloop history record FILE DIR... --commit ID [OPTION]...\n"
    "       leakloop history report FILE [OPTION]...\n"
    "       leakloop history prune FILE --keep-days N [OPTION]...\n\n"
    "Keeps nightly runs in the SQLite file FILE, and reports what changed.\n"
    "Each action has its own --help.\n\n"
    "Examples:\n" RECORD_EXAMPLE REPORT_EXAMPLE PRUNE_EXAMPLE;

static leakloop_verdict refuse(text *error, const usage *usage, const char *why) {
    text_format(error, "%s. Usage: leakloop %s %s", why, usage->command, usage->operands);
    return LEAKLOOP_ERROR;
}

static leakloop_verdict record_folders(words operands, run_label label, arena *arena, text *error) {
    result_set set = {.arena = arena, .keeps_files = true};
    for (size_t i = 1; i < operands.count; i++) {
        result_set_add_folder(&set, operands.items[i]);
    }
    result_set_finish(&set);
    source_paths_shorten(&set);
    if (set.loop_count == 0 && set.fault_count == 0) {
        result_set_add_fault(&set, (result_fault){.path = operands.items[1],
                                                  .cause = "no loop ran, so nothing was checked"});
    }
    database database = database_open(operands.items[0], HISTORY_CREATE, arena);
    recording done = history_record(&database, &set, label);
    for (size_t i = 0; i < set.fault_count; i++) {
        fprintf(stderr, "leakloop: '%s': %s\n", set.faults[i].path, set.faults[i].cause);
    }
    if (!database_close(&database, error)) {
        return LEAKLOOP_ERROR;
    }
    fprintf(stderr, "leakloop: %s %zu loop%s at %s%s%s\n",
            done.as == RECORDED_BEFORE ? "already recorded" : "recorded", set.loop_count,
            plural(set.loop_count), label.commit,
            done.as == RECORDED_AS_SHARD ? ", beside the other shards of that run" : "",
            set.fault_count > 0 ? ", as a run with errors" : "");
    if (done.later_run) {
        fprintf(
            stderr,
            "leakloop: this run will not be judged, because its lane has one with a later date: "
            "%s\n",
            done.later_run);
    }
    return set.fault_count > 0 ? LEAKLOOP_ERROR : LEAKLOOP_CLEAN;
}

static leakloop_verdict record(int argc, char **argv, arena *arena, text *error) {
    const char *commit = NULL, *lane = NULL, *date = NULL;
    const flag flags[] = {
        {"commit", "ID", "the commit that was tested", .value = &commit},
        {"lane", "NAME", "the build or machine; each lane has its own timeline", .value = &lane},
        {"date", "DATE", "in ISO 8601; by default, when the first loop began", .value = &date},
    };
    const usage usage = {
        "history record",
        "FILE DIR... --commit ID [OPTION]...",
        "Adds the result folders to the history as one run. Recording it again changes nothing.",
        "Exit status: 0 whatever the loops' verdicts, 2 if something cannot be read or written.\n\n"
        "Example:\n" RECORD_EXAMPLE,
        flags,
        sizeof flags / sizeof *flags,
    };
    words operands = {0};
    parsed parsed = flags_parse(&usage, argc, argv, arena, &operands, error);
    if (parsed != PARSED_REQUEST) {
        return parsed == PARSED_HELP ? LEAKLOOP_CLEAN : LEAKLOOP_ERROR;
    }
    if (operands.count < 2 || !commit) {
        return refuse(error, &usage, commit ? "give a history file and a folder" : "give --commit");
    }
    run_label label = {store_printable(arena, lane ? lane : ""), store_printable(arena, commit),
                       .has_date = date != NULL};
    if (date && !date_parse(date, &label.date)) {
        text_format(error, "--date is '%s'. Give one like 2025-03-01 or 2025-03-01T02:30:00Z",
                    store_printable(arena, date));
        return LEAKLOOP_ERROR;
    }
    return record_folders(operands, label, arena, error);
}

static leakloop_verdict report_nightly(int argc, char **argv, arena *arena, text *error) {
    report report = {.arena = arena};
    outputs outputs = {0};
    flag flags[PUBLISH_FLAGS];
    publish_flags(flags, &outputs, &report);
    const usage usage = {
        "history report",
        "FILE [OPTION]...",
        "Judges each lane's latest run, and shows what is new, still open, fixed or flip-flopping.",
        "Exit status: 0 clean, 1 leak, 2 error, 3 inconclusive.\n\nExample:\n" REPORT_EXAMPLE,
        flags,
        PUBLISH_FLAGS,
    };
    words operands = {0};
    parsed parsed = flags_parse(&usage, argc, argv, arena, &operands, error);
    if (parsed != PARSED_REQUEST) {
        return parsed == PARSED_HELP ? LEAKLOOP_CLEAN : LEAKLOOP_ERROR;
    }
    if (operands.count != 1) {
        return refuse(error, &usage, "give one history file");
    }
    if (!publish_check(&outputs, operands.items[0], error)) {
        return LEAKLOOP_ERROR;
    }
    database database = database_open(operands.items[0], HISTORY_READ, arena);
    history_report(&database, &report);
    text fault = {0};
    if (!database_close(&database, &fault)) {
        /* Last night's report must not stay in place as if it were tonight's. */
        report = (struct report){.arena = arena};
        report_add_other(&report, STANDING_ERROR, LEAKLOOP_ERROR, "the nightly report",
                         store_text(arena, &fault));
    }
    return publish(&report, &outputs);
}

static leakloop_verdict forget(const char *path, const char *loop, const char *lane, arena *arena,
                               text *error) {
    database database = database_open(path, HISTORY_CHANGE, arena);
    history_forget(&database, loop, lane);
    if (!database_close(&database, error)) {
        return LEAKLOOP_ERROR;
    }
    fprintf(stderr, "leakloop: dropped the earlier runs of '%s'\n", loop);
    return LEAKLOOP_CLEAN;
}

static leakloop_verdict prune(int argc, char **argv, arena *arena, text *error) {
    enum { MOST_DAYS = 1000000 };
    const char *days = NULL, *lane = NULL, *loop = NULL;
    const flag flags[] = {
        {"keep-days", "N", "keep the N days up to the newest run", .value = &days},
        {"lane", "NAME", "prune only this lane; with 0 days, remove it", .value = &lane},
        {"loop", "NAME", "instead of --keep-days: forget a loop that is retired", .value = &loop},
    };
    const usage usage = {
        "history prune",
        "FILE --keep-days N [OPTION]...",
        "Drops old runs. A leak that is still open keeps its last good and first bad commit.",
        "Example:\n" PRUNE_EXAMPLE,
        flags,
        sizeof flags / sizeof *flags,
    };
    words operands = {0};
    parsed parsed = flags_parse(&usage, argc, argv, arena, &operands, error);
    if (parsed != PARSED_REQUEST) {
        return parsed == PARSED_HELP ? LEAKLOOP_CLEAN : LEAKLOOP_ERROR;
    }
    if (operands.count != 1) {
        return refuse(error, &usage, "give one history file");
    }
    if (!days == !loop) {
        return refuse(error, &usage, "give --keep-days or else --loop");
    }
    lane = lane ? store_printable(arena, lane) : NULL;
    if (loop) {
        return forget(operands.items[0], store_printable(arena, loop), lane, arena, error);
    }
    char *rest;
    long kept = strtol(days, &rest, 10);
    if (*rest || kept < (lane ? 0 : 1) || kept > MOST_DAYS) {
        text_format(error, "--keep-days is '%s'. Give a whole number from 1, or 0 with --lane",
                    store_printable(arena, days));
        return LEAKLOOP_ERROR;
    }
    database database = database_open(operands.items[0], HISTORY_CHANGE, arena);
    int64_t dropped = history_prune(&database, kept, lane);
    if (!database_close(&database, error)) {
        return LEAKLOOP_ERROR;
    }
    fprintf(stderr, "leakloop: dropped %lld run%s\n", (long long)dropped, plural((size_t)dropped));
    return LEAKLOOP_CLEAN;
}

leakloop_verdict history_command(int argc, char **argv, arena *arena, text *error) {
    const char *action = argc > 1 ? argv[1] : "";
    if (!strcmp(action, "record")) {
        return record(argc - 1, argv + 1, arena, error);
    }
    if (!strcmp(action, "report")) {
        return report_nightly(argc - 1, argv + 1, arena, error);
    }
    if (!strcmp(action, "prune")) {
        return prune(argc - 1, argv + 1, arena, error);
    }
    bool wants_help = !strcmp(action, "--help") || !strcmp(action, "-h");
    fputs(overview, wants_help ? stdout : stderr);
    if (!wants_help && *action) {
        text_add_quoted(error, action);
        text_add(error, " is not an action of `leakloop history`");
    }
    return wants_help ? LEAKLOOP_CLEAN : LEAKLOOP_ERROR;
}
