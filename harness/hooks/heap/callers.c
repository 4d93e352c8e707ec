#include "hooks/heap/callers.h"

#include "base/amount.h"
#include "base/hash.h"
#include "base/own_work.h"
#include "stacks/python_frames.h"

/* Callers that find no place of their own among so many share the last. */
enum { CALLERS = UINT16_MAX + 1, PLACES_TRIED = 8 };

/* Threads may race for all but `live`, which only costs or spares a stack. */
typedef struct caller {
    _Atomic int32_t live;     /* of the blocks that were spared */
    _Atomic uint16_t tag;     /* 0 for a free place */
    _Atomic uint16_t seen_at; /* the iteration of its last call, plus 2 so that 0 is long ago */
    _Atomic stack_id sample;
    _Atomic bool keeps_blocks, was_absent;
} caller;

static caller callers[CALLERS];
static _Atomic bool is_used, lends_samples;

static caller_id id_of(const void *return_address, const void *frame) {
    python_call call = {0};
    python_calls(&call, 1);
    uint64_t hash =
        hash_add(hash_add(0, (uintptr_t)return_address), this_thread.stack_base - (uintptr_t)frame);
    hash = hash_add(hash, (uintptr_t)call.code + (uint64_t)call.offset);
    caller_id id = (caller_id)hash;
    uint16_t tag = (uint16_t)(hash / CALLERS) | 1;
    for (int tries = 1; tries < PLACES_TRIED && LOAD(callers[id].tag) != tag; tries++, id++) {
        if (!LOAD(callers[id].tag)) {
            break;
        }
    }
    if (!LOAD(callers[id].tag)) {
        STORE(is_used, true);
        STORE(callers[id].tag, tag);
    }
    return id;
}

static bool has_kept_blocks(const caller *caller) {
    stack_id sample = LOAD(caller->sample);
    return LOAD(caller->live) > 0 || (sample && LOAD(stack_at(sample)->has_held));
}

provenance caller_trace(const void *owner, const void *return_address, const void *frame,
                        uint64_t now) {
    caller_id id = id_of(return_address, frame);
    caller *caller = &callers[id];
    uint16_t absence = (uint16_t)(now + 2 - LOAD(caller->seen_at));
    bool is_due_a_sample = absence > 1;
    if (absence > 0) {
        STORE(caller->seen_at, (uint16_t)(now + 2));
        STORE(caller->was_absent, is_due_a_sample);
        if (has_kept_blocks(caller)) {
            STORE(caller->keeps_blocks, true);
        }
    }
    /* Samples must leave room for the stacks that count. */
    is_due_a_sample &= stacks_count() < UINT16_MAX / 4;
    if (id != NO_CALLER && !is_due_a_sample && !LOAD(caller->keeps_blocks)) {
        stack_id lent =
            LOAD(lends_samples) && LOAD(caller->was_absent) ? LOAD(caller->sample) : NO_STACK;
        return lent ? (provenance){.stack = lent} : (provenance){.spared = id};
    }
    stack_id stack = stack_take(owner);
    if (is_due_a_sample) {
        STORE(caller->sample, stack);
    }
    return (provenance){.stack = stack};
}

void caller_count(caller_id id, int sign, bool has_lasted) {
    if (has_lasted) {
        STORE(callers[id].keeps_blocks, true);
    }
    atomic_fetch_add_explicit(&callers[id].live, sign, memory_order_relaxed);
}

void callers_lend_samples(void) { STORE(lends_samples, true); }

void callers_forget(void) {
    STORE(lends_samples, false);
    for (caller *each = callers; LOAD(is_used) && each < callers + CALLERS; each++) {
        /* The pages of those that were never used stay untouched. */
        if (LOAD(each->tag)) {
            STORE(each->tag, 0);
            STORE(each->live, 0);
            STORE(each->seen_at, 0);
            STORE(each->sample, NO_STACK);
            STORE(each->keeps_blocks, false);
        }
    }
    STORE(is_used, false);
}
