/* Remarks on what suppressions and the allowance have hidden. */
#include "session/remarks/parts.h"

/* The one that has hidden most, or NULL if none of the meter's stacks has matched. */
static const stack *stack_matched_by(const suppression *pattern, const meter_state *state) {
    const stack_series *found = NULL;
    for (const stack_series *each = state->history.stacks; each; each = each->next) {
        if (((const followed_stack *)each)->suppressed_by == pattern &&
            (!found || each->held.size > found->held.size)) {
            found = each;
        }
    }
    return found ? found->stack : NULL;
}

static void add_pattern(text *remark, const suppression *pattern) {
    text_add(remark, "leak:");
    text_add_printable(remark, pattern->pattern);
}

/* Returns whether it has matched anything. */
static bool remark_on_suppression(outcome *outcome, const suppression *pattern) {
    const session *session = &outcome->session;
    bool has_matched = false;
    for (const meter_state *each = session->meters; each < session->meters + session->meter_count;
         each++) {
        suppressed_growth growth = suppressed_by(pattern, each, session);
        const stack *stack = stack_matched_by(pattern, each);
        has_matched |= stack != NULL;
        if (growth.total.count > 0) {
            text *remark = remark_begin_with_rate(outcome, REMARK_SUPPRESSED, each->meter, "grows",
                                                  growth.per_iteration);
            remark_add_origin(remark, stack);
            text_add(remark, ", suppressed by ");
            add_pattern(remark, pattern);
            text_add(remark, ". Remove that line once the leak is fixed");
        }
    }
    return has_matched;
}

static void remark_on_suppressions(outcome *outcome) {
    enum { MOST_NAMED = 3 };
    text idle = {0};
    size_t idle_count = 0;
    for (const suppression *each = outcome->session.suppressions; each; each = each->next) {
        if (!each->is_holder && !remark_on_suppression(outcome, each) &&
            idle_count++ < MOST_NAMED) {
            text_add(&idle, idle_count > 1 ? ", " : "");
            add_pattern(&idle, each);
        }
    }
    if (idle_count > MOST_NAMED) {
        text_format(&idle, " and %zu more", idle_count - MOST_NAMED);
    }
    if (idle_count > 0) {
        text_format(remark_begin(outcome, REMARK_SUPPRESSED),
                    "%s matched nothing here. Remove what no loop needs", text_string(&idle));
    }
    text_release(&idle);
}

static void remark_on_allowance(outcome *outcome, const meter_state *state) {
    const attribution *blamed = &state->assessment.attribution;
    double growth = *blamed->growth > 0 ? *blamed->growth
                                        : floor_growth(&state->history.evidence.net, FIELD_SIZE);
    text *remark =
        remark_begin_with_rate(outcome, REMARK_SUPPRESSED, state->meter, "grows", growth);
    remark_add_origin(remark, blamed->count > 0 ? blamed->shares->of_stack->stack : NULL);
    text_add(remark, ", within the allowed_growth of ");
    text_add_quantity(remark, outcome->session.plan.allowed_growth, true);
    text_add(remark, ". Remove the allowance once the leak is fixed");
}

void remark_on_suppressed(outcome *outcome) {
    const session *session = &outcome->session;
    remark_on_suppressions(outcome);
    for (size_t i = 0; i < session->meter_count; i++) {
        if (session->meters[i].assessment.is_excused) {
            remark_on_allowance(outcome, &session->meters[i]);
        }
    }
}
