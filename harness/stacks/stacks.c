#include "stacks/stacks.h"

#include "base/fork.h"
#include "base/hash.h"
#include "base/pages.h"
#include "stacks/capture.h"
#include "stacks/walk.h"

#include <errno.h>
#include <string.h>

enum { MAX_STACKS = UINT16_MAX, BUCKETS = 1 << 16, ENTRIES_IN_CHUNK = 1024 };

/* A block that takes the place of a smaller one goes up a rung, and on the top one it is counted on
 * a twin. Random sizes soon shrink, and then start from the lowest: from there they would reach the
 * top once in 40,000,000 tries. A block without such a past starts half way up. */
enum { SHRUNK_RUNG = 0, FRESH_RUNG = 5, TWIN_RUNG = 10 };

/* A container doubles too seldom to build up a run, but its sizes give it away. */
enum { RUNGS_FOR_A_CONTAINER_STEP = 5 };

/* An id stands for a stack and for the rung of its block. */
typedef struct entry {
    stack stack;
    /* Atomic, because a block from the last loop may be freed while this one fills the entry anew.
     */
    _Atomic stack_id plain;
    _Atomic unsigned rung;
    _Atomic stack_id on_rung[TWIN_RUNG + 1];
    uint64_t hash;
    stack_id same_bucket;
} entry;

/* Never unmapped: a block that outlives its loop may still name an entry. */
static entry *_Atomic chunks[(MAX_STACKS + 1) / ENTRIES_IN_CHUNK];
static _Atomic stack_id buckets[BUCKETS];
static _Atomic size_t count;

static arena storage; /* Finding a stack needs no lock; adding one does. */

static _Atomic bool taking;
static _Atomic int takers;

static entry *entry_at(size_t id) { return &chunks[id / ENTRIES_IN_CHUNK][id % ENTRIES_IN_CHUNK]; }

static bool make_room_for(size_t id) {
    if (id <= MAX_STACKS && !chunks[id / ENTRIES_IN_CHUNK]) {
        chunks[id / ENTRIES_IN_CHUNK] = pages_map(ENTRIES_IN_CHUNK * sizeof(entry));
    }
    return id <= MAX_STACKS && chunks[id / ENTRIES_IN_CHUNK];
}

static _Atomic stack_id *bucket_of(uint64_t hash) { return &buckets[hash % BUCKETS]; }

static stack_id find(uint64_t hash) {
    stack_id id = *bucket_of(hash);
    while (id && entry_at(id)->hash != hash) {
        id = entry_at(id)->same_bucket;
    }
    return id;
}

/* With the lock. It copies the two lists of frames. */
static stack_id insert(uint64_t hash, const void *owner, const stack *model) {
    size_t native_size = model->depth * sizeof(location);
    size_t python_size = model->python_depth * sizeof(frame *);
    bool has_room = taking && make_room_for(count + 1);
    void *frames = has_room ? arena_take(&storage, native_size) : NULL;
    void *python_frames = frames ? arena_take(&storage, python_size) : NULL;
    if (!python_frames) {
        return NO_STACK;
    }
    stack_id id = (stack_id)(count + 1);
    entry *added = entry_at(id);
    added->hash = hash;
    added->stack.owner = owner;
    added->stack.frames = native_size ? memcpy(frames, model->frames, native_size) : frames;
    added->stack.depth = model->depth;
    added->stack.python_frames =
        python_size ? memcpy(python_frames, model->python_frames, python_size) : python_frames;
    added->stack.python_depth = model->python_depth;
    added->plain = added->on_rung[FRESH_RUNG] = id;
    added->rung = FRESH_RUNG;
    added->same_bucket = *bucket_of(hash);
    count = id;
    *bucket_of(hash) = id;
    return id;
}

static stack_id add(capture *taken, uint64_t hash, const void *owner) {
    modules_locate(taken->addresses, taken->depth, taken->frames);
    lock_take(&keeping_stacks);
    stack_id id = find(hash);
    if (!id && taking) {
        /* Named now, because a code object may not live until the end of the loop. */
        stack model = {.frames = taken->frames,
                       .depth = taken->depth,
                       .python_frames = taken->python_frames,
                       .python_depth = python_name_calls(taken->calls, taken->call_count,
                                                         taken->python_frames)};
        id = insert(hash, owner, &model);
    }
    lock_give(&keeping_stacks);
    return id;
}

stack_id stack_take(const void *owner) {
    int saved_errno = errno;
    fork_notice();
    takers++;
    capture *taken = taking ? capture_take() : NULL;
    stack_id id = NO_STACK;
    if (taken) {
        uint64_t hash = hash_add(taken->hash, (uintptr_t)owner);
        id = find(hash);
        id = id || count == MAX_STACKS ? id : add(taken, hash, owner);
    }
    capture_return(taken);
    takers--;
    errno = saved_errno;
    return id;
}

