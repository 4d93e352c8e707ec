#include "hooks/heap/profile.h"

#include "base/hash.h"
#include "base/pages.h"
#include "hooks/heap/block_table.h"
#include "hooks/heap/blocks.h"
#include "stacks/capture.h"
#include "stacks/lasting.h"

#include <string.h>

/* One block in so many bytes is a sample, or in more once the table would fill. */
enum { SMALLEST_QUANTUM = 256 * 1024, PLACES = 1 << 15, PLACES_TRIED = 8 };

/* A record has these from its lowest bit up, and then the bytes that it stands for, in KiB. */
enum { LINE_BITS = 12, LINES = 1 << LINE_BITS, SIZE_BITS = 20 };

static struct tables {
    _Atomic uintptr_t blocks[PLACES]; /* inverted, so as to hide no lost one */
    _Atomic uint64_t records[PLACES];
    const stack *_Atomic lines[LINES];
    _Atomic int64_t sizes[LINES];
    _Atomic uint64_t lines_by_position[LINES];
} * _Atomic tables;

static allocation_listener *listener;
static bool is_in_python;
static _Atomic int64_t level;

void profile_start(allocation_listener *to_tell, bool is_python) {
    listener = to_tell;
    is_in_python = is_python;
    this_thread.until_sample = SMALLEST_QUANTUM;
    tables = pages_map(sizeof *tables);
}

static size_t quantum(void) {
    int64_t share = LOAD(level) / (PLACES / 4);
    return share > SMALLEST_QUANTUM ? (size_t)share : SMALLEST_QUANTUM;
}

bool profile_wants(size_t size) {
    size_t *until = &this_thread.until_sample;
    if (!LOAD(tables)) {
        *until = SIZE_MAX;
        return false;
    }
    size_t step = quantum();
    if (size >= step || size < *until) {
        *until -= size < step ? size : 0;
        return size >= step;
    }
    /* At even distances it could pick the same block of every step. */
    static THREAD_LOCAL uint64_t draw;
    draw = hash_add(draw, size);
    size_t next = *until + step / 2 + (draw >> 16) % step;
    *until = next > size ? next - size : 0;
    return true;
}

static size_t number_of(const stack *line) {
    for (size_t i = 0; line && i < PLACES_TRIED; i++) {
        size_t number = 1 + (hash_add(0, (uintptr_t)line) + i) % (LINES - 1);
        const stack *there = NULL;
        if (atomic_compare_exchange_strong(&tables->lines[number], &there, line) || there == line) {
            return number;
        }
    }
    return 0;
}

/* 0 if it is unknown. Python's frames are much quicker to compare than a stack is to take. */
static size_t current_line(void) {
    if (is_in_python && !python_frames_layout()) {
        return 0;
    }
    uint64_t position = python_position(MAX_PYTHON_DEPTH);
    _Atomic uint64_t *known = &tables->lines_by_position[position % LINES];
    uint64_t entry = LOAD(*known);
    if (!position || (entry ^ position) >= LINES) {
        entry = position / LINES * LINES + number_of(lasting_line_take());
        STORE(*known, entry);
    }
    return entry % LINES;
}

static size_t size_code(size_t size) { return (size + 7) / 8 % (1 << SIZE_BITS); }

static void count(uint64_t record, int sign) {
    int64_t change = sign * (int64_t)(record >> (LINE_BITS + SIZE_BITS) << 10);
    tables->sizes[record % LINES] += change;
    level += change;
}

static size_t first_place(uintptr_t block) { return hash_add(0, block) % (PLACES - PLACES_TRIED); }

/* PLACES if there is none. */
static size_t place_of(uintptr_t block) {
    size_t first = first_place(block);
    for (size_t place = first; LOAD(tables) && place < first + PLACES_TRIED; place++) {
        if (LOAD(tables->blocks[place]) == ~block) {
            return place;
        }
    }
    return PLACES;
}

static void vacate(size_t place) {
    uint64_t record = atomic_exchange(&tables->records[place], 0);
    if (record) {
        count(record, -1);
        tables->blocks[place] = 0;
    }
}

void profile_remove(const void *block) {
    size_t place = place_of((uintptr_t)block);
    if (place < PLACES) {
        vacate(place);
    }
}

void profile_enter(const void *block, size_t size) {
    profile_remove(block);
    uint64_t weight = (size > quantum() ? size : quantum()) >> 10;
    uint64_t record = (weight << SIZE_BITS | size_code(size)) << LINE_BITS | current_line();
    size_t first = first_place((uintptr_t)block);
    for (size_t place = first; place < first + PLACES_TRIED; place++) {
        if (atomic_compare_exchange_strong(&tables->blocks[place], &(uintptr_t){0},
                                           ~(uintptr_t)block)) {
            count(record, 1);
            tables->records[place] = record;
            break;
        }
    }
    profile_tell(ALLOCATION_SAMPLED, size);
}

void profile_tell(allocation_event event, size_t size) {
    if (listener && !doing_own_work()) {
        listener(event, size);
    }
}

int64_t profile_level(void) { return level; }

/* Once the tables of blocks are given up, there is no telling. */
static void remove_freed(void) {
    for (size_t place = 0; place < PLACES && !block_table_gap(); place++) {
        uint64_t record = LOAD(tables->records[place]);
        if (record && size_code(blocks_size_at(~LOAD(tables->blocks[place]))) !=
                          (record >> LINE_BITS) % (1 << SIZE_BITS)) {
            vacate(place);
        }
    }
}

void profile_list(line_share shares[LINES_LISTED]) {
    memset(shares, 0, LINES_LISTED * sizeof *shares);
    if (!tables) {
        return;
    }
    remove_freed();
    for (size_t number = 1; number < LINES; number++) {
        line_share moving = {LOAD(tables->lines[number]), LOAD(tables->sizes[number])};
        for (size_t rank = 0; moving.size > 0 && rank < LINES_LISTED; rank++) {
            if (moving.size > shares[rank].size) {
                line_share displaced = shares[rank];
                shares[rank] = moving;
                moving = displaced;
            }
        }
    }
}

const stack *profile_line_of(uintptr_t block) {
    size_t place = place_of(block);
    return place < PLACES ? tables->lines[tables->records[place] % LINES] : NULL;
}
