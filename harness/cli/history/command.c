#include "cli/history/command.h"

#include "cli/formats/publish.h"
#include "cli/history/history.h"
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

/* What the command line of any action can say. */
typedef struct request {
    arena *arena;
    text *error;
    const usage *usage;
    words operands;
    const char *commit, *lane, *date, *days, *loop;
    report report;
    outputs outputs;
} request;

static leakloop_verdict refuse(const request *request, const char *why) {
    const usage *usage = request->usage;
    text_format(request->error, "%s. Usage: leakloop %s %s", why, usage->command, usage->operands);
    return LEAKLOOP_ERROR;
}

static leakloop_verdict record_folders(words operands, run_label label, arena *arena, text *error) {
    result_set set = {.arena = arena, .keeps_files = true};
    label.folders = (words){operands.items + 1, operands.count - 1};
    result_set_read_folders(&set, label.folders.items, label.folders.count);
    bool says_why = set.fault_count > 0;
    for (size_t i = 0; i < set.command_count; i++) {
        says_why |= set.commands[i].verdict == LEAKLOOP_ERROR;
    }
    if (set.loop_count == 0 && !says_why) {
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
            done.as == RECORDED_AS_SHARD   ? ", beside the other shards of that run"
            : done.as == RECORDED_AS_RETRY ? ", as a retry"
                                           : "",
            set.fault_count > 0 ? ", as a run with errors" : "");
    if (done.is_in_future) {
        fputs("leakloop: its date is in the future, so it counts as older than the next run that "
              "is recorded\n",
              stderr);
    }
    if (done.later_run) {
        fprintf(
            stderr,
            "leakloop: this run will not be judged, because its lane has one with a later date: "
            "%s\n",
            done.later_run);
    }
    return set.fault_count > 0 || set.loop_count == 0 ? LEAKLOOP_ERROR : LEAKLOOP_CLEAN;
}

static leakloop_verdict record(request *request) {
    const char *commit = request->commit, *date = request->date;
    arena *arena = request->arena;
    if (request->operands.count < 2 || !commit) {
        return refuse(request, commit ? "give a history file and a folder" : "give --commit");
    }
    run_label label = {store_printable(arena, request->lane ? request->lane : ""),
                       store_printable(arena, commit), .has_date = date != NULL};
    if (date && !date_parse(date, &label.date)) {
        text_format(request->error,
                    "--date is '%s'. Give one like 2025-03-01 or 2025-03-01T02:30:00Z",
                    store_printable(arena, date));
        return LEAKLOOP_ERROR;
    }
    return record_folders(request->operands, label, arena, request->error);
}

static leakloop_verdict report_nightly(request *request) {
    report *report = &request->report;
    arena *arena = request->arena;
    if (request->operands.count != 1) {
        return refuse(request, "give one history file");
    }
    if (!publish_check(&request->outputs, request->operands.items[0], request->error)) {
        return LEAKLOOP_ERROR;
    }
    database database = database_open(request->operands.items[0], HISTORY_READ, arena);
    history_report(&database, report);
    text fault = {0};
    if (!database_close(&database, &fault)) {
        /* Last night's report must not stay in place as if it were tonight's. */
        *report = (struct report){.arena = arena};
        report_add_other(report, CATEGORY_ERROR, LEAKLOOP_ERROR, "the nightly report",
                         store_text(arena, &fault));
    }
    return publish(report, &request->outputs);
}

static leakloop_verdict prune(request *request) {
    enum { MOST_DAYS = 1000000 };
    arena *arena = request->arena;
    if (request->operands.count != 1) {
        return refuse(request, "give one history file");
    }
    if (!request->days == !request->loop) {
        return refuse(request, "give --keep-days or else --loop");
    }
    const char *lane = request->lane ? store_printable(arena, request->lane) : NULL;
    char *rest = NULL;
    long kept = request->days ? strtol(request->days, &rest, 10) : 0;
    if (rest && (*rest || kept < (lane ? 0 : 1) || kept > MOST_DAYS)) {
        text_format(request->error,
                    "--keep-days is '%s'. Give a whole number from 1, or 0 with --lane",
                    store_printable(arena, request->days));
        return LEAKLOOP_ERROR;
    }
    database database = database_open(request->operands.items[0], HISTORY_CHANGE, arena);
    const char *dropped;
    if (request->loop) {
        const char *loop = store_printable(arena, request->loop);
        history_forget(&database, loop, lane);
        dropped = store_format(arena, "the earlier runs of '%s'", loop);
    } else {
        size_t runs = (size_t)history_prune(&database, kept, lane);
        dropped = store_format(arena, "%zu run%s", runs, plural(runs));
    }
    if (!database_close(&database, request->error)) {
        return LEAKLOOP_ERROR;
    }
    fprintf(stderr, "leakloop: dropped %s\n", dropped);
    return LEAKLOOP_CLEAN;
}

static leakloop_verdict show_overview(const char *action, text *error) {
    bool wants_help = !strcmp(action, "--help") || !strcmp(action, "-h");
    fputs(overview, wants_help ? stdout : stderr);
    if (!wants_help && *action) {
        text_add_quoted(error, action);
        text_add(error, " is not an action of `leakloop history`");
    }
    return wants_help ? LEAKLOOP_CLEAN : LEAKLOOP_ERROR;
}

leakloop_verdict history_command(int argc, char **argv, arena *arena, text *error) {
    request given = {.arena = arena, .error = error, .report.arena = arena};
    const flag record_flags[] = {
        {"commit", "ID", "the commit that was tested", .value = &given.commit},
        {"lane", "NAME", "the build or machine; each lane has its own timeline",
         .value = &given.lane},
        {"date", "DATE", "in ISO 8601; by default, when the first loop began",
         .value = &given.date},
        {0},
    };
    const flag prune_flags[] = {
        {"keep-days", "N", "keep the N days up to each lane's newest run", .value = &given.days},
        {"lane", "NAME", "prune only this lane; with 0 days, remove it", .value = &given.lane},
        {"loop", "NAME", "instead of --keep-days: forget a loop that is retired",
         .value = &given.loop},
        {0},
    };
    flag report_flags[PUBLISH_FLAGS + 1] = {0};
    publish_flags(report_flags, &given.outputs, &given.report);
    const struct {
        leakloop_verdict (*carry_out)(request *request);
        usage usage;
    } actions[] = {
        {record,
         {"history record", "FILE DIR... --commit ID [OPTION]...",
          "Adds the result folders to the history as one run. Recording it again changes nothing.",
          "Exit status: 0 whatever the loops' verdicts, 2 if something cannot be read or "
          "written.\n\n"
          "Example:\n" RECORD_EXAMPLE,
          .flags = record_flags}},
        {report_nightly,
         {"history report", "FILE [OPTION]...",
          "Judges each lane's latest run, and shows what is new, still open, fixed or "
          "flip-flopping.",
          "Exit status: 0 clean, 1 leak, 2 error, 3 inconclusive.\n\nExample:\n" REPORT_EXAMPLE,
          .flags = report_flags}},
        {prune,
         {"history prune", "FILE --keep-days N [OPTION]...",
          "Drops old runs. A leak that is still open keeps its last good and first bad commit.",
          "Example:\n" PRUNE_EXAMPLE, .flags = prune_flags}},
    };
    const char *name = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        given.usage = &actions[i].usage;
        if (!strcmp(given.usage->command + strlen("history "), name)) {
            return flags_parse(given.usage, argc - 1, argv + 1, arena, &given.operands, error)
                       ? actions[i].carry_out(&given)
                       : flags_verdict(error);
        }
    }
    return show_overview(name, error);
}
