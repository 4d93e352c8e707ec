#include "cli/results/causes.h"

#include "cli/support/numbering.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"

#include <ctype.h>
#include <stdlib.h>

enum { MOST_CALLERS = 3 };

static meter_growth *also_on(const leak_cause *cause, meter_id meter) {
    for (size_t i = 0; i < cause->also_count; i++) {
        if (same_meter(cause->also[i].meter, meter)) {
            return &cause->also[i];
        }
    }
    return NULL;
}

static size_t first_cause_on(const loop_result *loop, meter_id meter) {
    size_t on_the_side = NO_CAUSE;
    for (size_t i = 0; i < loop->cause_count; i++) {
        if (same_meter(loop->causes[i].meter, meter)) {
            return i;
        }
        on_the_side = on_the_side == NO_CAUSE && also_on(&loop->causes[i], meter) ? i : on_the_side;
    }
    return on_the_side;
}

/* Sites with equal words are one bug. All lost blocks have the same holder, which tells nothing. */
static const char *group_key(const leak_site *site, arena *arena) {
    if (*site->holder.text && !site->holder.is_lost) {
        return site->holder.text;
    }
    const stack_frame *frame = leading_frame(site);
    return frame ? store_format(arena, "\n%s\n%s", frame->function, frame_identity(frame, arena))
                 : "";
}

/* A holder's counts differ from loop to loop. */
static const char *without_digits(const char *words, arena *arena) {
    char *key = store_array(arena, strlen(words) + 1, 1), *end = key;
    for (; *words; words++) {
        if (!isdigit((unsigned char)*words)) {
            *end++ = *words;
        }
    }
    return key;
}

static leak_cause cause_of_site(const leak_site *site, meter_id meter, arena *arena) {
    leak_cause cause = {meter, .pace = "", .process = "",
                        .key = without_digits(site->holder.text, arena), .holder = site->holder};
    const stack_frame *at = leading_frame(site);
    if (!at) {
        return cause;
    }
    /* Copies, because each frame's path is shortened once. */
    cause.at = store_array(arena, 1 + MOST_CALLERS, sizeof *at);
    *cause.at = *at;
    cause.callers = cause.at + 1;
    while (++at < site->frames + site->depth && cause.caller_count < MOST_CALLERS) {
        if (at->is_own) {
            cause.callers[cause.caller_count++] = *at;
        }
    }
    return cause;
}

static leak_cause cause_without_sites(const leak_finding *finding, arena *arena) {
    const char *key = finding->target_count > 0 ? store_format(arena, "%s %s", finding->meter.name,
                                                               finding->targets->name)
                                                : "";
    return (leak_cause){finding->meter, finding->rate, .pace = "",
                        .process = "",  .key = key,    .holder = {.text = "", .hint = ""}};
}

static void add_growth(leak_cause *cause, meter_id meter, growth_rate rate, arena *arena) {
    if (same_meter(cause->meter, meter)) {
        cause->rate.size += rate.size;
        cause->rate.blocks += rate.blocks;
        return;
    }
    meter_growth *other = also_on(cause, meter);
    if (!other) {
        cause->also = store_grow(arena, cause->also, cause->also_count, sizeof *cause->also);
        other = &cause->also[cause->also_count++];
        other->meter = meter;
    }
    other->rate.size += rate.size;
    other->rate.blocks += rate.blocks;
}

/* Each site may become a cause, and so may a meter that has none. */
static void make_room(loop_result *loop, finding_list growing, arena *arena) {
    size_t most = loop->cause_count + growing.count;
    for (size_t i = 0; i < growing.count; i++) {
        most += growing.items[i].site_count;
    }
    leak_cause *room = store_array(arena, most, sizeof *room);
    loop->causes = memcpy(room, loop->causes, loop->cause_count * sizeof *room);
}

typedef struct site_group {
    leak_site *first;
    double size;
} site_group;

static int by_size(const void *left, const void *right) {
    const site_group *a = left, *b = right;
    int order = compare_numbers(b->size, a->size);
    return order ? order : (a->first > b->first) - (a->first < b->first);
}

/* Returns the finding's sets of related sites, the largest first. */
static site_group *group_sites(const leak_finding *finding, size_t *count, arena *arena) {
    site_group *all = store_array(arena, finding->site_count, sizeof *all);
    numbering numbers = {0};
    *count = 0;
    for (leak_site *site = finding->sites; site < finding->sites + finding->site_count; site++) {
        site_group *each = &all[numbering_take(&numbers, group_key(site, arena), *count)];
        if (!each->first) {
            each->first = site;
            ++*count;
        }
        each->size += site->rate.size;
    }
    numbering_release(&numbers);
    qsort(all, *count, sizeof *all, by_size);
    return all;
}

/* `derived` numbers the causes by their sites' group_key, across meters. */
static void derive(loop_result *loop, leak_finding *finding, numbering *derived, arena *arena) {
    if (finding->site_count == 0) {
        loop->causes[loop->cause_count++] = cause_without_sites(finding, arena);
        return;
    }
    size_t first_new = loop->cause_count, count;
    const site_group *all = group_sites(finding, &count, arena);
    for (const site_group *each = all; each < all + count; each++) {
        size_t next = loop->cause_count;
        if (numbering_take(derived, group_key(each->first, arena), next) == next) {
            loop->causes[loop->cause_count++] = cause_of_site(each->first, finding->meter, arena);
        }
    }
    for (leak_site *site = finding->sites; site < finding->sites + finding->site_count; site++) {
        site->cause = numbering_take(derived, group_key(site, arena), NO_CAUSE);
        add_growth(&loop->causes[site->cause], finding->meter, site->rate, arena);
    }
    for (size_t i = first_new; i < loop->cause_count; i++) {
        leak_cause *cause = &loop->causes[i];
        if (count == 1) { /* The sites that a full list leaves out are most likely its own. */
            cause->rate = finding->rate;
        } else if (finding->rate.size > 0) {
            cause->share = cause->rate.size / finding->rate.size;
        }
    }
}

void causes_complete(loop_result *loop, arena *arena) {
    finding_list growing = growing_meters(loop);
    for (leak_cause *each = loop->causes; each < loop->causes + loop->cause_count; each++) {
        if (!*each->meter.name) {
            each->meter = growing.count > 0 ? growing.items->meter : (meter_id){"memory", true};
        }
    }
    make_room(loop, growing, arena);
    numbering derived = {0};
    for (size_t i = 0; i < growing.count; i++) {
        leak_finding *finding = &growing.items[i];
        if (first_cause_on(loop, finding->meter) == NO_CAUSE) {
            derive(loop, finding, &derived, arena);
        }
        finding->cause = first_cause_on(loop, finding->meter);
    }
    numbering_release(&derived);
}

const char *frame_identity(const stack_frame *frame, arena *arena) {
    return *frame->file ? store_format(arena, "%s\n%.0f", frame->file, frame->line)
                        : store_format(arena, "\n%s\n%s\n%s", frame->function,
                                       last_component(frame->module), frame->offset);
}
