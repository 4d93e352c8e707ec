/* Shares out the blocks of the blamed sites among Python objects. An object owns its own block, and
 * whatever the loop allocated that it is the first to point to: a list's items, a tensor's data and
 * its autograd graph. */
#include "base/handles.h"
#include "drivers/python/binding.h"
#include "drivers/python/objects.h"
#include "drivers/python/sites.h"
#include "explain/python_objects.h"

/* An older object has no known end, but the fields that lead to its storage come early. */
enum { SCANNED_OBJECT_BYTES = 256 };

enum { TURNS = 3 };

typedef struct weighing {
    handles sites; /* their places, by stack */
    memory memory; /* Native threads go on running, and may unmap a block. */
    handles claimed;
    LIST(span) pending;
    LIST(int64_t) bytes;  /* of the object at hand, by site */
    LIST(size_t) touched; /* the sites for which there are any */
    bool has_failed;
} weighing;

static LIST(python_share) shares;

static bool index_sites(weighing *weighing, const finding *finding) {
    for (size_t site = 0; site < finding->site_count; site++) {
        const stack *blamed = finding->sites[site].stack;
        uintptr_t key = (uintptr_t)(blamed->twin_of ? blamed->twin_of : blamed);
        size_t *place = handles_find(&weighing->sites, key);
        if (!place && !(place = handles_add(&weighing->sites, key))) {
            return false;
        }
        *place = site;
    }
    return LIST_MAKE(weighing->bytes, finding->site_count);
}

static void count_block(weighing *weighing, const loop_block *block) {
    const size_t *site =
        block->stack ? handles_find(&weighing->sites, (uintptr_t)block->stack) : NULL;
    if (site && block->size > 0) {
        weighing->has_failed |=
            !weighing->bytes.items[*site] && !LIST_ADD(weighing->touched, *site);
        weighing->bytes.items[*site] += (int64_t)block->size;
    }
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
    enum { WORDS = 2048 };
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
            if (!is_link) {
                push(weighing, take_over(weighing, words[i] + words[i] % 2));
            }
        }
    }
}

static void hand_in(weighing *weighing, size_t object) {
    while (weighing->touched.count > 0) {
        size_t site = weighing->touched.items[--weighing->touched.count];
        python_share share = {(int64_t)object, (int64_t)site, weighing->bytes.items[site]};
        weighing->has_failed |= !LIST_ADD(shares, share);
        weighing->bytes.items[site] = 0;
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
    weighing weighing = {.sites.record_size = sizeof(size_t), .claimed.record_size = 1};
    weighing.has_failed = !memory_open(&weighing.memory) || !heap_finding(run) ||
                          !index_sites(&weighing, heap_finding(run));
    LIST_RELEASE(shares);
    for (size_t i = 0; !weighing.has_failed && i < reached; i++) {
        take_over(&weighing, objects[i].address);
        hand_in(&weighing, i);
    }
    for (size_t turn = 0; turn < TURNS; turn++) {
        for (size_t i = 0; !weighing.has_failed && i < count; i++) {
            if (objects[i].turn == turn) {
                take_over(&weighing, objects[i].address);
                follow(&weighing, fields_of(&objects[i]));
                hand_in(&weighing, i);
            }
        }
    }
    memory_close(&weighing.memory);
    LIST_RELEASE(weighing.pending);
    LIST_RELEASE(weighing.bytes);
    LIST_RELEASE(weighing.touched);
    handles_release(&weighing.sites);
    handles_release(&weighing.claimed);
    *found = shares.items;
    return weighing.has_failed ? -1 : (int64_t)shares.count;
}
