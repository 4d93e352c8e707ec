#include "hooks/heap/callers.h"

#include "base/amount.h"
#include "base/hash.h"
#include "base/own_work.h"
#include "base/text.h"
#include "stacks/capture.h"

/* Callers that find no place of their own among so many share the last. */
enum { CALLERS = UINT16_MAX + 1, PLACES_TRIED = 8 };

/* Threads may race for all but `live`, which only costs or spares a stack. */
typedef struct caller {
    _Atomic uint64_t latest;  /* a stack of this iteration, below a hash of where it was taken */
    _Atomic int32_t live;     /* of the blocks that were spared */
    _Atomic uint16_t tag;     /* 0 for a free place */
    _Atomic uint16_t seen_at; /* the iteration of its last call, plus 2 so that 0 is long ago */
    _Atomic stack_id sample;
    _Atomic bool keeps_blocks, was_absent;
} caller;

static caller callers[CALLERS];
static _Atomic bool is_used, lends_samples;

static uint64_t hash_of(const void *return_address, const void *frame) {
    uint64_t hash =
        hash_add(hash_add(0, (uintptr_t)return_address), this_thread.stack_base - (uintptr_t)frame);
    return hash_add(hash, python_position(1));
}

static caller_id id_of(uint64_t hash) {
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

static bool is_pure_python(const stack *stack) {
    const module *first = stack->python_depth && stack->depth ? stack->frames->module : NULL;
    for (size_t i = 1; first && i < stack->depth; i++) {
        first = stack->frames[i].module == first ? first : NULL;
    }
    /* A program that has the interpreter linked in has code of its own there too. */
    return first && python_is_interpreter(first->path) && strstr(base_name(first->path), "python");
}

/* CPython's free lists make its busiest callers keep blocks. Where all native frames are the
 * interpreter's, the Python frames decide, and comparing those is much cheaper than a walk. */
static stack_id stack_for(caller *caller, uint64_t hash, const void *owner) {
    uint64_t latest = LOAD(caller->latest);
    uint64_t place = hash_add(hash, python_position(MAX_PYTHON_DEPTH)) & ~(uint64_t)UINT16_MAX;
    bool is_known = (latest ^ place) <= UINT16_MAX;
    if (is_known && (stack_id)latest) {
        return (stack_id)latest;
    }
    stack_id stack = stack_take(owner);
    if (stack && !is_known) {
        STORE(caller->latest, place | (is_pure_python(stack_at(stack)) ? stack : NO_STACK));
    }
    return stack;
}

provenance caller_trace(const void *owner, const void *return_address, const void *frame,
                        uint64_t now) {
    uint64_t hash = hash_of(return_address, frame);
    caller_id id = id_of(hash);
    caller *caller = &callers[id];
    uint16_t absence = (uint16_t)(now + 2 - LOAD(caller->seen_at));
    bool is_due_a_sample = absence > 1;
    if (absence > 0) {
        STORE(caller->seen_at, (uint16_t)(now + 2));
        STORE(caller->was_absent, is_due_a_sample);
        STORE(caller->latest, 0); /* Other code may have taken over an address. */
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
    stack_id stack = absence > 0 ? stack_take(owner) : stack_for(caller, hash, owner);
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
            STORE(each->latest, 0);
            STORE(each->live, 0);
            STORE(each->seen_at, 0);
            STORE(each->sample, NO_STACK);
            STORE(each->keeps_blocks, false);
        }
    }
    STORE(is_used, false);
}
