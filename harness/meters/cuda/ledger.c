#include "meters/cuda/ledger.h"

#include "base/fork.h"
#include "base/handles.h"
#include "hooks/holdings.h"
#include "meters/cuda/inquiry.h"
#include "meters/cuda/libtorch.h"

#include <pthread.h>
#include <stdio.h>

typedef struct block_record {
    cuda_block block;
    origin origin;
    unsigned references;
    uint64_t address;
    bool is_reserve;   /* of a pool, and so not counted */
    bool is_libtorchs; /* likewise, and no gauge tells of it */
} block_record;

typedef struct name_record {
    uint64_t block;  /* 0 for memory that is not counted */
    uint64_t length; /* of a mapping */
    unsigned references;
} name_record;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
holdings cuda_totals;
static places levels;

/* Blocks are numbered, never twice alike, so a late reference to one that is gone finds nothing. */
static uint64_t blocks_made, blocks_settled;
static handles blocks, names[NAME_SPACES], released_earlier;

static void *add_record(handles *table, uint64_t key) {
    void *record = cuda_totals.loop ? handles_add(table, key) : NULL;
    if (!record && cuda_totals.loop) {
        cuda_totals.lost_count = true;
    }
    return record;
}

static void count(const block_record *record, int sign) {
    amount change = {sign * record->block.size, sign};
    if (record->is_libtorchs) {
        levels.of[record->block.place].of_libtorch += change.size;
        return;
    }
    if (record->is_reserve) {
        places_count_reserve(&levels, record->block.place, change.size);
        return;
    }
    holdings_count(&cuda_totals, record->origin, change);
    if (!record->origin.suppressed) {
        places_count(&levels, record->block.place, change);
    }
}

static void add_reference(uint64_t block) {
    block_record *record = handles_find(&blocks, block);
    if (record) {
        record->references++;
    }
}

static void drop_reference(uint64_t block) {
    block_record *record = handles_find(&blocks, block);
    if (record && --record->references == 0) {
        count(record, -1);
        handles_remove(&blocks, block);
    }
}

static name_record *find_name(cuda_name name) {
    return handles_find(&names[name.space], name.value);
}

static void drop_name(cuda_name name) {
    const name_record *record = find_name(name);
    for (unsigned i = 0; record && i < record->references; i++) {
        drop_reference(record->block);
    }
    handles_remove(&names[name.space], name.value);
}

/* The name takes over one reference to the block. If it stood for another, that one was freed in a
 * way that no call shows, as by a graph. */
static void give_name(cuda_name name, uint64_t block, uint64_t length) {
    name_record *record = find_name(name);
    if (record && record->block == block && name.space == BY_HANDLE) {
        record->references++;
        return;
    }
    drop_name(name);
    record = add_record(&names[name.space], name.value);
    if (record) {
        *record = (name_record){block, length, 1};
    }
}

void cuda_ledger_add(cuda_name name, cuda_block block) {
    origin origin = holdings_origin(&cuda_totals);
    /* With the driver's pool as its backend, libtorch asks for each tensor. */
    bool is_libtorchs =
        block.kind != MEMORY_STREAM_ORDERED && libtorch_is_asking(block.place == HOST_PLACE);
    pthread_mutex_lock(&mutex);
    block_record *record =
        holdings_is_current(&cuda_totals, origin) ? add_record(&blocks, ++blocks_made) : NULL;
    if (record) {
        *record = (block_record){block, origin, 1, name.value, is_libtorchs, is_libtorchs};
        count(record, 1);
        give_name(name, blocks_made, 0);
    }
    pthread_mutex_unlock(&mutex);
}

void cuda_ledger_add_empty(cuda_name name) {
    pthread_mutex_lock(&mutex);
    give_name(name, 0, 0);
    pthread_mutex_unlock(&mutex);
}

int64_t cuda_ledger_size_of(cuda_name name) {
    pthread_mutex_lock(&mutex);
    const name_record *named = find_name(name);
    const block_record *record = named ? handles_find(&blocks, named->block) : NULL;
    int64_t size = record ? record->block.size : named ? 0 : -1;
    pthread_mutex_unlock(&mutex);
    return size;
}

withdrawal cuda_ledger_withdraw(cuda_name name) {
    pthread_mutex_lock(&mutex);
    name_record *record = find_name(name);
    withdrawal withdrawn = {name, record != NULL, record ? record->block : 0};
    if (record && --record->references == 0) {
        handles_remove(&names[name.space], name.value);
    }
    pthread_mutex_unlock(&mutex);
    return withdrawn;
}

