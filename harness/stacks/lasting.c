#include "stacks/lasting.h"

#include "base/fork.h"
#include "base/handles.h"
#include "base/hash.h"
#include "stacks/capture.h"

#include <errno.h>
#include <string.h>

enum { MOST_STACKS = 4096, LINE_DEPTH = 16 };

static handles by_hash = {.record_size = sizeof(const stack *)};
static arena storage;
static size_t stack_total, line_total;

static const stack *copy_of(capture *taken) {
    size_t python_depth = python_name_calls(taken->calls, taken->call_count, taken->python_frames);
    stack *kept = arena_take(&storage, sizeof *kept);
    location *frames = arena_take(&storage, taken->depth * sizeof *frames);
    frame *named = arena_take(&storage, python_depth * sizeof *named);
    const frame **python_frames = arena_take(&storage, python_depth * sizeof(frame *));
    if (!kept || !frames || !named || !python_frames) {
        return NULL;
    }
    for (size_t i = 0; i < python_depth; i++) {
        named[i] = *taken->python_frames[i];
        python_frames[i] = &named[i];
    }
    kept->frames = memcpy(frames, taken->frames, taken->depth * sizeof *frames);
    kept->depth = taken->depth;
    kept->python_frames = python_frames;
    kept->python_depth = python_depth;
    return kept;
}

static const stack *keep(capture *taken, size_t *count) {
    modules_locate(taken->addresses, taken->depth, taken->frames);
    lock_take(&keeping_stacks);
    const stack **place = handles_find(&by_hash, taken->hash);
    if (!place && *count < MOST_STACKS && (place = handles_add(&by_hash, taken->hash))) {
        *place = copy_of(taken);
        ++*count;
    }
    const stack *kept = place ? *place : NULL;
    lock_give(&keeping_stacks);
    return kept;
}

/* Of Python's calls the user's innermost stays, or else the innermost. */
static void cut_to_line(capture *taken) {
    size_t own = 0;
    while (own < taken->call_count && !python_call_is_users(taken->calls[own])) {
        own++;
    }
    *taken->calls = taken->calls[own < taken->call_count ? own : 0];
    taken->call_count = taken->call_count > 0;
    taken->depth = taken->call_count ? 0 : taken->depth < LINE_DEPTH ? taken->depth : LINE_DEPTH;
    taken->hash = hash_add(1, taken->call_count ? python_call_key(*taken->calls) : 0);
    for (size_t i = 0; i < taken->depth; i++) {
        taken->hash = hash_add(taken->hash, (uintptr_t)taken->addresses[i]);
    }
}

static const stack *take(bool is_line) {
    int saved_errno = errno;
    fork_notice();
    capture *taken = capture_take();
    if (taken && is_line) {
        cut_to_line(taken);
    }
    const stack *kept = taken ? keep(taken, is_line ? &line_total : &stack_total) : NULL;
    capture_return(taken);
    errno = saved_errno;
    return kept;
}

const stack *lasting_stack_take(void) { return take(false); }

const stack *lasting_line_take(void) { return take(true); }

/* Another thread may have been half way through a change. The stacks themselves stay. */
static void start_afresh(void) {
    by_hash = (handles){.record_size = sizeof(const stack *)};
    storage = (arena){0};
    stack_total = line_total = 0;
}
IN_FORKED_CHILD(start_afresh);
