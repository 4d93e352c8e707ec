#include "cli/report/worsening.h"

#include "cli/report/targets.h"
#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "model/exemptions.h"
#include "result/causes.h"
#include "verdict/attribution.h"
#include "verdict/same_holder.h"

#include <math.h>

/* A steady rate repeats to within a few percent. That of a container which doubles is known only to
 * within the second. */
static const double MARGIN = 1.2, WIDEST_MARGIN = 2.05;

/* What is compared: a cause or, with a result that records none, a function's sites on a meter. */
typedef struct bug {
    leak_cause cause;
    const struct bug *known_as; /* for those of `now` */
} bug;

typedef struct bugs {
    bug *items;
    size_t count;
} bugs;

static const stack_frame *place_of(const bug *bug) { return cause_place(&bug->cause); }

static void add_bug(bugs *all, leak_cause cause, arena *arena) {
    STORE_ADD(arena, all->items, all->count, (bug){cause, NULL});
}

static void add_site(bugs *all, meter_id meter, const leak_site *site, arena *arena) {
    leak_cause cause = {meter, site->rate, .key = meter.name,
                        .at = (stack_frame *)leading_frame(site), .holder = UNKNOWN_HOLDER};
    const stack_frame *frame = cause_place(&cause);
    for (size_t i = 0; i < all->count; i++) {
        leak_cause *each = &all->items[i].cause;
        if (same_meter(each->meter, meter) &&
            frames_share_function(place_of(&all->items[i]), frame) &&
            !strcmp(place_of(&all->items[i])->file, frame->file)) {
            each->rate.size += site->rate.size;
            each->rate.blocks += site->rate.blocks;
            return;
        }
    }
    add_bug(all, cause, arena);
}

static bugs bugs_of(const loop_result *loop, bool by_sites, arena *arena) {
    bugs all = {0};
    for (size_t i = 0; !by_sites && i < loop->cause_count; i++) {
        add_bug(&all, loop->causes[i], arena);
    }
    for (size_t i = 0; by_sites && i < loop->finding_count; i++) {
        const leak_finding *finding = &loop->findings[i];
        for (size_t k = 0; k < finding->site_count; k++) {
            add_site(&all, finding->meter, &finding->sites[k], arena);
        }
        if (finding->site_count == 0) {
            add_site(&all, finding->meter, &(leak_site){.rate = finding->rate}, arena);
        }
    }
    return all;
}

static bool is_taken(const bug *known, bugs now) {
    for (size_t i = 0; i < now.count; i++) {
        if (now.items[i].known_as == known) {
            return true;
        }
    }
    return false;
}

/* The best matches first. Each known bug excuses one, or any number of causes that are just like
 * it. */
static void match(bugs now, bugs before, bool by_sites) {
    for (int round = 0; round < 4; round++) {
        for (bug *each = now.items; each && each < now.items + now.count; each++) {
            for (size_t i = 0; !each->known_as && i < before.count; i++) {
                const bug *known = &before.items[i];
                int alike = cause_likeness(&each->cause, &known->cause, !by_sites);
                bool is_in_place = frames_share_function(place_of(each), place_of(known));
                bool fits = round == 0   ? alike == IDENTICAL && !is_taken(known, now)
                            : round == 1 ? alike == IDENTICAL && !by_sites
                                         : alike >= ALIKE && (is_in_place || round == 3) &&
                                               !is_taken(known, now);
                each->known_as = fits ? known : NULL;
            }
        }
    }
}

/* A short loop that was told of a holder may put it at another line, and with a lower rate. */
static void match_by_holder(bugs now, bugs before) {
    for (bug *each = now.items; each && each < now.items + now.count; each++) {
        for (size_t i = 0; !each->known_as && i < before.count; i++) {
            const bug *known = &before.items[i];
            bool fits = !strcmp(each->cause.holder.kind, "held") &&
                        !strcmp(each->cause.key, known->cause.key) && !is_taken(known, now);
            each->known_as = fits ? known : NULL;
        }
    }
}

static growth_rate rate_on(const leak_cause *cause, meter_id meter) {
    return cause_rate_on(cause, meter) ? *cause_rate_on(cause, meter) : (growth_rate){0, 0};
}