void cuda_ledger_conclude(withdrawal withdrawal, bool freed) {
    pthread_mutex_lock(&mutex);
    if (freed) {
        drop_reference(withdrawal.block);
    } else if (withdrawal.is_known) {
        give_name(withdrawal.name, withdrawal.block, 0);
    }
    pthread_mutex_unlock(&mutex);
}

void cuda_ledger_release_earlier(cuda_name name, unsigned place, int64_t size) {
    pthread_mutex_lock(&mutex);
    if (!handles_find(&released_earlier, name.value) && add_record(&released_earlier, name.value)) {
        places_release_earlier(&levels, place, size);
    }
    pthread_mutex_unlock(&mutex);
}

void cuda_ledger_map(uint64_t address, uint64_t length, uint64_t handle) {
    pthread_mutex_lock(&mutex);
    const name_record *mapped = find_name((cuda_name){BY_HANDLE, handle});
    uint64_t block = mapped ? mapped->block : 0;
    add_reference(block);
    give_name((cuda_name){BY_MAPPING, address}, block, length);
    pthread_mutex_unlock(&mutex);
}

typedef struct mapping_search {
    uint64_t address, block;
} mapping_search;

static void match_mapping(uint64_t start, void *record, void *context) {
    const name_record *mapping = record;
    mapping_search *search = context;
    if (search->address - start < mapping->length) {
        search->block = mapping->block;
    }
}

void cuda_ledger_retain(uint64_t handle, uint64_t mapped_address) {
    cuda_name name = {BY_HANDLE, handle};
    pthread_mutex_lock(&mutex);
    const name_record *known = find_name(name);
    mapping_search search = {mapped_address, known ? known->block : 0};
    if (!known) {
        handles_each(&names[BY_MAPPING], match_mapping, &search);
    }
    add_reference(search.block);
    give_name(name, search.block, 0);
    pthread_mutex_unlock(&mutex);
}

typedef struct unmapping {
    uint64_t start, end, unknown;
} unmapping;

static void unmap_if_inside(uint64_t start, void *record, void *context) {
    unmapping *range = context;
    if (start >= range->start && start < range->end) {
        uint64_t length = ((const name_record *)record)->length;
        range->unknown -= length < range->unknown ? length : range->unknown;
        drop_name((cuda_name){BY_MAPPING, start});
    }
}

uint64_t cuda_ledger_unmap(uint64_t address, uint64_t length) {
    unmapping range = {address, address + length, length};
    pthread_mutex_lock(&mutex);
    /* One call may cover several mappings. Only a gap between them needs the whole table. */
    name_record *next;
    while (range.unknown > 0 && (next = find_name((cuda_name){BY_MAPPING, address}))) {
        uint64_t start = address;
        address += next->length;
        unmap_if_inside(start, next, &range);
    }
    if (range.unknown > 0) {
        handles_each(&names[BY_MAPPING], unmap_if_inside, &range);
    }
    pthread_mutex_unlock(&mutex);
    return range.unknown;
}

typedef struct context_end {
    const void *context;
    name_space space;
} context_end;

static void drop_if_owned(uint64_t value, void *record, void *context) {
    const context_end *end = context;
    const block_record *named = handles_find(&blocks, ((const name_record *)record)->block);
    if (named && named->block.context && named->block.context == end->context) {
        drop_name((cuda_name){end->space, value});
    }
}

void cuda_ledger_drop_context(const void *context) {
    pthread_mutex_lock(&mutex);
    for (name_space space = 0; space < NAME_SPACES; space++) {
        handles_each(&names[space], drop_if_owned, &(context_end){context, space});
    }
    pthread_mutex_unlock(&mutex);
}

void cuda_ledger_note_refusal(size_t size) {
    if (!libtorch_is_asking(false)) { /* It then empties its cache, and asks again. */
        note_smallest(&cuda_totals.smallest_refused, size);
    }
}

/* The stream or the pool decides where a stream-ordered block lies, not the current context. */
static void locate(uint64_t number) {
    block_record *record = handles_find(&blocks, number);
    if (!record || record->block.kind != MEMORY_STREAM_ORDERED) {
        return;
    }
    block_record asked = *record;
    pthread_mutex_unlock(&mutex);
    inquire_about_address(asked.address, &asked.block);
    pthread_mutex_lock(&mutex);
    record = handles_find(&blocks, number);
    if (record) {
        count(record, -1);
        record->block.place = asked.block.place;
        count(record, 1);
    }
}

