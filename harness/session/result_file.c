#include "session/result_file.h"

#include "base/files.h"
#include "model/run_id.h"
#include "result/writer.h"
#include "session/configure.h"
#include "session/describe.h"
#include "session/look.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

bool result_file_place(const char *folder, const outcome *outcome, const char *suffix, text *path) {
    enum { LONGEST_STEM = 80 };
    if (!folder_create(folder, path)) {
        return false;
    }
    text_add(path, "/");
    for (size_t i = 0; outcome->name[i] && i < LONGEST_STEM; i++) {
        bool is_safe =
            is_file_name_character(outcome->name[i]) && (i > 0 || outcome->name[i] != '-');
        text_add_bytes(path, is_safe ? &outcome->name[i] : "_", 1);
    }
    text_format(path, ".%s.%012" PRIx64 "%s", outcome->run_id, unique_number() >> 16, suffix);
    errno = ENOMEM;
    return !path->cut_short;
}

bool result_file_write(const char *path, const loop_result *result, const arena *arena) {
    errno = ENOMEM;
    return !arena->has_failed && result_write(path, &loop_type, result);
}

static bool has_reserve_near_full(const session *session) {
    bool has_one = false;
    for (size_t i = 0; i < session->meter_count; i++) {
        has_one |= session->meters[i].history.fills_soon;
    }
    return has_one;
}

bool unfinished_store(const outcome *outcome, const char *path) {
    struct outcome unfinished = *outcome;
    unfinished.arena = (arena){0};
    unfinished.explanation = (text){0};
    /* A worker is often stopped by a signal, and its parent says whether that was a failure. */
    bool is_worker = outcome->timeline && outcome->timeline->worker_of;
    bool has_samples = outcome->timeline && outcome->session.iterations > 0;
    if (outcome->findings || has_samples) {
        decide_so_far(&unfinished);
    }
    timeline timeline = outcome->timeline ? *outcome->timeline : (struct timeline){0};
    if (!outcome->findings && !(is_worker && has_samples)) {
        timeline.reason_so_far = has_samples ? unfinished.reason : REASON_TOO_SHORT;
        outcome_decide(&unfinished, REASON_UNFINISHED);
    }
    unfinished.timeline = outcome->timeline ? &timeline : NULL;
    decide_beyond_meters(&unfinished);
    if (!outcome->findings && outcome_verdict(&unfinished) != LEAKLOOP_CLEAN) {
        /* Naming lines loads debug information, which a loop that may yet be clean should not pay
         * for. But many a program aborts when its arena is full. */
        outcome_list_suspects(&unfinished, has_reserve_near_full(&outcome->session),
                              &unfinished.arena);
        outcome_find_causes(&unfinished);
    }
    loop_result result = describe(&unfinished, &unfinished.arena);
    bool stored = result_file_write(path, &result, &unfinished.arena);
    int fault = errno;
    text_release(&unfinished.explanation);
    arena_release(&unfinished.arena);
    errno = fault;
    return stored;
}

bool unfinished_is_due(const outcome *outcome, double stored_at) {
    uint64_t iterations = outcome->session.iterations;
    bool has_doubled = iterations >= START_UP && (iterations & (iterations - 1)) == 0;
    return outcome->seconds >= stored_at + 1 ||
           (has_doubled && (outcome->timeline || next_suspect(&outcome->session, NULL)));
}

void stepless_store(const char *name, text *path) {
    const char *folder = variable_value(RESULTS_VARIABLE);
    outcome bare = {.timeline = &(timeline){.step = ""}};
    configure(&bare, name, NULL, &(leakloop_options){0});
    if (folder && (path->length > 0 || result_file_place(folder, &bare, RESULT_SUFFIX, path))) {
        bare.started = ((int64_t)time(NULL) + 1) * 1000000; /* after any watch that it has had */
        unfinished_store(&bare, text_string(path));
    }
    text_release(&bare.explanation);
    arena_release(&bare.session.arena);
}

void unchecked_store(const char *name, const leakloop_options *options, const char *why) {
    caller_state state = measurement_enter();
    const char *folder = variable_value(RESULTS_VARIABLE);
    outcome test = {0};
    text path = {0};
    configure(&test, name, options, &(leakloop_options){0});
    if (folder && !test.exemptions.is_left_out &&
        result_file_place(folder, &test, UNCHECKED_SUFFIX, &path)) {
        loop_result result = describe_identity(&test, &test.session.arena);
        result.explanation = why;
        result_write(text_string(&path), &unchecked_type, &result);
    }
    text_release(&path);
    text_release(&test.explanation);
    arena_release(&test.session.arena);
    measurement_leave(state);
}
