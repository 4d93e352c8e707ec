#include "drivers/watch/namesakes.h"

#include "base/hash.h"
#include "drivers/watch/watch.h"
#include "stacks/lasting.h"
#include "stacks/walk.h"
#include "symbols/symbol_names.h"

enum { CALLERS_COMPARED = 4, REMEMBERED = 1 << 12 };

/* A caller's hash has one of these in its lowest bits: NESTED, or the function's bit in a round. */
enum { KINDS = 64, NESTED = 0 };

static _Atomic uint64_t callers[REMEMBERED];
static _Atomic uint64_t have_had_turn = UINT64_MAX;

typedef struct question {
    const char *wanted;
    uint64_t kind;
} question;

static uint64_t number_of(const char *function) {
    static const char *known[KINDS];
    uint64_t number = 1;
    while (number < KINDS - 1 && known[number] && strcmp(known[number], function) != 0) {
        number++;
    }
    known[number] = function;
    return number;
}

/* By the names of the frames, since the outer function may be inlined. */
static void classify(measurement *measurement, void *context) {
    question *asked = context;
    const stack *stack = lasting_stack_take();
    arena scratch = {0};
    if (measurement) {
        overlook_everywhere(&measurement->outcome.session, true);
    }
    trace trace = stack ? symbols_of(stack, &scratch) : (struct trace){0};
    if (measurement) {
        overlook_everywhere(&measurement->outcome.session, false);
    }
    size_t count = 0;
    for (const frame *each = trace.frames; each < trace.frames + trace.depth; each++) {
        if (each->function && !each->is_lambda && bare_name_is_of(asked->wanted, each->function)) {
            asked->kind = count++ > 0 ? NESTED : number_of(each->function);
        }
    }
    arena_release(&scratch);
}

bool namesake_begins_step(const char *wanted) {
    if (strstr(wanted, "::")) {
        return true;
    }
    void *addresses[CALLERS_COMPARED];
    uint64_t hash = (uintptr_t)__builtin_frame_address(0) % (1 << 16);
    for (size_t i = 0, count = walk_stack(addresses, CALLERS_COMPARED, (extent){0}); i < count;
         i++) {
        hash = hash_add(hash, (uintptr_t)addresses[i]);
    }
    _Atomic uint64_t *known = &callers[hash % REMEMBERED];
    uint64_t entry = *known;
    if ((entry ^ hash) >= KINDS) {
        question asked = {wanted, KINDS - 1};
        watch_with_turn(classify, &asked);
        *known = entry = hash / KINDS * KINDS + asked.kind;
    }
    uint64_t bit = UINT64_C(1) << entry % KINDS;
    bool begins = entry % KINDS != NESTED && atomic_fetch_or(&have_had_turn, bit) & bit;
    if (begins) {
        have_had_turn = bit;
    }
    return begins;
}
