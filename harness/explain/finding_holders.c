#include "explain/finding_holders.h"

#include "base/list.h"
#include "explain/holders/search.h"
#include "meters/touched.h"
#include "model/verdict_names.h"

static const char *why_unsearchable(const finding *finding) {
    const meter *meter = finding->meter;
    if (meter == &threads_meter) {
        return "a thread stays until it is joined or detached, whatever points to it";
    }
    if (meter != &heap_meter && !meter->is_pool && !meter->handles) {
        return "they are not searched for on this meter, whose memory the host cannot read";
    }
    return NULL;
}

void holders_find(finding *findings, bool is_last, arena *arena) {
    LIST(question) questions = {0};
    for (finding *each = findings; each; each = each->next) {
        for (size_t i = 0; i < each->site_count; i++) {
            question asked = {each->sites[i].stack, each->meter, .is_minor = i >= MAX_SITES};
            if (same_string(each->reason, PEAK_REASON) ||
                (each->meter->is_of_reserves && touched_filling(asked.stack).is_static)) {
                continue;
            }
            if (!each->sites[i].holder && why_unsearchable(each)) {
                each->holder_note = why_unsearchable(each);
            } else if (!each->sites[i].holder) {
                (void)LIST_ADD(questions, asked);
            }
        }
    }
    if (questions.count > 0) {
        holders_search(questions.items, questions.count, is_last, arena);
    }
    size_t next = 0;
    for (finding *each = findings; each; each = each->next) {
        for (size_t i = 0; i < each->site_count && next < questions.count; i++) {
            const question *answer = &questions.items[next];
            if (answer->stack == each->sites[i].stack && answer->meter == each->meter) {
                each->sites[i].holder = answer->holder;
                each->holder_note =
                    each->holder_note || answer->is_minor ? each->holder_note : answer->note;
                next++;
            }
        }
    }
    LIST_RELEASE(questions);
}
