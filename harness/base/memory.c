#include "base/memory.h"

#include "base/files.h"
#include "base/used_pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { WORD = sizeof(uintptr_t), COPY_SIZE = 64 * 1024, LONGEST_MAPS = 64 << 20 };

/* How much untouched memory is read for want of a page map. A sandbox may commit all of it. */
enum { MOST_READ_BLINDLY = 256 << 20 };

enum { PAGES_AT_ONCE = 512, SWAPPED_BIT = 62, FARTHEST_GUARD = 256 << 20 };

/* "7f00-7f10 rw-p 00000000 08:01 1234   /path" */
static region parse_region(const char *line) {
    char *rest;
    region region = {.span.start = strtoul(line, &rest, 16), .most_used = SIZE_MAX};
    region.span.end = strtoul(rest + 1, &rest, 16);
    const char *path = rest;
    for (int field = 0; field < 4; field++) {
        path += strspn(path, " ");
        path += strcspn(path, " \n");
    }
    path += strspn(path, " ");
    region.is_device = starts_with(path, "anon_inode:") ||
                       (starts_with(path, "/dev/") && !starts_with(path, "/dev/zero") &&
                        !starts_with(path, "/dev/shm/"));
    region.is_file = *path == '/';
    region.is_shared = rest[4] == 's';
    region.is_closed = starts_with(rest, " ---");
    region.is_named = *path != '\n' && !starts_with(path, "[anon:");
    region.may_hold_pointers = !region.is_device && (!region.is_file || rest[2] == 'w');
    return region;
}

/* Of smaps, which has lines such as "Rss:   8 kB" after each region's own. */
static void parse_figure(const char *line, region *region) {
    bool is_first = starts_with(line, "Rss:");
    if ((is_first || starts_with(line, "Swap:")) && !region->is_file && !region->is_shared) {
        size_t bytes = 1024 * strtoul(strchr(line, ':') + 1, NULL, 10);
        region->most_used = is_first ? bytes : region->most_used + bytes;
    }
}

static bool list_regions(memory *memory, const char *path) {
    text maps = {0};
    bool listed = file_read(path, LONGEST_MAPS, &maps);
    for (const char *line = text_string(&maps); listed && *line; line = strchr(line, '\n') + 1) {
        bool is_figure = *line >= 'A' && *line <= 'Z' && memory->regions.count > 0;
        listed = strchr(line, '\n') && (is_figure || LIST_ADD(memory->regions, parse_region(line)));
        if (is_figure) {
            parse_figure(line, &memory->regions.items[memory->regions.count - 1]);
        }
    }
    text_release(&maps);
    return listed;
}

/* The file is slower, but works where a sandbox forbids the call, and on protected pages. */
static size_t copy_in(const memory *memory, uintptr_t address, void *into, size_t size) {
    struct iovec ours = {into, size}, theirs = {(void *)address, size};
    long copied = memory->prefers_file ? 0
                                       : syscall(SYS_process_vm_readv, syscall(SYS_gettid), &ours,
                                                 1L, &theirs, 1L, 0L);
    if (copied <= 0) {
        copied = pread(memory->file, into, size, (off_t)address);
    }
    return copied > 0 ? (size_t)copied : 0;
}

bool memory_read(memory *memory, uintptr_t address, void *into, size_t size) {
    for (size_t done = 0, copied; done < size; done += copied) {
        copied = copy_in(memory, address + done, (char *)into + done, size - done);
        if (copied == 0) {
            return false;
        }
    }
    return true;
}

#define OWN_FOLDER "/proc/thread-self"

static bool open_in(memory *memory, const char *folder, bool is_own) {
    char path[64];
    snprintf(path, sizeof path, "%s/pagemap", folder);
    *memory = (struct memory){.page_map = open(path, O_RDONLY | O_CLOEXEC)};
    snprintf(path, sizeof path, "%s/mem", folder);
    memory->file = open(path, O_RDONLY | O_CLOEXEC);
    /* The call would unshare each page of a child that it reads, and a sandbox may kill for it. */
    memory->prefers_file = !is_own || (memory->file >= 0 && prctl(PR_GET_SECCOMP) > 0);
    char probe;
    return memory_read(memory, (uintptr_t) "", &probe, sizeof probe);
}

static bool open_with_regions(memory *memory, const char *folder, bool is_own) {
    char path[64];
    bool is_open = open_in(memory, folder, is_own);
    snprintf(path, sizeof path, "%s/smaps", folder);
    if (memory->page_map >= 0 || access(path, R_OK) != 0) {
        snprintf(path, sizeof path, "%s/maps", folder);
    }
    return is_open && buffer_reserve(&memory->copy, COPY_SIZE) && list_regions(memory, path);
}

bool memory_open_briefly(memory *memory) { return open_in(memory, OWN_FOLDER, true); }

bool memory_open(memory *memory) { return open_with_regions(memory, OWN_FOLDER, true); }

bool memory_open_copy(memory *memory) { return open_with_regions(memory, OWN_FOLDER, false); }

bool memory_open_child(memory *memory, pid_t child) {
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d", child);
    return open_in(memory, folder, false);
}

void memory_close(memory *memory) {
    if (memory->page_map >= 0) {
        close(memory->page_map);
    }
    if (memory->file >= 0) {
        close(memory->file);
    }
    buffer_release(&memory->copy);
    LIST_RELEASE(memory->regions);
}

