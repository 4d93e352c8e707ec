#include "explain/finding.h"

#include "base/list.h"
#include "explain/holders/search.h"
#include "meters/touched.h"

#include <stdlib.h>
#include <string.h>

static int faster_first(const void *a, const void *b) {
    const blamed_site *x = a, *y = b;
    double difference = y->growth[FIELD_SIZE] - x->growth[FIELD_SIZE];
    return difference != 0 ? (difference > 0) - (difference < 0)
                           : (x->stack < y->stack) - (x->stack > y->stack);
}

bool finding_add_site(finding *finding, blamed_site site, arena *arena) {
    return ARENA_ADD(arena, finding->sites, finding->site_count, site);
}

static void sort_sites(finding *finding, size_t count) {
    if (count > 1) {
        qsort(finding->sites, count, sizeof *finding->sites, faster_first);
    }
}

void finding_sort_sites(finding *finding) { sort_sites(finding, finding->site_count); }

bool findings_add(finding **list, const meter *meter, const meter_history *history,
                  const assessment *assessment, arena *arena) {
    const attribution *blamed = &assessment->attribution;
    finding *added = arena_take(arena, sizeof *added);
    if (!added) {
        return false;
    }
    /* A pool's finding leads, since what its arrays keep on the heap is the smaller part. */
    while (*list && ((*list)->meter->is_pool || !meter->is_pool)) {
        list = &(*list)->next;
    }
    added->next = *list;
    added->meter = meter;
    added->history = history;
    added->reason = assessment->reason;
    added->is_unproven = blamed->context.criterion == RECENT || assessment->reason == REASON_PEAK;
    memcpy(added->growth, blamed->growth, sizeof added->growth);
    for (share each = {.of_stack = history->stacks}; each.of_stack;
         each.of_stack = each.of_stack->next) {
        if (attribution_blames(blamed, &each)) {
            blamed_site site = {{each.growth[FIELD_SIZE], each.growth[FIELD_COUNT]},
                                .stack = each.of_stack->stack};
            finding_add_site(added, site, arena);
        }
    }
    sort_sites(added, added->site_count);
    *list = added;
    return true;
}

finding *finding_for(finding *findings, const meter *meter) {
    while (findings && findings->meter != meter) {
        findings = findings->next;
    }
    return findings;
}

void findings_give_descriptors_sites(finding **list, arena *arena) {
    finding *descriptors = finding_for(*list, &fds_meter);
    const finding *heap = finding_for(*list, &heap_meter);
    for (size_t i = 0; descriptors && heap && i < heap->site_count; i++) {
        blamed_site site = heap->sites[i];
        site.growth[FIELD_SIZE] = site.growth[FIELD_COUNT];
        if (site.holder && site.holder->has_descriptors) {
            finding_add_site(descriptors, site, arena);
        }
    }
    while (*list && *list != heap) {
        list = &(*list)->next;
    }
    *list = *list ? (*list)->next : NULL;
}

reason findings_reason(const finding *findings) {
    while (findings->next && verdict_for(findings->reason) != LEAKLOOP_LEAK) {
        findings = findings->next;
    }
    return findings->reason;
}

bool findings_blame(const finding *findings, const stack *stack) {
    for (const finding *each = findings; each; each = each->next) {
        for (size_t i = 0; i < each->site_count; i++) {
            if (each->sites[i].stack == stack) {
                return true;
            }
        }
    }
    return false;
}

typedef struct target_list {
    finding *finding;
    arena *arena;
} target_list;

static void add_target(void *context, const char *name) {
    const target_list *list = context;
    target *targets = list->finding->targets;
    size_t *count = &list->finding->target_count, place = 0;
    while (place < *count && strcmp(targets[place].name, name) != 0) {
        place++;
    }
    if (place == *count) {
        const char *kept = place < MAX_TARGETS ? arena_copy(list->arena, name, strlen(name)) : NULL;
        if (!kept) {
            return;
        }
        targets[(*count)++] = (target){kept, 0};
    }
    for (targets[place].count++; place > 0 && targets[place].count > targets[place - 1].count;
         place--) {
        target overtaken = targets[place - 1];
        targets[place - 1] = targets[place];
        targets[place] = overtaken;
    }
}

void finding_list_targets(finding *finding, arena *arena) {
    if (finding->meter->targets) {
        finding->meter->targets(add_target, &(target_list){finding, arena});
    }
}

static bool read_the_same(trace a, trace b) {
    for (size_t i = 0; a.depth == b.depth && i < a.depth; i++) {
        const frame *x = &a.frames[i], *y = &b.frames[i];
        bool same_place = x->line ? x->line == y->line && same_string(x->file, y->file)
                                  : x->offset == y->offset && x->module == y->module;
        if (!same_place || !same_string(x->function, y->function)) {
            return false;
        }
    }
    return a.depth == b.depth;
}

void finding_name_sites(finding *finding, arena *arena) {
    size_t count = 0;
    for (size_t i = 0; i < finding->site_count; i++) {
        blamed_site site = finding->sites[i], *same = finding->sites;
        if (count < MAX_SITES) {
            site.trace = symbols_of(site.stack, arena);
        } else {
            same += count;
        }
        while (same < finding->sites + count && !read_the_same(same->trace, site.trace)) {
            same++;
        }
        if (same == finding->sites + count) {
            finding->sites[count++] = site;
        } else {
            same->growth[FIELD_SIZE] += site.growth[FIELD_SIZE];
            same->growth[FIELD_COUNT] += site.growth[FIELD_COUNT];
            same->holder = same->holder ? same->holder : site.holder;
        }
    }
    finding->site_count = count;
    sort_sites(finding, count < MAX_SITES ? count : MAX_SITES);
}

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
            if (each->has_holders || each->reason == REASON_PEAK ||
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
                bool tells = !answer->holder || !answer->holder->is_interpreters;
                const char *note = tells ? answer->note : "no variable was found that keeps it";
                each->sites[i].holder = tells ? answer->holder : NULL;
                each->holder_note =
                    each->holder_note || answer->is_minor ? each->holder_note : note;
                next++;
            }
        }
    }
    LIST_RELEASE(questions);
}
