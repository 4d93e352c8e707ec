#include "drivers/python/binding.h"

#include "base/own_work.h"
#include "drivers/loop.h"
#include "drivers/python/api.h"
#include "drivers/python/variables.h"
#include "hooks/heap/origins.h"
#include "hooks/waits.h"
#include "meters/cuda/libraries.h"
#include "meters/cuda/watch.h"
#include "meters/gauges.h"
#include "meters/heap.h"
#include "meters/skipped.h"
#include "meters/touched.h"
#include "session/process.h"
#include "session/result_file.h"
#include "stacks/cells.h"
#include "stacks/vendored.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int leakloop_python_version(void) { return python_api() ? BINDING_VERSION : 0; }

bool leakloop_python_read_frames(const python_layout *layout, const char *package,
                                 const char *libraries, int line, int caller_line,
                                 const void *value) {
    waits_note_joining();
    origins_pass_over(py.new_list);
    python_call calls[2];
    bool works = python_frames_start(layout, package, libraries) && python_calls(calls, 2) == 2 &&
                 python_call_line(calls[0]) == line && python_call_line(calls[1]) == caller_line &&
                 variables_are_readable("marker", value);
    if (!works) {
        python_frames_stop();
    }
    return works;
}

void leakloop_python_add_source(const char *file, const char *title, const char *text) {
    cell_add(file, title, text);
}

bool leakloop_python_is_library(const char *path) {
    return python_is_library(path) || is_vendored(path);
}

bool leakloop_python_sees(const leakloop_run *run, const void *address) {
    const session *session = &run->measurement.outcome.session;
    for (size_t i = 0; i < session->meter_count; i++) {
        if (session->meters[i].meter == &heap_meter && session->meters[i].started) {
            enum { DEBUG_ALLOCATOR_MARK = 16 };
            loop_block block;
            return heap_find_block(address, &block) ||
                   (heap_find_block((const char *)address - DEBUG_ALLOCATOR_MARK, &block) &&
                    block.size > DEBUG_ALLOCATOR_MARK);
        }
    }
    return true;
}

bool leakloop_python_follows(const leakloop_run *run, const void *address) {
    return state_of(&run->measurement.outcome.session, &touched_meter) &&
           touched_follows((uintptr_t)address);
}

int64_t leakloop_python_heap_level(void) { return heap_level_now(); }

void leakloop_python_note_garbage(leakloop_run *run, int64_t bytes, const char *where) {
    remarks_note_garbage(&run->measurement.outcome, bytes, where);
}

void leakloop_python_note_unchecked(const char *name, const char *why) {
    unchecked_store(name, NULL, why);
}

bool leakloop_python_leaves_out(const char *name) { return name_is_left_out(name); }

uint64_t leakloop_python_peak_limit(const leakloop_run *run) {
    return run->measurement.outcome.session.plan.peak_limit;
}

void leakloop_python_fail(leakloop_run *run, const char *cause) {
    text_add_printable(outcome_fail(&run->measurement.outcome, REASON_BLIND), cause);
}

void leakloop_python_explain(leakloop_run *run, const char *cause) {
    outcome *outcome = &run->measurement.outcome;
    bool is_of_ranks =
        outcome->reason == REASON_RANK_GONE || outcome->reason == REASON_RANK_STOPPED;
    if (is_of_ranks || !outcome->reason) {
        text_release(outcome_fail(outcome, is_of_ranks ? REASON_RANK_GONE : REASON_LEFT_EARLY));
        text_add_printable(&outcome->explanation, cause);
    }
}

const char *leakloop_python_remarks(void) { return process_last_remarks(); }

const char *leakloop_python_causes(void) { return process_last_causes(); }

void leakloop_python_audit_code(const char *paths) { python_set_audited(paths); }

void leakloop_python_note_scenario(leakloop_run *run, const char *test, int changes) {
    outcome *outcome = &run->measurement.outcome;
    outcome->test = arena_copy(&outcome->session.arena, test, strlen(test));
    outcome->changes = changes;
}

void leakloop_python_excuse(leakloop_run *run) { run->measurement.outcome.expects_leak = true; }

void leakloop_python_show_failure(leakloop_run *run) { run->measurement.is_failure_shown = true; }

static int chosen_status;
static pid_t chosen_by;

/* glibc lets a handler call exit() again, and then runs the remaining handlers. */
static void replace_status(int status, void *unused) {
    (void)unused;
    if ((status == 0 || status == 1) && status != chosen_status && chosen_by == getpid()) {
        exit(chosen_status);
    }
}

void leakloop_python_set_exit_status(int status) {
    chosen_status = status;
    chosen_by = getpid();
    on_exit(replace_status, NULL);
}

bool leakloop_python_read_cell(void *cell, int64_t *value) {
    *value = *(const int64_t *)cell;
    return *value != INT64_MIN;
}

bool leakloop_python_read_next_cell(void *cell, int64_t *value) {
    return leakloop_python_read_cell((int64_t *)cell + 1, value);
}

bool leakloop_python_read_third_cell(void *cell, int64_t *value) {
    return leakloop_python_read_cell((int64_t *)cell + 2, value);
}

void leakloop_python_offer_cupti(const char *folder) { cuda_offer_folder(folder); }

void leakloop_python_give_way(void) {
    own_work_begin();
    cuda_watch_give_way();
    own_work_end();
}

bool leakloop_python_skips_gauge(const char *gauge) {
    return gauge_named(gauge) && meter_is_skipped(gauge_named(gauge));
}

bool leakloop_python_uses_device(int device) {
    own_work_begin();
    bool uses = cuda_device_is_in_use(device);
    own_work_end();
    return uses;
}

/* `leakloop run` asks every Python for plain malloc, and a free-threaded one would refuse to start.
 */
__attribute__((constructor)) static void spare_free_threaded_python(void) {
    extern __attribute__((weak)) void _Py_MergeZeroLocalRefcount(void *object);
    const char *allocator = _Py_MergeZeroLocalRefcount ? getenv("PYTHONMALLOC") : NULL;
    if (allocator && !strncmp(allocator, "malloc", strlen("malloc"))) {
        unsetenv("PYTHONMALLOC");
    }
}
