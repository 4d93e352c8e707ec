/* Shares out the blocks of the blamed sites among Python objects. An object owns its own block, and
 * whatever the loop allocated that it is the first to point to: a list's items, a tensor's data and
 * its autograd graph. */
#include "base/handles.h"
#include "drivers/loop.h"
#include "drivers/python/binding.h"
#include "explain/holders/memory.h"
#include "explain/python_objects.h"
#include "hooks/heap/shadow.h"
#include "meters/gauges.h"
#include "meters/heap.h"

#include <string.h>

/* An object starts up to this far into its block, behind the collector's links, its dict and the
 * debug allocator's mark. */
enum { FURTHEST_OFFSET = 48 };

/* An older object has no known end, but the fields that lead to its storage come early. */
enum { SCANNED_OBJECT_BYTES = 256 };

typedef struct weighing {
    const finding *finding;
    memory memory; /* Native threads go on running, and may unmap a block. */
    handles claimed;
    LIST(span) pending;
    int64_t bytes[MAX_SITES]; /* of the object at hand */
    bool has_failed;
} weighing;

static LIST(python_share) shares;

static finding *heap_finding(const leakloop_run *run) {
    finding *each = outcome_accused(&run->measurement.outcome);
    while (each && each->meter != &heap_meter) {
        each = each->next;
    }
    return each;
}

static void count_block(weighing *weighing, const loop_block *block) {
    for (size_t site = 0; block->stack && site < weighing->finding->site_count; site++) {
        const stack *blamed = weighing->finding->sites[site].stack;
        bool is_from_site = block->stack == (blamed->twin_of ? blamed->twin_of : blamed);
        weighing->bytes[site] += is_from_site ? (int64_t)block->size : 0;
    }
}

static bool is_empty(span span) { return span.start == span.end; }

/* Empty unless the loop allocated it. */
static span block_around(uintptr_t pointer, loop_block *block) {
    for (uintptr_t start = pointer; start + FURTHEST_OFFSET >= pointer; start -= sizeof start) {
        if (heap_find_block((const void *)start, block)) {
            return start + block->size > pointer ? (span){start, start + block->size} : (span){0};
        }
    }
    return (span){0};
}

/* Returns the block, or nothing if it is claimed already. */
static span take_over(weighing *weighing, uintptr_t pointer) {
    loop_block block;
    span found = block_around(pointer, &block);
    if (is_empty(found) || handles_find(&weighing->claimed, found.start)) {
        return (span){0};
    }
    if (!handles_add(&weighing->claimed, found.start)) {
        weighing->has_failed = true;
        return (span){0};
    }
    count_block(weighing, &block);
    return found;
}

static void push(weighing *weighing, span span) {
    if (span.end - span.start >= sizeof(uintptr_t) && !LIST_ADD(weighing->pending, span)) {
        weighing->has_failed = true;
    }
}

static void follow(weighing *weighing, span first) {
    enum { WORDS = 2048, LOWEST_ADDRESS = 1 << 16 };
    uintptr_t words[WORDS];
    for (push(weighing, first); weighing->pending.count > 0;) {
        span next = weighing->pending.items[--weighing->pending.count];
        size_t count = (next.end - next.start) / sizeof *words;
        count = count < WORDS ? count : WORDS;
        push(weighing, (span){next.start + count * sizeof *words, next.end});
        if (!memory_read(&weighing->memory, next.start, words, count * sizeof *words)) {
            continue;
        }
        size_t links = python_objects_find_links(words, count);
        for (size_t i = 0; i < count; i++) {
            bool is_link = i >= links && i < links + COLLECTOR_LINKS;
            /* 3.12 marks the pointer to an object's attributes by taking 1 from it. */
            uintptr_t pointer = words[i] + words[i] % 2;
            if (pointer >= LOWEST_ADDRESS && pointer >> SHADOW_ADDRESS_BITS == 0 &&
                pointer % sizeof pointer == 0 && !is_link) {
                push(weighing, take_over(weighing, pointer));
            }
        }
    }
}

static void hand_in(weighing *weighing, size_t object) {
    for (size_t site = 0; site < weighing->finding->site_count; site++) {
        python_share share = {(int64_t)object, (int64_t)site, weighing->bytes[site]};
        weighing->has_failed |= share.bytes > 0 && !LIST_ADD(shares, share);
        weighing->bytes[site] = 0;
    }
}

