#include "session/configure.h"

#include "base/loaded.h"
#include "meters/faults.h"
#include "meters/skipped.h"
#include "model/run_id.h"
#include "stacks/queries.h"

#include <string.h>

static run_id process_run_id;

/* At the start, so that forked tests share it. */
__attribute__((constructor)) static void choose_run_id(void) { process_run_id = run_id_create(); }

static bool find_settle_function(leakloop_options *options, text *error) {
    const char *name = variable_value(SETTLE_VARIABLE);
    if (!name) {
        return true;
    }
    options->settle = program_definition(name);
    options->settle_context = NULL;
    if (!options->settle) {
        text_add(error, SETTLE_VARIABLE " is ");
        text_add_quoted(error, name);
        text_add(error, ", but the program exports no such function (link it with -rdynamic)");
    }
    return options->settle != NULL;
}

static bool read_suppressions(const char *path, session *session, text *error) {
    if (!path) {
        return true;
    }
    if (!suppressions_read(path, &session->arena, &session->suppressions, error)) {
        return false;
    }
    if (session->suppressions && !symbols_available()) {
        text_format(error, "suppressions need the names of frames. %s", queries_fault());
        return false;
    }
    return true;
}

void configure(outcome *outcome, const char *name, const leakloop_options *given,
               leakloop_options *options) {
    session *session = &outcome->session;
    const char *run_id = variable_value(RUN_VARIABLE);
    bool has_run_id = run_id && run_id_is_valid(run_id);
    run_id = has_run_id ? arena_copy(&session->arena, run_id, strlen(run_id)) : NULL;
    outcome->run_id = run_id ? run_id : process_run_id.text;
    outcome->name = name && *name ? arena_copy(&session->arena, name, strlen(name)) : NULL;

    text *error = &outcome->explanation;
    bool usable = options_resolve(given, &session->arena, options, &outcome->labels, error) &&
                  find_settle_function(options, error) && skipped_meters_exist(error) &&
                  read_suppressions(options->suppressions, session, error);
    if (usable && !outcome->name) {
        text_add(error, name && *name ? NO_MEMORY_FOR_RECORDS : "a loop needs a name");
    } else if (usable && !has_run_id && variable_value(RUN_VARIABLE)) {
        text_add(error, RUN_VARIABLE " must be 1 to 64 letters, digits, dashes or underscores");
    } else if (usable && exemptions_read(outcome->name, outcome->labels, &session->arena,
                                         &outcome->exemptions, error)) {
        session->plan = outcome->timeline ? plan_for_watch(options) : plan_for(options);
        outcome->expects_leak = options->expect_leak;
        return;
    }
    outcome->name = outcome->name ? outcome->name : "unnamed";
    outcome->reason = REASON_BAD_OPTION;
    session->plan.stretch = 1;
}