static size_t first_region_past(const memory *memory, uintptr_t address) {
    size_t low = 0, high = memory->regions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (memory->regions.items[middle].span.end <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const region *memory_region_at(const memory *memory, uintptr_t address) {
    size_t place = first_region_past(memory, address);
    bool found =
        place < memory->regions.count && span_holds(memory->regions.items[place].span, address);
    return found ? &memory->regions.items[place] : NULL;
}

typedef struct reader {
    memory *memory;
    uintptr_t ahead;
    words_visitor *visit;
    void *context;
} reader;

static uintptr_t lower(uintptr_t a, uintptr_t b) { return a < b ? a : b; }

static uintptr_t higher(uintptr_t a, uintptr_t b) { return a > b ? a : b; }

static size_t read_states(const memory *memory, uintptr_t start, uint64_t *states, size_t count) {
    off_t place = (off_t)(start / (uintptr_t)getpagesize() * sizeof *states);
    ssize_t bytes = pread(memory->page_map, states, count * sizeof *states, place);
    return bytes > 0 ? (size_t)bytes / sizeof *states : 0;
}

/* One from MADV_GUARD_INSTALL is no region of its own. It passes for swapped out, but cannot be
 * read.
 */
static bool is_guard(const memory *memory, uintptr_t page, uint64_t state) {
    char byte;
    return state >> SWAPPED_BIT == 1 && copy_in(memory, page, &byte, sizeof byte) == 0;
}

span memory_between_guards(const memory *memory, span room, uintptr_t address) {
    uintptr_t page = (uintptr_t)getpagesize(), own = address / page * page;
    uintptr_t at = own - lower(FARTHEST_GUARD, own - room.start / page * page);
    uint64_t states[PAGES_AT_ONCE];
    bool is_in_swap = false; /* Trying each page of such a run would bring it all back. */
    for (size_t count; at < lower(room.end, own + FARTHEST_GUARD) &&
                       (count = read_states(memory, at, states, PAGES_AT_ONCE));) {
        for (size_t i = 0; i < count && at < room.end; i++, at += page) {
            bool is_one = !is_in_swap && is_guard(memory, at, states[i]);
            is_in_swap = !is_one && states[i] >> SWAPPED_BIT == 1;
            if (is_one) {
                room = at < own ? (span){at + page, room.end} : (span){room.start, at};
            }
        }
    }
    return room;
}

static void read_run(uintptr_t at, uintptr_t end, void *context) {
    const reader *reader = context;
    memory *memory = reader->memory;
    while (at < end) {
        if (!span_holds(memory->copied, at)) {
            size_t size = lower(COPY_SIZE, higher(end, reader->ahead) - at) / WORD * WORD;
            memory->copied = (span){at, at + copy_in(memory, at, memory->copy.data, size)};
        }
        uint64_t state;
        if (!span_holds(memory->copied, at)) {
            if (!read_states(memory, at, &state, 1) || !is_guard(memory, at, state)) {
                memory->missed_some = true;
                return;
            }
            at += (uintptr_t)getpagesize() - at % (uintptr_t)getpagesize();
            continue;
        }
        size_t size = lower(end, memory->copied.end) - at;
        reader->visit(at, (const uintptr_t *)memory->copy.data + (at - memory->copied.start) / WORD,
                      size / WORD, reader->context);
        at += size;
    }
}

/* Returns whether any of it is not zero. */
static bool read_piece(uintptr_t start, reader *reader) {
    memory *memory = reader->memory;
    memory->copied = (span){0, 0};
    read_run(start, start + COPY_SIZE, reader);
    const char *bytes = memory->copy.data;
    return memory->copied.start == start && memory->copied.end == start + COPY_SIZE &&
           (*bytes || memcmp(bytes, bytes + 1, COPY_SIZE - 1) != 0);
}

/* For room that is mostly untouched. An arena fills from one end, but nothing proves it to be one.
 */
static void read_ends(span room, reader *reader) {
    reader->memory->missed_some = true;
    reader->ahead = 0;
    while (room.end - room.start >= COPY_SIZE && read_piece(room.start, reader)) {
        room.start += COPY_SIZE;
    }
    while (room.end - room.start >= COPY_SIZE && read_piece(room.end - COPY_SIZE, reader)) {
        room.end -= COPY_SIZE;
    }
}

void memory_each_word(memory *memory, span wanted, uintptr_t ahead, words_visitor *visit,
                      void *context) {
    wanted = (span){(wanted.start + WORD - 1) / WORD * WORD, wanted.end / WORD * WORD};
    reader reader = {memory, ahead, visit, context};
    if (span_holds(memory->copied, wanted.start) && wanted.end <= memory->copied.end) {
        read_run(wanted.start, wanted.end, &reader);
        return;
    }
    for (size_t i = first_region_past(memory, wanted.start);
         i < memory->regions.count && memory->regions.items[i].span.start < wanted.end; i++) {
        const region *region = &memory->regions.items[i];
        span part = {higher(wanted.start, region->span.start), lower(wanted.end, region->span.end)};
        reader.ahead = lower(ahead, region->span.end);
        if (region->most_used == 0) {
            continue;
        }
        size_t size = part.end - part.start;
        if (size - lower(size, region->most_used) > higher(MOST_READ_BLINDLY, size / 2)) {
            read_ends(part, &reader);
        } else if (region->may_hold_pointers &&
                   (region->is_file || part.start + COPY_SIZE < part.end)) {
            reader.ahead = 0;
            used_pages_each(memory->page_map, part.start, part.end, read_run, &reader);
        } else if (region->may_hold_pointers) {
            read_run(part.start, part.end, &reader);
        }
    }
}
