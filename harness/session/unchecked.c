#include "session/unchecked.h"

#include "session/configure.h"
#include "session/measurement.h"
#include "session/result_file.h"
#include "model/run_id.h"

void unchecked_store(const char *name, const leakloop_options *options, const char *why) {
    caller_state state = measurement_enter();
    const char *folder = variable_value(RESULTS_VARIABLE);
    outcome test = {0};
    text path = {0};
    configure(&test, name, options, &(leakloop_options){0});
    if (folder && !test.exemptions.is_left_out &&
        result_file_place(folder, &test, UNCHECKED_SUFFIX, &path)) {
        result_file_write_unchecked(text_string(&path), &test, why);
    }
    text_release(&path);
    text_release(&test.explanation);
    arena_release(&test.session.arena);
    measurement_leave(state);
}
