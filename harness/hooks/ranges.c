#include "hooks/ranges.h"

#include <string.h>

static range *items(const ranges *ranges) { return ranges->storage.data; }

/* The place of the highest range that starts below `address`. */
static size_t first_below(const ranges *ranges, uintptr_t address) {
    size_t low = 0, high = ranges->length;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (items(ranges)[middle].start < address) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

bool ranges_add(ranges *ranges, range added, ranges_observer *observe) {
    if (added.start >= added.end) {
        return true;
    }
    if (!buffer_reserve(&ranges->storage, (ranges->length + 1) * sizeof(range))) {
        return false;
    }
    size_t place = first_below(ranges, added.start);
    range *at = items(ranges) + place;
    memmove(at + 1, at, (ranges->length++ - place) * sizeof(range));
    *at = added;
    observe(at, 1);
    return true;
}

bool ranges_cut(ranges *ranges, uintptr_t start, uintptr_t end, ranges_observer *observe) {
    size_t first = first_below(ranges, end), past = first;
    for (; past < ranges->length && items(ranges)[past].end > start; past++) {
        observe(&items(ranges)[past], -1);
    }
    if (past == first) {
        return true;
    }
    range above = items(ranges)[first], below = items(ranges)[past - 1];
    memmove(items(ranges) + first, items(ranges) + past, (ranges->length - past) * sizeof(range));
    ranges->length -= past - first;
    above.start = end;
    above.has_origin = false;
    below.end = start;
    return ranges_add(ranges, above, observe) && ranges_add(ranges, below, observe);
}
