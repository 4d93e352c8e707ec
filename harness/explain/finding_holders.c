#include "explain/finding_holders.h"

#include "explain/holders/search.h"

/* The heap, mappings, and OpenCL's memory and objects. */
enum { MOST_QUESTIONS = 4 * MAX_SITES };

static const char *why_unsearchable(const finding *finding) {
    const meter *meter = finding->meter;
    if (meter == &threads_meter) {
        return "a thread stays until it is joined or detached, whatever points to it";
    }
    if (meter != &heap_meter && !meter->is_pool && meter != &mmap_meter && !meter->handles) {
        return "they are not searched for on this meter, whose memory the host cannot read";
    }
    return NULL;
}

void holders_find(finding *findings, arena *arena) {
    /* Only one loop runs at a time, and its thread may have little stack. */
    static question questions[MOST_QUESTIONS];
    static struct {
        finding *finding;
        blamed_site *site;
    } askers[MOST_QUESTIONS];
    size_t count = 0;
    for (finding *each = findings; each; each = each->next) {
        for (size_t i = 0; i < each->site_count; i++) {
            if (!each->sites[i].holder && why_unsearchable(each)) {
                each->holder_note = why_unsearchable(each);
            } else if (!each->sites[i].holder && count < MOST_QUESTIONS) {
                askers[count].finding = each;
                askers[count].site = &each->sites[i];
                questions[count++] =
                    (question){.stack = each->sites[i].stack, .meter = each->meter};
            }
        }
    }
    if (count > 0) {
        holders_search(questions, count, arena);
    }
    for (size_t i = 0; i < count; i++) {
        askers[i].site->holder = questions[i].holder;
        if (!askers[i].finding->holder_note) {
            askers[i].finding->holder_note = questions[i].note;
        }
    }
}
