#include "base/used_pages.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PAGES_AT_ONCE = 512, PRESENT_OR_SWAPPED_SHIFT = 62, RUNS_AT_ONCE = 64 };

/* The kernel's PAGEMAP_SCAN, of Linux 6.7, which older headers lack. */
typedef struct page_scan {
    uint64_t size, flags, start, end, stopped_at, runs, room, most_pages;
    uint64_t inverted, all_of, any_of, reported;
} page_scan;

typedef struct page_run {
    uint64_t start, end, categories;
} page_run;

enum { PAGE_PRESENT = 1 << 3, PAGE_SWAPPED = 1 << 4, PAGE_OF_ZEROS = 1 << 5 };

#define SCAN_PAGES _IOWR('f', 16, page_scan)

/* Joins runs that touch, and keeps them within [start, end). */
typedef struct joiner {
    uintptr_t start, end, run_start, run_end;
    run_visitor *visit;
    void *context;
} joiner;

static void flush(const joiner *joiner) {
    uintptr_t start = joiner->run_start > joiner->start ? joiner->run_start : joiner->start;
    uintptr_t end = joiner->run_end < joiner->end ? joiner->run_end : joiner->end;
    if (start < end) {
        joiner->visit(start, end, joiner->context);
    }
}

static void add_run(joiner *joiner, uintptr_t start, uintptr_t end) {
    if (start != joiner->run_end) {
        flush(joiner);
        joiner->run_start = start;
    }
    joiner->run_end = end;
}

/* Both return how far they have come. This one passes over empty page tables at no cost. */
static uintptr_t scan(int page_map, uintptr_t at, uintptr_t end, joiner *joiner) {
    while (at < end) {
        page_run runs[RUNS_AT_ONCE] = {0};
        page_scan request = {.size = sizeof request,
                             .start = at,
                             .end = end,
                             .runs = (uintptr_t)runs,
                             .room = RUNS_AT_ONCE,
                             .inverted = PAGE_OF_ZEROS,
                             .all_of = PAGE_OF_ZEROS,
                             .any_of = PAGE_PRESENT | PAGE_SWAPPED};
        int count = ioctl(page_map, SCAN_PAGES, &request);
        if (count < 0 || request.stopped_at <= at) {
            break;
        }
        for (int i = 0; i < count; i++) {
            add_run(joiner, runs[i].start, runs[i].end);
        }
        at = request.stopped_at;
    }
    return at;
}

static uintptr_t read_states(int page_map, uintptr_t at, uintptr_t end, joiner *joiner) {
    uintptr_t page = (uintptr_t)getpagesize();
    while (at < end) {
        uint64_t states[PAGES_AT_ONCE];
        size_t wanted = (end - at) / page < PAGES_AT_ONCE ? (end - at) / page : PAGES_AT_ONCE;
        size_t bytes = wanted * sizeof *states;
        if (pread(page_map, states, bytes, (off_t)(at / page * sizeof *states)) != (ssize_t)bytes) {
            break;
        }
        for (size_t i = 0; i < wanted; i++, at += page) {
            if (states[i] >> PRESENT_OR_SWAPPED_SHIFT) {
                add_run(joiner, at, at + page);
            }
        }
    }
    return at;
}

int used_pages_open(void) { return open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC); }

void used_pages_each(int page_map, uintptr_t start, uintptr_t end, run_visitor *visit,
                     void *context) {
    uintptr_t page = (uintptr_t)getpagesize(), last = (end + page - 1) / page * page;
    joiner joiner = {start, end, .visit = visit, .context = context};
    uintptr_t at = scan(page_map, start - start % page, last, &joiner);
    at = read_states(page_map, at, last, &joiner);
    add_run(&joiner, at, last);
    flush(&joiner);
}