/* The level is exact whichever blocks these are. This only keeps the pools' stacks from being
 * blamed. The first turn takes a block that is all of the gain, as one new segment is. */
static void mark_reserves(uint64_t newest, int64_t gains[MAX_PLACES]) {
    for (int turn = 0; turn < 2; turn++) {
        for (uint64_t number = blocks_settled + 1; number <= newest; number++) {
            block_record *record = handles_find(&blocks, number);
            int64_t *gain = record && !record->is_reserve ? &gains[record->block.place] : NULL;
            if (gain && (turn == 0 ? record->block.size == *gain : record->block.size <= *gain)) {
                *gain -= record->block.size;
                count(record, -1);
                record->is_reserve = true;
                count(record, 1);
            }
        }
    }
}

void cuda_ledger_settle(const int64_t reserved[MAX_PLACES]) {
    int64_t gains[MAX_PLACES];
    pthread_mutex_lock(&mutex);
    uint64_t newest = blocks_made;
    for (uint64_t number = blocks_settled + 1; number <= newest; number++) {
        locate(number);
    }
    places_set_reserved(&levels, reserved, gains);
    mark_reserves(newest, gains);
    blocks_settled = newest;
    pthread_mutex_unlock(&mutex);
}

static void for_each_table(void (*visit)(handles *table, size_t record_size)) {
    visit(&blocks, sizeof(block_record));
    visit(&released_earlier, 0);
    for (name_space space = 0; space < NAME_SPACES; space++) {
        visit(&names[space], sizeof(name_record));
    }
}

static void abandon(handles *table, size_t record_size) {
    *table = (handles){.record_size = record_size};
}

static void empty(handles *table, size_t record_size) {
    buffer_release(&table->buckets);
    arena_release(&table->nodes);
    abandon(table, record_size);
}

void cuda_ledger_set_loop(bool running) {
    pthread_mutex_lock(&mutex);
    holdings_set_loop(&cuda_totals, running);
    for_each_table(empty);
    levels = (places){0};
    blocks_settled = blocks_made;
    pthread_mutex_unlock(&mutex);
}

reading cuda_ledger_read(void) {
    pthread_mutex_lock(&mutex);
    reading reading = holdings_add_mishaps(&cuda_totals, holdings_read(&cuda_totals));
    places_read(&levels, &reading);
    pthread_mutex_unlock(&mutex);
    return reading;
}

int64_t cuda_ledger_held_in(size_t place) { return levels.sites[SITES_PER_PLACE * place].size; }

int64_t cuda_ledger_libtorchs_in(size_t place) {
    pthread_mutex_lock(&mutex);
    int64_t size = levels.of[place].of_libtorch;
    pthread_mutex_unlock(&mutex);
    return size;
}

size_t cuda_ledger_sites(const amount **held) {
    pthread_mutex_lock(&mutex);
    size_t sites = SITES_PER_PLACE * levels.count;
    pthread_mutex_unlock(&mutex);
    *held = levels.sites;
    return sites;
}

typedef struct listener {
    void (*each)(void *context, const char *target);
    void *context;
} listener;

static void describe(uint64_t number, void *record, void *context) {
    (void)number;
    static const char *const kinds[] = {
        [MEMORY_PLAIN] = "device memory",    [MEMORY_PITCHED] = "pitched memory",
        [MEMORY_MANAGED] = "managed memory", [MEMORY_STREAM_ORDERED] = "stream-ordered memory",
        [MEMORY_VIRTUAL] = "virtual memory", [MEMORY_ARRAY] = "array",
        [MEMORY_PINNED] = "pinned memory",   [MEMORY_REGISTERED] = "registered memory",
    };
    const block_record *held = record;
    const listener *listener = context;
    char target[64];
    if (held->block.place == HOST_PLACE) {
        snprintf(target, sizeof target, "%s on the host", kinds[held->block.kind]);
    } else {
        snprintf(target, sizeof target, "%s on device %u", kinds[held->block.kind],
                 held->block.place - 1);
    }
    if (!held->origin.suppressed && !held->is_reserve) {
        listener->each(listener->context, target);
    }
}

void cuda_ledger_targets(void (*each)(void *context, const char *target), void *context) {
    pthread_mutex_lock(&mutex);
    handles_each(&blocks, describe, &(listener){each, context});
    pthread_mutex_unlock(&mutex);
}

/* Another thread may have been half way through a change. */
static void forget_the_loop(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    holdings_set_loop(&cuda_totals, false);
    for_each_table(abandon);
}
IN_FORKED_CHILD(forget_the_loop);
