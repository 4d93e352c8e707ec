#include "cli/results/upgrade.h"

#include "base/files.h"
#include "cli/results/merge.h"
#include "cli/support/numbering.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "result/causes.h"

#include <ctype.h>
#include <stdlib.h>

enum { MOST_CALLERS = 3 };

/* Sites with equal words are one bug. All lost blocks have the same holder, which tells nothing. */
static const char *group_key(const leak_site *site, arena *arena) {
    if (*site->holder.text && !holder_is_lost(&site->holder)) {
        return site->holder.text;
    }
    text key = {0};
    if (site->depth > 0) {
        text_format(&key, "\n%s\n", leading_frame(site)->function);
        frame_add_key(&key, leading_frame(site));
    }
    return store_text(arena, &key);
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
                        .process = "",  .key = key,    .holder = UNKNOWN_HOLDER};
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
        STORE_ADD(arena, loop->causes, loop->cause_count, cause_without_sites(finding, arena));
        return;
    }
    size_t first_new = loop->cause_count, count;
    const site_group *all = group_sites(finding, &count, arena);
    for (const site_group *each = all; each < all + count; each++) {
        size_t next = loop->cause_count;
        if (numbering_take(derived, group_key(each->first, arena), next) == next) {
            STORE_ADD(arena, loop->causes, loop->cause_count,
                      cause_of_site(each->first, finding->meter, arena));
        }
    }
    for (leak_site *site = finding->sites; site < finding->sites + finding->site_count; site++) {
        site->cause = numbering_take(derived, group_key(site, arena), NO_CAUSE);
        merge_growth(&loop->causes[site->cause], (meter_growth){finding->meter, site->rate}, arena);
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

static void derive_causes(loop_result *loop, arena *arena) {
    finding_list growing = growing_meters(loop);
    for (leak_cause *each = loop->causes; each < loop->causes + loop->cause_count; each++) {
        if (!*each->meter.name) {
            each->meter = growing.count > 0 ? growing.items->meter : (meter_id){"memory", true};
        }
    }
    numbering derived = {0};
    for (size_t i = 0; i < growing.count; i++) {
        leak_finding *finding = &growing.items[i];
        if (first_cause_on(loop, finding->meter) == NO_CAUSE) {
            derive(loop, finding, &derived, arena);
        }
    }
    numbering_release(&derived);
}

/* It was the second line of the message, after any on why the loop passes. */
static void take_explanation(loop_result *loop, const char *message, arena *arena) {
    const char *rest = message ? strchr(message, '\n') : NULL;
    text line = {0};
    while (rest && !*loop->explanation && text_take_line(&line, &rest)) {
        const char *words = text_string(&line) + strspn(text_string(&line), " ");
        words = store_format(arena, "%.*s", (int)strcspn(words, "\r"), words);
        loop->explanation = has_prefix(words, "--") ? "" : store_printable(arena, words);
    }
    text_release(&line);
}

/* They stood among what is unsettled. */
static void take_peaks_over_limit(loop_result *loop) {
    static const char words[] = " is over the limit of its peak, even without the leak";
    size_t kept = 0;
    for (size_t i = 0; i < loop->unsettled_count; i++) {
        const char *each = loop->unsettled[i];
        for (meter_record *meter = loop->meters; meter < loop->meters + loop->meter_count;
             meter++) {
            meter->is_over_peak_limit |= has_prefix(each, meter->meter.name) &&
                                         !strcmp(each + strlen(meter->meter.name), words);
        }
        if (!has_suffix(each, words)) {
            loop->unsettled[kept++] = each;
        }
    }
    loop->unsettled_count = kept;
}

void upgrade_frame(stack_frame *frame, const json_t *json) {
    if (!json_object_get(json, "own")) {
        frame->is_own =
            *frame->file && !is_system_path(frame->file) && !is_system_path(frame->module);
    }
}

void upgrade_result(loop_result *loop, const json_t *json, arena *arena) {
    loop->records_causes = loop->cause_count > 0;
    loop->records_unsettled = json_is_array(json_object_get(json, "unsettled"));
    if (!json_object_get(json, "explanation") && loop->verdict != LEAKLOOP_CLEAN &&
        loop->finding_count == 0) {
        take_explanation(loop, json_string_value(json_object_get(json, "message")), arena);
    }
    take_peaks_over_limit(loop);
    derive_causes(loop, arena);
}
