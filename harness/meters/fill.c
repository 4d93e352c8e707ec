#include "meters/fill.h"

#include "base/limits.h"
#include "base/used_pages.h"

#include <string.h>
#include <unistd.h>

enum { LARGEST_GAP = 2 << 20, FIRST_PIECE = 4096, LARGEST_PIECE = 64 * 1024 };

/* From one end of `within`. What cannot be read is not blank. */
static size_t blank_bytes(memory *memory, span within, bool from_top, unsigned char blank) {
    static unsigned char piece[LARGEST_PIECE];
    size_t found = 0, total = within.end - within.start;
    for (size_t size = FIRST_PIECE; found < total; found += size, size = LARGEST_PIECE) {
        size = smaller(size, total - found);
        if (!memory_read(memory, from_top ? within.end - found - size : within.start + found, piece,
                         size)) {
            break;
        }
        if (piece[0] != blank || memcmp(piece, piece + 1, size - 1) != 0) {
            size_t more = 0;
            while (piece[from_top ? size - 1 - more : more] == blank) {
                more++;
            }
            return found + more;
        }
    }
    return found;
}

/* A huge page is what one page of addresses maps: 2 MiB with pages of 4 KiB, and 512 MiB with 64.
 */
static size_t huge_page_size(void) {
    size_t page = (size_t)getpagesize();
    return page / sizeof(uintptr_t) * page;
}

/* A page of any size is aligned to it. */
static size_t largest_page_at(uintptr_t edge, span run) {
    return smaller(smaller(edge & -edge, huge_page_size()), run.end - run.start);
}

static span without_blank_edges(span run, span whole, memory *memory) {
    if (run.end < whole.end) {
        run.end -=
            blank_bytes(memory, (span){run.end - largest_page_at(run.end, run), run.end}, true, 0);
    }
    if (run.start > whole.start) {
        run.start += blank_bytes(
            memory, (span){run.start, run.start + largest_page_at(run.start, run)}, false, 0);
    }
    return run;
}

/* The last place goes to the highest run so far. */
static void note_run(uintptr_t start, uintptr_t end, void *context) {
    fill *fill = context;
    fill->in_pages += (int64_t)(end - start);
    bool is_top = end == fill->whole.end;
    if (fill->run_count < RUNS_KEPT || !is_top) {
        fill->run_count += fill->run_count < RUNS_KEPT;
        fill->runs[fill->run_count - 1] = (span){start, end};
    }
}

static void follow_edges(fill *fill, span before, span now, uintptr_t *furthest) {
    bool is_same_run = before.start <= now.end && now.start <= before.end;
    uintptr_t up = !is_same_run           ? now.end - now.start
                   : now.end > before.end ? now.end - before.end
                                          : 0;
    uintptr_t down = is_same_run && now.start < before.start ? before.start - now.start : 0;
    if (up > *furthest || down > *furthest) {
        *furthest = up > down ? up : down;
        fill->frontier = up > down ? now.end - 1 : now.start;
    }
}

static int64_t level_of_runs(fill *fill, memory *memory) {
    int64_t level = fill->in_pages;
    uintptr_t furthest = fill->frontier = 0;
    for (size_t i = 0; i < fill->run_count; i++) {
        span run = fill->runs[i], used = without_blank_edges(run, fill->whole, memory);
        level -= (int64_t)((run.end - run.start) - (used.end - used.start));
        fill->reach = run.end < fill->whole.end ? used.end : fill->reach;
        follow_edges(fill, fill->used[i], used, &furthest);
        fill->used[i] = used;
    }
    return level;
}

/* Its pages say nothing, so this follows what the program has written over the allocator's byte. */
static int64_t level_of_writing(fill *fill, memory *memory) {
    uintptr_t end = fill->written_end ? fill->written_end : fill->whole.start, before;
    do {
        before = end;
        span ahead = {end, smaller(end + LARGEST_GAP, fill->whole.end)};
        end = ahead.end - blank_bytes(memory, ahead, true, fill->blank);
    } while (end > before);
    fill->reach = fill->written_end = end;
    return (int64_t)(end - fill->whole.start);
}

void fill_measure(fill *fill, memory *memory, bool has_faulted) {
    int64_t pages_before = fill->in_pages;
    if (has_faulted && !fill->written_end) {
        fill->in_pages = 0;
        fill->run_count = 0;
        used_pages_each(memory->page_map, fill->whole.start, fill->whole.end, note_run, fill);
    }
    bool is_all_touched = fill->in_pages == (int64_t)(fill->whole.end - fill->whole.start);
    bool is_perturbed = fill->written_end || (fill->blank && is_all_touched && pages_before == 0);
    int64_t level = (is_perturbed ? level_of_writing : level_of_runs)(fill, memory);
    fill->level = level > fill->level || fill->in_pages < pages_before ? level : fill->level;
}
