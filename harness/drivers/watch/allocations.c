#include "drivers/watch/allocations.h"

#include "base/fork.h"
#include "base/loaded.h"
#include "drivers/watch/parent_steps.h"
#include "drivers/watch/program.h"
#include "drivers/watch/python_steps.h"
#include "drivers/watch/watch.h"
#include "session/result_file.h"
#include "stacks/lasting.h"
#include "stacks/room.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* pages_map() grants small pieces whatever the limit. */
enum { SPARE_PIECES = 24, SPARE_BYTES = 256 * 1024 };

static bool is_python, is_users_program;
static char program_name[256];
static void *spare[SPARE_PIECES];

static struct process {
    text early_result; /* its path */
    _Atomic uint64_t samples;
    bool is_forked, follows_parent;
} process;

static void start_afresh(void) { process = (struct process){.is_forked = true}; }
IN_FORKED_CHILD(start_afresh);

void allocations_keep_spare(bool does) {
    for (size_t i = 0; i < SPARE_PIECES; i++) {
        pages_unmap(does ? NULL : spare[i], SPARE_BYTES);
        spare[i] = !does ? NULL : spare[i] ? spare[i] : pages_map(SPARE_BYTES);
    }
}

void allocations_name_program(const char *name) {
    snprintf(program_name, sizeof program_name, "%s", name);
    allocations_keep_spare(true);
}

void allocations_note_watch(void) {
    if (process.early_result.length > 0) {
        unlink(text_string(&process.early_result));
        text_release(&process.early_result);
    }
}

void allocations_report(measurement *measurement, bool is_whole) {
    if (measurement) {
        measurement_store(measurement);
    } else {
        stepless_store(program_name, &process.early_result);
    }
    /* Whatever kills the process may kill the command too. */
    if (is_whole && shortage_may_kill()) {
        terminal_report_shortage(program_name);
    }
}

typedef struct occasion {
    request request;
    measurement *measurement;
} occasion;

/* Python adds its variables, if it gets that far. */
static void report(void *context) {
    const occasion *now = context;
    if (shortage_note(now->request, now->measurement ? &now->measurement->outcome : NULL)) {
        allocations_report(now->measurement, !is_python || now->request.room == 0);
        python_ask_attention();
    }
}

void allocations_note_shortage(measurement *measurement, void *given) {
    const request *asked = given;
    allocations_keep_spare(false);
    pages_insist(true);
    call_with_room(report, &(occasion){*asked, measurement});
    pages_insist(false);
    allocations_keep_spare(asked->event != ALLOCATION_REFUSED);
}

void allocations_check_room(measurement *measurement) {
    high_water_note_resident();
    request none = {0};
    if (*program_name && shortage_is_near(&none)) {
        allocations_note_shortage(measurement, &none);
    }
}

static void take_parents_steps(void *unused) {
    (void)unused;
    char label[32];
    snprintf(label, sizeof label, "worker=%d", getpid());
    process.follows_parent |=
        watch_begin(&(watch_subject){program_invocation_short_name, label, PARENTS_STEP,
                                     .worker_of = parent_steps_pid()}) != NULL;
    for (uint64_t due = parent_steps_due(true); process.follows_parent && due > 0; due--) {
        watch_step(false);
    }
}

/* Finding the parent takes system calls, so that is tried ever more rarely. */
static void follow_parent(void) {
    enum { OFTEN = 16 };
    uint64_t count = ++process.samples;
    if ((count < OFTEN || count % OFTEN == 0) &&
        (is_python || is_users_program || (process.is_forked && *program_name))) {
        parent_steps_pid();
    }
    if (parent_steps_due(false) > 0 && is_python) {
        python_ask_attention_to_parent();
    } else if (parent_steps_due(false) > 0 && !this_thread.is_resizing) {
        call_with_room(take_parents_steps, NULL);
    }
}

bool allocations_stop_following(void) {
    bool followed = process.follows_parent;
    process.follows_parent = false;
    return followed;
}

static void on_allocation(allocation_event event, size_t size) {
    caller_state state = measurement_enter();
    request request = {.bytes = size, .event = event};
    bool is_short = event != ALLOCATION_SAMPLED ||
                    (high_water_note(size) && *program_name && shortage_is_near(&request));
    if (is_short && *program_name) {
        request.line = lasting_line_take();
        watch_with_turn(allocations_note_shortage, &request);
    } else if (!is_short) {
        follow_parent();
    }
    measurement_leave(state);
}

__attribute__((constructor)) static void start_profile(void) {
    if (variable_value(WATCH_VARIABLE) && !under_sanitizer() && !under_valgrind()) {
        int saved_errno = errno;
        is_python = program_is_python();
        is_users_program = !is_python && !program_is_installed();
        if (is_python || is_users_program || variable_value(STEP_VARIABLE)) {
            profile_start(on_allocation, is_python);
        }
        errno = saved_errno;
    }
}
