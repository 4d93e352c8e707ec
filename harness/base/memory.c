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

/* "7f00-7f10 rw-p 00000000 08:01 1234   /path" */
static region parse_region(const char *line) {
    char *rest;
    region region = {.span.start = strtoul(line, &rest, 16)};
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

static bool list_regions(memory *memory, const char *path) {
    text maps = {0};
    bool listed = file_read(path, LONGEST_MAPS, &maps);
    for (const char *line = text_string(&maps); listed && *line; line = strchr(line, '\n') + 1) {
        listed = strchr(line, '\n') && LIST_ADD(memory->regions, parse_region(line));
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
    snprintf(path, sizeof path, "%s/maps", folder);
    return open_in(memory, folder, is_own) && buffer_reserve(&memory->copy, COPY_SIZE) &&
           list_regions(memory, path);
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

static void read_run(uintptr_t at, uintptr_t end, void *context) {
    const reader *reader = context;
    memory *memory = reader->memory;
    while (at < end) {
        if (!span_holds(memory->copied, at)) {
            size_t size = lower(COPY_SIZE, higher(end, reader->ahead) - at) / WORD * WORD;
            memory->copied = (span){at, at + copy_in(memory, at, memory->copy.data, size)};
        }
        if (!span_holds(memory->copied, at)) {
            memory->missed_some = true;
            return;
        }
        size_t size = lower(end, memory->copied.end) - at;
        reader->visit(at, (const uintptr_t *)memory->copy.data + (at - memory->copied.start) / WORD,
                      size / WORD, reader->context);
        at += size;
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
        if (region->may_hold_pointers && (region->is_file || part.start + COPY_SIZE < part.end)) {
            reader.ahead = 0;
            used_pages_each(memory->page_map, part.start, part.end, read_run, &reader);
        } else if (region->may_hold_pointers) {
            read_run(part.start, part.end, &reader);
        }
    }
}
