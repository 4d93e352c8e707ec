#include "cli/report/group_facts.h"

#include "cli/report/wording.h"
#include "cli/support/numbering.h"
#include "cli/support/store.h"

typedef struct fact_tally {
    group_facts facts;
    group *holders; /* of each fact */
    numbering known;
    arena *arena;
} fact_tally;

static void tally_fact(fact_tally *tally, member holder, const char *label, const char *value) {
    arena *arena = tally->arena;
    group_facts *facts = &tally->facts;
    const char *name = store_format(arena, "%s\n%s", label, value);
    size_t index = numbering_take(&tally->known, name, facts->count);
    if (index == facts->count) {
        facts->items = store_grow(arena, facts->items, index, sizeof(group_fact));
        tally->holders = store_grow(arena, tally->holders, index, sizeof(group));
        facts->items[facts->count++] = (group_fact){label, value, ""};
    }
    group_add(&tally->holders[index], holder, arena);
}

/* A bisect finds the first leak of one loop. So the best loop has no other cause, and was the first
 * to show this one. */
static const entry *entry_to_bisect(const group *group) {
    const entry *best = NULL;
    for (size_t i = 0; i < group->count; i++) {
        const entry *each = group->members[i].entry;
        if (each->leaks_since != 0 && (!best || each->loop->cause_count < best->loop->cause_count ||
                                       (each->loop->cause_count == best->loop->cause_count &&
                                        each->leaks_since < best->leaks_since))) {
            best = each;
        }
    }
    return best;
}

static void tally_member(fact_tally *tally, member each, const entry *leader,
                         const entry *bisected) {
    const entry *entry = each.entry;
    if (entry->caveat) {
        tally_fact(tally, each, CAVEAT_LABEL, entry->caveat);
    }
    for (size_t i = 0; i < entry->fact_count && entry->category != CATEGORY_KNOWN; i++) {
        const char *label = entry->facts[i].label;
        if ((entry == bisected || strcmp(label, BISECT_LABEL) != 0) &&
            (entry == leader || strcmp(label, TEST_LABEL) != 0)) {
            tally_fact(tally, each, label, entry->facts[i].value);
        }
    }
}

/* The cause is told with the leader's figures, which the others need not share. */
static void tally_growth(fact_tally *tally, const group *group) {
    const leak_cause *fastest = group->members->cause;
    member slowest = *group->members;
    for (const member *each = group->members; each < group->members + group->count; each++) {
        if (!same_meter(each->cause->meter, fastest->meter)) {
            tally_fact(tally, *each, "Another meter", each->cause->meter.name);
        } else if (each->cause->rate.size < slowest.cause->rate.size) {
            slowest = *each;
        }
    }
    const char *least = word_rate(slowest.cause->rate, fastest->meter, tally->arena);
    if (strcmp(least, word_rate(fastest->rate, fastest->meter, tally->arena)) != 0) {
        tally_fact(tally, slowest, "Slowest", least);
    }
}

static const char *origin_of(member each, arena *arena) {
    return each.cause->origin ? word_frame(each.cause->origin, arena) : "";
}

static const char *target_of(member each, arena *arena) {
    (void)arena;
    const leak_finding *finding = finding_on(each.entry->loop, each.cause->meter);
    return finding && finding->target_count > 0 ? finding->targets->name : "";
}

static void tally_differences(fact_tally *tally, const group *group, const char *label,
                              const char *(*trait)(member, arena *)) {
    const char *told = trait(*group->members, tally->arena);
    for (size_t i = 1; i < group->count; i++) {
        const char *value = trait(group->members[i], tally->arena);
        if (*value && strcmp(value, told) != 0) {
            tally_fact(tally, group->members[i], label, value);
        }
    }
}

group_facts group_facts_gather(const group *group, arena *arena) {
    fact_tally tally = {.arena = arena};
    if (group->count > 1 && !group_leader(group)->loop->scenario) {
        tally_growth(&tally, group);
        tally_differences(&tally, group, "Another origin", origin_of);
        tally_differences(&tally, group, "Also left behind", target_of);
    }
    const entry *bisected = entry_to_bisect(group);
    for (size_t i = 0; i < group->count; i++) {
        tally_member(&tally, group->members[i], group_leader(group), bisected);
    }
    for (size_t i = 0; i < tally.facts.count; i++) {
        if (tally.holders[i].count < group->count &&
            !labels_a_command(tally.facts.items[i].label)) {
            tally.facts.items[i].loops = group_titles(&tally.holders[i], LOOPS_NAMED, arena);
        }
    }
    numbering_release(&tally.known);
    return tally.facts;
}
