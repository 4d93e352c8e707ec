#include "cli/report/worsening.h"

#include "cli/report/comparison.h"
#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "verdict/rule.h"

#include <math.h>

/* Chance moves a fitted rate further than it moves the samples' own, whose noise is known. */
static bool may_be_chance(curve now, curve before) {
    if (now.rate <= 0 || before.rate <= 0) {
        return false;
    }
    double share_before = before.noise / before.rate;
    /* A new leak that comes in steps must not pass for noise. */
    double share_now = fmin(now.noise / now.rate, 2 * share_before);
    double margin = 1 + BEYOND_CHANCE * hypot(share_before, share_now);
    return margin > STEADY_MARGIN && now.rate <= margin * before.rate;
}

static bool has_sped_up(const comparison *leak, curve now) {
    growth_rate is = leak->now->rate, was = leak->before->rate;
    was.size = blamed_only_a_part(leak->earlier) ? fmax(was.size, leak->earlier.rate) : was.size;
    bool doubles = !strcmp(leak->now->reason, "stair") && !strcmp(leak->before->reason, "stair");
    return is_faster(is, was,
                     doubles || may_be_chance(now, leak->earlier) ? ROUGH_MARGIN : STEADY_MARGIN);
}

static const char *worse_finding(const loop_result *now, const loop_result *before,
                                 const leak_finding *finding, arena *arena) {
    meter_id meter = finding->meter;
    comparison leak = {finding, finding_on(before, meter), curve_of(before, meter), now->iterations,
                       arena};
    if (!leak.before) {
        return store_format(arena, "%s did not leak before", meter.name);
    }
    if (has_sped_up(&leak, curve_of(now, meter))) {
        return store_format(arena, "%s went from %s to %s", meter.name,
                            word_rate(leak.before->rate, meter, arena),
                            word_rate(finding->rate, meter, arena));
    }
    const char *how = worse_site(&leak);
    return how ? how : worse_target(&leak);
}

static bool was_capped_early(const loop_result *loop) {
    bool is_capped = false;
    for (size_t i = 0; i < loop->finding_count; i++) {
        is_capped |= !strcmp(loop->findings[i].reason, "cap");
    }
    return is_capped && !plan_could_convict(loop->iterations, loop->horizon);
}

/* A loop stops at its first conviction, and a doubling container needs four times as long for its
 * own. Its steps are in the samples all the same. */
static const char *unconvicted_growth(const loop_result *now, const loop_result *before,
                                      meter_id meter, arena *arena) {
    curve is = curve_of(now, meter), was = curve_of(before, meter);
    /* Early in a loop, a buffer that is still filling looks the same. */
    bool may_be_filling = meter.counts_bytes && was_capped_early(now);
    /* A site that was blamed before and is not now adds nothing to the whole. */
    double added = is.explained + is.late_rate - was.explained - was.late_rate;
    if (!is.keeps_growing || !was.exists || may_be_filling || added < is.late_rate / 2 ||
        is.late_rate <= ROUGH_MARGIN * was.late_rate + 2 * BEYOND_CHANCE * was.noise) {
        return NULL;
    }
    return store_format(arena,
                        "%s keeps growing by %s that no finding accounts for. The loop stopped "
                        "before it could judge that; suppress the known leak to see more",
                        meter.name, word_rate((growth_rate){is.late_rate, 0}, meter, arena));
}

const char *worsening(const loop_result *now, const loop_result *before, arena *arena) {
    const char *how = now->finding_count ? NULL : "the result has no finding to compare";
    for (size_t i = 0; !how && i < now->finding_count; i++) {
        how = worse_finding(now, before, &now->findings[i], arena);
    }
    for (size_t i = 0; !how && i < now->meter_count; i++) {
        how = unconvicted_growth(now, before, now->meters[i].meter, arena);
    }
    return how;
}

static bool has_measured(const loop_result *loop, meter_id meter) {
    for (size_t i = 0; i < loop->not_measured_count; i++) {
        if (same_meter(loop->not_measured[i].meter, meter)) {
            return false;
        }
    }
    /* A gauge that was removed is in neither list, and a result need not have them. */
    return loop->meter_count == 0 || record_of(loop, meter);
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
    return was_capped_early(loop) ||
           (loop->is_quick && !plan_could_convict(loop->iterations, loop->horizon));
}
