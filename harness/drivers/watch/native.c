/* Makes a step of each call of the C or C++ function that --step names. */
#include "arch/code.h"
#include "arch/detour.h"
#include "base/list.h"
#include "base/loaded.h"
#include "drivers/watch/allocations.h"
#include "drivers/watch/entries.h"
#include "drivers/watch/namesakes.h"
#include "drivers/watch/program.h"
#include "drivers/watch/watch.h"
#include "explain/holders/roots.h"
#include "stacks/symbols.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static text wanted, step_words, refusal;
static const char *unprepared;

/* By their program headers. */
static LIST(const void *) known_files, files_now;

typedef struct file_search {
    const struct dl_phdr_info *file;
    LIST(uintptr_t) entries;
} file_search;

static size_t detour_count;

static leakloop_run *begin(void) {
    return watch_begin(
        &(watch_subject){program_invocation_short_name, .step = text_string(&step_words)});
}

static void on_step(const uintptr_t registers[DETOUR_REGISTERS]) {
    if (doing_own_work()) {
        return;
    }
    int saved_errno = errno;
    if (detour_count > 1 && !namesake_begins_step(text_string(&wanted))) {
        errno = saved_errno;
        return;
    }
    if (allocations_stop_following()) {
        watch_discard();
    }
    /* The last call has ended by now. The program's threads may still be running, so its exit
     * handlers must not. */
    if (watch_is_complete()) {
        fflush(NULL);
        _exit(0);
    }
    if (begin()) {
        own_work_begin();
        atexit(watch_end);
        own_work_end();
    }
    roots_lend_registers(registers, DETOUR_REGISTERS);
    watch_step(false);
    roots_lend_registers(NULL, 0);
    errno = saved_errno;
}

static void divert(function_entry place, void *context) {
    file_search *search = context;
    for (size_t i = 0; i < search->entries.count; i++) {
        if (search->entries.items[i] == place.entry) {
            return;
        }
    }
    (void)LIST_ADD(search->entries, place.entry);
    uintptr_t base = search->file->dlpi_addr;
    place = (function_entry){base + place.start, base + place.entry, base + place.end};
    const char *fault = unprepared ? unprepared : detour_add(place, on_step);
    detour_count += !fault;
    if (fault && refusal.length == 0) {
        text_add_quoted(&refusal, text_string(&wanted));
        text_format(&refusal, " cannot be followed%s: %s. ",
                    place.entry == place.start ? "" : " where it is inlined", fault);
        text_add(&refusal, unprepared ? ""
                                      : "Name another function, or build with "
                                        "-fno-inline -fpatchable-function-entry=5");
    }
}

static void search_file(const struct dl_phdr_info *file) {
    file_search search = {.file = file};
    const char *path = *search.file->dlpi_name ? search.file->dlpi_name : "/proc/self/exe";
    bool is_users = frame_is_users(&(frame){.file = "", .module = search.file->dlpi_name});
    entries_find(path, text_string(&wanted), is_users, divert, &search);
    if (search.entries.count > 0) {
        program_pass_on(file->dlpi_name);
        allocations_name_program(program_invocation_short_name);
    }
    LIST_RELEASE(search.entries);
}

/* Diverting what leakloop itself calls would lead round in circles. */
static bool is_beneath_us(const struct dl_phdr_info *file) {
    static const char *const names[] = {"libc.so", "ld-linux", "linux-vdso", "libleakloop.so"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (!strncmp(base_name(file->dlpi_name), names[i], strlen(names[i]))) {
            return true;
        }
    }
    return false;
}

static int note_file(struct dl_phdr_info *file, size_t size, void *unused) {
    (void)size;
    (void)unused;
    bool is_new = true;
    for (size_t i = 0; i < known_files.count; i++) {
        is_new &= known_files.items[i] != file->dlpi_phdr;
    }
    (void)LIST_ADD(files_now, (const void *)file->dlpi_phdr);
    if (is_new && !is_beneath_us(file)) {
        search_file(file);
    }
    return 0;
}

static void search_new_files(void) {
    files_now.count = 0;
    each_loaded_file(note_file, NULL);
    known_files.count = 0;
    for (size_t i = 0; i < files_now.count; i++) {
        (void)LIST_ADD(known_files, files_now.items[i]);
    }
    /* Even if other calls are followed, since a step that goes unseen would bend every rate. */
    leakloop_run *run = refusal.length > 0 ? begin() : NULL;
    if (run) {
        text_add(outcome_fail(&run->measurement.outcome, REASON_NO_STEP), text_string(&refusal));
        watch_end();
    }
}

/* The loader calls an empty function for debuggers, once a new file is mapped and before it runs.
 */
static void on_loader_event(const uintptr_t registers[DETOUR_REGISTERS]) {
    (void)registers;
    if (!doing_own_work() && _r_debug.r_state == RT_CONSISTENT) {
        caller_state state = measurement_enter();
        search_new_files();
        measurement_leave(state);
    }
}

static void follow_loader(void) {
    uintptr_t start = _r_debug.r_brk, end = start ? code_end_of_empty_function(start) : 0;
    if (end) {
        detour_add((function_entry){start, start, end}, on_loader_event);
    }
}

__attribute__((constructor)) static void follow_named_function(void) {
    const char *name = variable_value(WATCH_VARIABLE) ? variable_value(STEP_VARIABLE) : NULL;
    int saved_errno = errno;
    /* In Python the name is a Python function's, and frameworks are full of natives called `step`.
     */
    bool is_meant = name && !program_is_python() && (strstr(name, "::") || program_is_watched());
    errno = saved_errno;
    if (!is_meant) {
        return;
    }
    caller_state state = measurement_enter();
    text_add(&wanted, name);
    text_format(&step_words, "a call of %s", name);
    if (symbols_available()) {
        unprepared = detours_prepare();
        search_new_files();
        if (!unprepared && detour_count == 0 && refusal.length == 0) {
            follow_loader();
        }
    }
    measurement_leave(state);
}