static span fields_of(const python_object *object) {
    span block = block_around(object->address, &(loop_block){0});
    if (object->size > 0 && !is_empty(block)) {
        return block;
    }
    size_t size = object->size < SCANNED_OBJECT_BYTES ? object->size : SCANNED_OBJECT_BYTES;
    return (span){object->address, object->address + size};
}

int64_t leakloop_python_weigh(const leakloop_run *run, const python_object *objects, size_t count,
                              size_t reached, const python_share **found) {
    weighing weighing = {.finding = heap_finding(run), .claimed.record_size = 1};
    weighing.has_failed = !memory_open(&weighing.memory) || !weighing.finding;
    LIST_RELEASE(shares);
    for (size_t i = 0; !weighing.has_failed && i < reached; i++) {
        take_over(&weighing, objects[i].address);
        hand_in(&weighing, i);
    }
    for (int turn = 0; turn < 2; turn++) {
        for (size_t i = 0; !weighing.has_failed && i < count; i++) {
            if ((objects[i].goes_first != 0) == (turn == 0)) {
                take_over(&weighing, objects[i].address);
                follow(&weighing, fields_of(&objects[i]));
                hand_in(&weighing, i);
            }
        }
    }
    memory_close(&weighing.memory);
    LIST_RELEASE(weighing.pending);
    handles_release(&weighing.claimed);
    *found = shares.items;
    return weighing.has_failed ? -1 : (int64_t)shares.count;
}

uint64_t leakloop_python_birth(uintptr_t address) {
    loop_block block;
    return is_empty(block_around(address, &block)) ? 0 : block.birth;
}

uintptr_t leakloop_python_stack(uintptr_t address) {
    loop_block block;
    return is_empty(block_around(address, &block)) ? 0 : (uintptr_t)block.stack;
}

bool leakloop_python_know_types(const uintptr_t *types, size_t count) {
    return python_objects_know_types(types, count);
}

int64_t leakloop_python_site_bytes(const leakloop_run *run, size_t site) {
    const finding *finding = heap_finding(run);
    if (!finding || site >= finding->site_count) {
        return -1;
    }
    return tally_read(&finding->sites[site].stack->counted).size;
}

static const char *keep(leakloop_run *run, const char *string) {
    return string ? arena_copy(&run->measurement.outcome.books.arena, string, strlen(string))
                  : NULL;
}

static const holder *keep_holder(leakloop_run *run, const holder *given) {
    arena *arena = &run->measurement.outcome.books.arena;
    holder *kept = given ? arena_take(arena, sizeof *kept) : NULL;
    holder_step *steps = kept ? arena_take(arena, given->step_count * sizeof *steps) : NULL;
    if (!steps) {
        return NULL;
    }
    *kept = (holder){given->kind, steps, 0, keep(run, given->text), keep(run, given->hint)};
    for (const holder_step *step = given->steps; step < given->steps + given->step_count; step++) {
        steps[kept->step_count] = (holder_step){
            .text = keep(run, step->text), .symbol = keep(run, step->symbol), .count = step->count};
        kept->step_count += steps[kept->step_count].text != NULL;
    }
    return kept->text ? kept : NULL;
}

void leakloop_python_set_holder(leakloop_run *run, size_t site, const holder *given) {
    heap_finding(run)->sites[site].holder = keep_holder(run, given);
}

static finding *gauge_finding(const leakloop_run *run, const char *gauge) {
    finding *each = outcome_accused(&run->measurement.outcome);
    while (each && each->meter != gauge_named(gauge)) {
        each = each->next;
    }
    return each;
}

double leakloop_python_gauge_growth(const leakloop_run *run, const char *gauge) {
    const finding *finding = gauge_finding(run, gauge);
    return finding ? finding->growth[FIELD_SIZE] : 0;
}

void leakloop_python_blame_gauge(leakloop_run *run, const char *gauge, uintptr_t stack,
                                 double bytes, double blocks, const holder *holder) {
    finding *finding = gauge_finding(run, gauge);
    if (finding->site_count < MAX_SITES) {
        finding->sites[finding->site_count++] = (blamed_site){.growth = {bytes, blocks},
                                                              .stack = (const struct stack *)stack,
                                                              .holder = keep_holder(run, holder)};
    }
}

void leakloop_python_note_on_holders(leakloop_run *run, const char *note) {
    if (heap_finding(run)) {
        heap_finding(run)->holder_note = keep(run, note);
    }
}