static bool was_unsettled(const loop_result *before, const char *mark) {
    for (size_t i = 0; i < before->unsettled_count; i++) {
        if (!strcmp(before->unsettled[i], mark)) {
            return true;
        }
    }
    return false;
}

/* The earlier loop ended before it could flag this. */
static bool was_growing(const loop_result *before, const bug *bug, meter_id meter, arena *arena) {
    const stack_frame *origin = bug->cause.origin ? bug->cause.origin : place_of(bug);
    text mark = {0};
    signature_add(&mark, meter.name, origin->function, origin->source);
    return was_unsettled(before, store_text(arena, &mark)) || was_unsettled(before, meter.name);
}

static const char *word_amount(const loop_result *loop, growth_rate rate, meter_id meter,
                               arena *arena) {
    return !is_about_peak(loop)
               ? word_rate(rate, meter, arena)
               : store_format(arena, "a peak of %s", word_quantity(rate.size, true, arena));
}

/* How a meter's samples rose. */
typedef struct rise {
    double rate, relative_error;
} rise;

static rise rise_of(const loop_result *loop, meter_id meter) {
    const meter_record *record = meter_record_of(loop, meter);
    size_t steps = record && record->sample_count > 1 ? record->sample_count - 1 : 0;
    double sum = 0, squares = 0;
    for (size_t i = 0; i < steps; i++) {
        const meter_sample *from = &record->samples[i], *to = from + 1;
        double rate = (to->value - from->value) / fmax(to->iteration - from->iteration, 1);
        sum += rate;
        squares += rate * rate;
    }
    return sum > 0 ? (rise){sum / (double)steps,
                            sqrt(fmax(squares / (sum * sum) - 1 / (double)steps, 0))}
                   : (rise){0, 0};
}

static bool is_of_same_holder(const loop_result *loop, meter_id meter) {
    const leak_finding *finding = finding_on(loop, meter);
    return finding && reason_named(finding->reason) == REASON_SAME_HOLDER;
}

/* A loop at a flagged holder ends early only once it knows its rate. */
static double error_of(const loop_result *loop, meter_id meter) {
    return is_of_same_holder(loop, meter) && loop->iterations < 2 * loop->patience
               ? 0
               : rise_of(loop, meter).relative_error;
}

/* A leak of random sizes, or on a random path, differs from run to run by chance. */
static double margin_between(const loop_result *now, const loop_result *before, meter_id meter) {
    enum { STANDARD_ERRORS = 4 };
    double error = hypot(error_of(now, meter), error_of(before, meter));
    return fmin(fmax(MARGIN, exp(STANDARD_ERRORS * error)), WIDEST_MARGIN);
}

/* What an older result has measured and put down to no site. */
static double unblamed_rate(const loop_result *before, meter_id meter) {
    const leak_finding *finding = before->records_unsettled ? NULL : finding_on(before, meter);
    double rate = finding && finding->site_count > 0
                      ? fmax(finding->rate.size, rise_of(before, meter).rate)
                      : 0;
    for (size_t i = 0; finding && i < finding->site_count; i++) {
        rate -= finding->sites[i].rate.size;
    }
    return fmax(rate, 0);
}

static const char *worse_on(meter_id meter, const bug *bug, bugs all, const loop_result *now,
                            const loop_result *before, arena *arena) {
    growth_rate is = {0, 0}, was = bug->known_as ? rate_on(&bug->known_as->cause, meter) : is;
    for (const struct bug *each = all.items; each < all.items + all.count; each++) {
        if (each == bug || (bug->known_as && each->known_as == bug->known_as)) {
            is.size += rate_on(&each->cause, meter).size;
            is.blocks += rate_on(&each->cause, meter).blocks;
        }
    }
    const char *where = *place_of(bug)->function || *place_of(bug)->file
                            ? store_format(arena, " at %s", word_frame(place_of(bug), arena))
                            : "";
    double margin = margin_between(now, before, meter);
    bool lacks_room = is_of_same_holder(before, meter) && !is_of_same_holder(now, meter) &&
                      is.blocks <= margin * was.blocks;
    double unmeasured = lacks_room ? ROOM_FOR_ITEM * was.blocks : unblamed_rate(before, meter);
    if (is.size > 0 && is.size <= margin * (was.size + unmeasured)) {
        return NULL;
    }
    if (was.size <= 0 && was.blocks <= 0) {
        return was_growing(before, bug, meter, arena)
                   ? NULL
                   : store_format(arena, "the leak on %s%s is new", meter.name, where);
    }
    /* Blocks of no size leak too. */
    bool is_faster = is.size > 0 || is.blocks > margin * was.blocks;
    return is_faster ? store_format(arena, "%s%s went from %s to %s", meter.name, where,
                                    word_amount(before, was, meter, arena),
                                    word_amount(now, is, meter, arena))
                     : NULL;
}

