#include "cli/report/groups.h"

#include "cli/support/numbering.h"
#include "cli/support/store.h"
#include "result/causes.h"
#include "result/words.h"

#include <math.h>
#include <stdlib.h>

enum { LONGEST_TITLE = 300 };

void group_add(group *group, member added, arena *arena) {
    group->members = store_grow(arena, group->members, group->count, sizeof added);
    group->members[group->count++] = added;
}

static group *group_at(report *report, size_t index) {
    if (index == report->group_count) {
        report->groups = store_grow(report->arena, report->groups, index, sizeof(group));
        report->group_count++;
    }
    return &report->groups[index];
}

static const char *identity(const entry *entry, const leak_cause *cause, arena *arena) {
    const loop_result *loop = entry->loop;
    text key = {0};
    text_format(&key, "%d %d\n%s\n", entry->category, entry->counts_as,
                loop->verdict == LEAKLOOP_LEAK ? "" : entry->summary);
    cause_add_key(&key, cause);
    /* With neither a holder nor a place, only a loop's own ranks and lanes are surely alike. */
    if (!cause->at && !*cause->key) {
        text_format(&key, "%s\n%s", loop->id.name, cause->meter.name);
    }
    return store_text(arena, &key);
}

/* For each holder, the first cause that has found a line which stores into it. */
typedef struct stores {
    numbering by_holder;
    const char **identities;
    size_t count;
} stores;

static void note_stores(stores *stores, const entry *entry, arena *arena) {
    for (size_t i = 0; entry->loop && i < entry->loop->cause_count; i++) {
        const leak_cause *cause = &entry->loop->causes[i];
        leak_cause anywhere = *cause;
        anywhere.holder.lacks_store = true;
        if (*cause->key && !cause->holder.lacks_store &&
            numbering_take(&stores->by_holder, identity(entry, &anywhere, arena), stores->count) ==
                stores->count) {
            STORE_ADD(arena, stores->identities, stores->count, identity(entry, cause, arena));
        }
    }
}

static void add_causes(report *report, const entry *entry, numbering *known, stores *stores) {
    arena *arena = report->arena;
    for (size_t i = 0; i < entry->loop->cause_count; i++) {
        const leak_cause *cause = &entry->loop->causes[i];
        const char *name = identity(entry, cause, arena);
        /* A short loop may miss the store that a longer one has seen. */
        size_t store = cause->holder.lacks_store
                           ? numbering_take(&stores->by_holder, name, stores->count)
                           : stores->count;
        name = store < stores->count ? stores->identities[store] : name;
        group *group = group_at(report, numbering_take(known, name, report->group_count));
        /* What one result tells apart stays apart. */
        if (group->count > 0 && group->members[group->count - 1].entry == entry) {
            name = store_format(arena, "%s\n%zu", name, i);
            group = group_at(report, numbering_take(known, name, report->group_count));
        }
        group_add(group, (member){entry, cause}, arena);
    }
}

static int by_simplicity(const void *a, const void *b) {
    const loop_result *x = ((const member *)a)->entry->loop, *y = ((const member *)b)->entry->loop;
    int order = compare_numbers(x->scenario ? x->scenario->changes : INFINITY,
                                y->scenario ? y->scenario->changes : INFINITY);
    return order ? order : compare_numbers(x->started_us, y->started_us);
}

static bool leads_rather(const leak_cause *a, const leak_cause *b) {
    return a->holder.lacks_store != b->holder.lacks_store
               ? b->holder.lacks_store
               : same_meter(a->meter, b->meter) && a->rate.size > b->rate.size;
}

/* Among those that have the line to change, if any has. */
static void put_fastest_first(group *group) {
    member *members = group->members, *fastest = members;
    for (member *each = members + 1; each < members + group->count; each++) {
        if (leads_rather(each->cause, fastest->cause)) {
            fastest = each;
        }
    }
    member leader = *fastest;
    memmove(members + 1, members, (size_t)(fastest - members) * sizeof leader);
    *members = leader;
}

void groups_gather(report *report) {
    numbering known = {0};
    stores stores = {0};
    for (size_t i = 0; i < report->entry_count; i++) {
        note_stores(&stores, &report->entries[i], report->arena);
    }
    for (size_t i = 0; i < report->entry_count; i++) {
        const entry *entry = &report->entries[i];
        if (entry->loop && entry->loop->cause_count > 0) {
            add_causes(report, entry, &known, &stores);
        } else {
            group_add(group_at(report, report->group_count), (member){entry, NULL}, report->arena);
        }
    }
    numbering_release(&known);
    numbering_release(&stores.by_holder);
    for (size_t i = 0; i < report->group_count; i++) {
        group *each = &report->groups[i];
        if (!each->members->cause) {
            continue;
        }
        if (group_leader(each)->loop->scenario) {
            qsort(each->members, each->count, sizeof(member), by_simplicity);
        } else {
            put_fastest_first(each);
        }
    }
}

size_t groups_of_category(const report *report, const group *first) {
    const group *end = first;
    while (end < report->groups + report->group_count &&
           group_leader(end)->category == group_leader(first)->category) {
        end++;
    }
    return (size_t)(end - first);
}

const char *group_titles(const group *group, size_t most, arena *arena) {
    text titles = {0};
    size_t named = 0;
    for (; named < group->count && named < most; named++) {
        text_add(&titles, named > 0 ? ", " : "");
        text_add(&titles,
                 store_shortened(arena, group->members[named].entry->title, LONGEST_TITLE));
    }
    if (named < group->count) {
        text_format(&titles, " and %zu more", group->count - named);
    }
    return store_text(arena, &titles);
}

void group_add_cause(text *out, const group *group, const char *indent) {
    if (group->members->cause) {
        /* Each loop gets there by its own callers. */
        words_add_cause(out, group_leader(group)->loop, group->members->cause, indent,
                        group->count == 1);
    }
}