stack_id stack_add_copy(const stack *model, const void *owner) {
    lock_take(&keeping_stacks);
    stack_id id = insert(hash_add(count, (uintptr_t)owner), owner, model);
    lock_give(&keeping_stacks);
    return id;
}

static stack_id add_rung(stack_id id, unsigned rung) {
    entry *plain = entry_at(id);
    lock_take(&keeping_stacks);
    if (!plain->on_rung[rung] && taking && make_room_for(count + 1)) {
        stack_id added = (stack_id)(count + 1);
        entry_at(added)->rung = rung;
        entry_at(added)->plain = id;
        plain->stack.has_regrown |= rung > FRESH_RUNG;
        if (rung == TWIN_RUNG) {
            entry_at(added)->stack.twin_of = &plain->stack;
            entry_at(added)->stack.owner = plain->stack.owner;
            entry_at(added)->stack.depth = plain->stack.depth;
            entry_at(added)->stack.frames = plain->stack.frames;
            entry_at(added)->stack.python_depth = plain->stack.python_depth;
            entry_at(added)->stack.python_frames = plain->stack.python_frames;
        }
        plain->on_rung[rung] = added;
        count = added;
    }
    lock_give(&keeping_stacks);
    return plain->on_rung[rung] ? plain->on_rung[rung] : id;
}

static bool is_container_step(size_t size, size_t old_size) {
    enum { SMALLEST = 16 }; /* Below this, random sizes fit too often. */
    size_t doubled = 2 * old_size, by_half = old_size + old_size / 2;
    /* A string's terminator is not doubled. */
    return old_size >= SMALLEST && (size == doubled || size == doubled - 1 || size == by_half);
}

static unsigned rung_after(unsigned rung, size_t old_size, size_t size) {
    if (size <= old_size) {
        return size < old_size ? SHRUNK_RUNG : rung;
    }
    rung += is_container_step(size, old_size) ? RUNGS_FOR_A_CONTAINER_STEP : 1;
    return rung < TWIN_RUNG ? rung : TWIN_RUNG;
}

stack_id stack_of_successor(stack_id id, size_t size, stack_id old, size_t old_size) {
    unsigned rung = rung_after(old ? entry_at(old)->rung : FRESH_RUNG, old_size, size);
    if (!id || rung == FRESH_RUNG) {
        return id;
    }
    fork_notice();
    takers++;
    if (taking) {
        id = entry_at(id)->on_rung[rung] ? entry_at(id)->on_rung[rung] : add_rung(id, rung);
    }
    takers--;
    return id;
}

stack_id plain_stack_id(stack_id id) { return entry_at(id)->plain; }

stack *plain_stack(stack_id id) { return stack_at(plain_stack_id(id)); }

bool stack_is_suppressed(stack_id id) { return id && LOAD(plain_stack(id)->is_suppressed); }

void stack_count(stack_id id, amount change, bool suppressed) {
    if (id) {
        stack *stack = plain_stack(id);
        tally_add_shared(suppressed ? &stack->suppressed : &stack->counted, change);
    }
    if (id && entry_at(id)->rung == TWIN_RUNG) {
        tally_add_shared(&entry_at(id)->stack.counted, change);
    }
}

bool stacks_start(void) {
    if (!make_room_for(NO_STACK)) {
        return false;
    }
    static unsigned long long files_changed;
    if (!taking && files_changed != loader_change_count()) {
        files_changed = loader_change_count();
        walk_forget();
    }
    taking = true;
    return true;
}

static void forget_all(void) {
    for (size_t id = 1; id <= count; id++) {
        STORE(buckets[entry_at(id)->hash % BUCKETS], NO_STACK);
    }
    for (size_t i = 0; i < sizeof chunks / sizeof *chunks && chunks[i]; i++) {
        pages_clear(chunks[i], ENTRIES_IN_CHUNK * sizeof(entry));
    }
    count = 0;
}

void stacks_stop(void) {
    enum { PATIENCE_NAPS = 10000 };
    taking = false;
    for (int naps = 0; takers > 0 && naps < PATIENCE_NAPS; naps++) {
        nap();
    }
    lock_take(&keeping_stacks);
    forget_all();
    /* A signal handler may have parked a thread that is still reading it. */
    if (takers <= 0) {
        arena_release(&storage);
        python_forget_names();
    }
    lock_give(&keeping_stacks);
}

static void forget_the_loop(void) {
    taking = false;
    takers = 0;
    storage = (arena){0};
    forget_all();
}
IN_FORKED_CHILD(forget_the_loop);

size_t stacks_count(void) { return count; }

stack *stack_at(size_t id) { return &entry_at(id)->stack; }