static const char *new_target(const loop_result *now, const loop_result *before, arena *arena) {
    for (size_t i = 0; i < now->finding_count; i++) {
        const leak_finding *is = &now->findings[i], *was = finding_on(before, is->meter);
        const char *target = was ? target_of_new_kind(is, now->iterations, was, arena) : NULL;
        if (target) {
            return store_format(arena, "%s left behind %s, which is new", is->meter.name, target);
        }
    }
    return NULL;
}

const char *worsening(const loop_result *now, const loop_result *before, arena *arena) {
    if (now->finding_count == 0) {
        return "the result has no finding to compare";
    }
    if (is_about_peak(now) != is_about_peak(before)) {
        return "one is over the limit of its peak, and the other grows";
    }
    for (const meter_record *is = now->meters; is < now->meters + now->meter_count; is++) {
        const meter_record *was = meter_record_of(before, is->meter);
        if (is->is_over_peak_limit && !(was && was->is_over_peak_limit)) {
            return store_format(arena, "%s is over the limit of its peak, even without the leak",
                                is->meter.name);
        }
    }
    bool by_sites = !now->records_causes || !before->records_causes;
    bugs all = bugs_of(now, by_sites, arena);
    bugs known = bugs_of(before, by_sites, arena);
    match(all, known, by_sites);
    if (reason_named(now->reason) == REASON_SAME_HOLDER ||
        reason_named(before->reason) == REASON_SAME_HOLDER) {
        match_by_holder(all, known);
    }
    const char *how = NULL;
    for (size_t i = 0; !how && i < all.count; i++) {
        const bug *each = &all.items[i];
        how = worse_on(each->cause.meter, each, all, now, before, arena);
        for (size_t k = 0; !how && k < each->cause.also_count; k++) {
            how = worse_on(each->cause.also[k].meter, each, all, now, before, arena);
        }
    }
    return how ? how : new_target(now, before, arena);
}

const char *unjudged_news(const loop_result *now, const loop_result *before) {
    for (size_t i = 0; before->records_unsettled && i < now->unsettled_count; i++) {
        if (!was_unsettled(before, now->unsettled[i])) {
            return now->unsettled[i];
        }
    }
    return NULL;
}

static bool has_measured(const loop_result *loop, meter_id meter) {
    for (size_t i = 0; i < loop->not_measured_count; i++) {
        if (same_meter(loop->not_measured[i].meter, meter)) {
            return false;
        }
    }
    /* A gauge that was removed is in neither list, and a result need not have them. */
    return loop->meter_count == 0 || meter_record_of(loop, meter);
}

const char *unmeasured_leak(const loop_result *now, const loop_result *before) {
    for (size_t i = 0; i < before->finding_count; i++) {
        /* A quick loop would pass a leak that is rare. */
        if (!has_measured(now, before->findings[i].meter) || (now->is_quick && !before->is_quick)) {
            return before->findings[i].meter.name;
        }
    }
    return NULL;
}

bool was_cut_short(const loop_result *loop) {
    bool is_capped = false;
    for (size_t i = 0; i < loop->finding_count; i++) {
        is_capped |= reason_named(loop->findings[i].reason) == REASON_CAP;
    }
    return is_capped && !plan_could_flag(loop->iterations, loop->horizon);
}
