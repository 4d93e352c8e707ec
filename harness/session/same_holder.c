#include "session/same_holder.h"

#include "base/files.h"
#include "explain/holders/snapshot.h"
#include "result/flagged_holders.h"
#include "session/describe.h"
#include "session/unsettled.h"
#include "verdict/same_holder.h"

/* Without the command there is no file. */
static text flagged_here;

void same_holder_note(const loop_result *result) {
    text lines = {0};
    flagged_add_loop(&lines, result, false);
    const char *path = variable_value(FLAGGED_VARIABLE);
    if (lines.length > 0 && !(path && file_append(path, &lines))) {
        text_add(&flagged_here, text_string(&lines));
    }
    text_release(&lines);
}

/* A list that cannot be read only costs time. */
static bool read_flagged(text *list) {
    enum { LARGEST_FILE = 1 << 30 };
    if (variable_value(FLAGGED_VARIABLE)) {
        file_read(variable_value(FLAGGED_VARIABLE), LARGEST_FILE, list);
    }
    text_add(list, text_string(&flagged_here));
    return list->length > 0;
}

static bool is_flagged(const text *list, const cause *cause, const meter *meter,
                       const outcome *outcome) {
    if (!cause) {
        return false;
    }
    arena scratch = {0};
    stack_frame at = describe_line(&cause->location.at, &scratch);
    growing_holder growing = {outcome->name,
                              cause->holder && cause->holder->root ? cause->holder->root : "",
                              meter->name,
                              cause->holder ? cause->holder->key
                                            : cause->portions->finding->meter->name,
                              &at,
                              (double)plan_patience(&outcome->session.plan),
                              cause->holder && cause->holder->is_global,
                              cause->location.evicts};
    bool is = growing.key && flagged_has(list, &growing);
    arena_release(&scratch);
    return is;
}

static followed_stack *follower_of(const meter_state *state, const stack *stack) {
    stack_series *each = state->history.stacks;
    while (each && each->stack != stack) {
        each = each->next;
    }
    return (followed_stack *)each;
}

/* Once a holder is found, its container may take more room at any time, in a single step. */
static bool is_in_question(const meter_state *state) {
    const same_holder *left_out = &state->history.same_holder;
    return meter_is_judged(state) && state->assessment.status == UNDECIDED &&
           !left_out->taken_back_at && (left_out->is_found || is_suspect(&state->history));
}

/* Whether anything grows that no search of all objects has asked about. */
static bool has_news(const meter_state *state) {
    bool has = !state->meter->trace && !state->history.same_holder.was_sought;
    for (const stack_series *each = state->history.stacks; each && !has; each = each->next) {
        has = !((const followed_stack *)each)->was_sought && !each->is_left_out &&
              (gains_steadily(each) || (each->part && each->part->has_regrown));
    }
    return has;
}

/* As outcome_explain() does, but each stack stays a site of its own. */
static void find_causes(outcome *outcome, const driver_knowledge *driver) {
    bool is_narrow = outcome->session.sought_roots;
    for (const meter_state *each = outcome->session.meters; each < meters_end(&outcome->session);
         each++) {
        if (!is_in_question(each) || is_table_of_others(each, &outcome->session)) {
            continue;
        }
        assessment assessment = {.reason = REASON_SAME_HOLDER};
        attribute_gains(&assessment.attribution, &each->history);
        findings_add(&outcome->suspects, each->meter, &each->history, &assessment, &outcome->arena);
    }
    overlook_everywhere(&outcome->session, true);
    if (driver->find_holders) {
        driver->find_holders();
    }
    for (finding *each = outcome->suspects; is_narrow && each; each = each->next) {
        size_t held = 0;
        for (size_t i = 0; i < each->site_count; i++) {
            each->sites[held] = each->sites[i];
            held += each->sites[i].holder != NULL;
        }
        each->site_count = held;
        each->has_holders = true;
    }
    holders_find(outcome->suspects, false, &outcome->arena);
    snapshot_drop();
    outcome->causes = causes_find(outcome->suspects, &outcome->arena);
    overlook_everywhere(&outcome->session, false);
}

/* A container's own room grows now and then, and goes with its items. */
static bool leave_out_stacks(meter_state *state, const finding *finding, const text *list,
                             const outcome *outcome) {
    bool has_items = state->history.same_holder.is_found, has_any = false;
    for (int is_leaving = 0; is_leaving <= has_items; is_leaving++) {
        for (blamed_site *site = finding->sites; site < finding->sites + finding->site_count;
             site++) {
            followed_stack *followed = follower_of(state, site->stack);
            followed->was_sought |= !outcome->session.sought_roots;
            if (!is_leaving) {
                site->cause =
                    is_flagged(list, site->cause, state->meter, outcome) ? site->cause : NULL;
                has_items |= site->cause && gains_steadily(&followed->of_stack);
            } else if (site->cause) {
                stack_at(followed->id)->is_suppressed = has_any = true;
                followed->holder = site->holder;
                state->same_holder_note =
                    site->holder ? state->same_holder_note : finding->holder_note;
                same_holder_add_stack(&state->history, &followed->of_stack,
                                      outcome->session.iterations);
            }
        }
    }
    return has_any;
}

/* A meter without stacks cannot leave a part out. All of it is, if no more is promised than the
 * growth that has just been seen. */
static bool leave_out_meter(meter_state *state, finding *finding, const text *list,
                            const outcome *outcome) {
    bool is_all = policy_of(&outcome->session.plan)->misses_rare_growth, has_any = false;
    for (const cause *cause = outcome->causes; cause; cause = cause->next) {
        for (const portion *each = cause->portions; each; each = each->next) {
            has_any |= each->finding == finding;
            is_all &= each->finding != finding || is_flagged(list, cause, state->meter, outcome);
        }
    }
    if (is_all && has_any) {
        state->same_finding = finding;
        same_holder_add_meter(&state->history);
    }
    return is_all && has_any;
}

static bool leave_out_flagged(outcome *outcome, const driver_knowledge *driver, const text *list) {
    /* The holders have to outlast whatever becomes of the loop's other findings. */
    arena of_findings = outcome->arena;
    outcome->arena = outcome->same_holder_arena;
    find_causes(outcome, driver);
    bool has_any = false;
    overlook_everywhere(&outcome->session, true);
    for (finding *each = outcome->suspects; each; each = each->next) {
        meter_state *state = state_of(&outcome->session, each->meter);
        state->history.same_holder.was_sought |= !outcome->session.sought_roots;
        has_any |= each->meter->trace ? leave_out_stacks(state, each, list, outcome)
                                      : leave_out_meter(state, each, list, outcome);
        /* A thorough loop lasts until the container's next step, which needs a stack at once. */
        if (state->history.same_holder.is_found &&
            !policy_of(&outcome->session.plan)->misses_rare_growth) {
            meter_state_trace_everything(state);
        }
    }
    overlook_everywhere(&outcome->session, false);
    outcome->suspects = NULL;
    outcome->causes = NULL;
    outcome->same_holder_arena = outcome->arena;
    outcome->arena = of_findings;
    return has_any;
}

/* A search of all objects costs more than most tests do, so a driver first tries the few variables
 * that the flagged holders hang from. */
static bool seek_narrowly(outcome *outcome, const driver_knowledge *driver, const text *list) {
    text roots = {0};
    flagged_list_roots(list, &roots);
    outcome->session.sought_roots = text_string(&roots);
    bool has_any = leave_out_flagged(outcome, driver, list);
    outcome->session.sought_roots = NULL;
    text_release(&roots);
    return has_any;
}

/* It is not the same leak after all, so its stacks are judged like any others from now on. */
static void take_back_what_has_stopped(session *session) {
    for (meter_state *each = session->meters; each < meters_end(session); each++) {
        if (!each->history.same_holder.is_found || same_holder_grows(&each->history)) {
            continue;
        }
        for (stack_series *of_stack = each->history.stacks; of_stack; of_stack = of_stack->next) {
            stack_at(((followed_stack *)of_stack)->id)->is_suppressed &= !of_stack->left_out_at;
        }
        same_holder_take_back(&each->history, judged_iterations(session));
        each->same_finding = NULL;
        session->expects_same_holder = false;
    }
}

bool same_holder_seek(outcome *outcome, const driver_knowledge *driver) {
    session *session = &outcome->session;
    take_back_what_has_stopped(session);
    uint64_t samples = judged_iterations(session);
    bool has_doubled = (samples & (samples - 1)) == 0;
    bool is_found = false, grows = false, is_news = false;
    for (const meter_state *each = session->meters; each < meters_end(session); each++) {
        is_found |= is_in_question(each) && each->history.same_holder.is_found;
        grows |= is_in_question(each) && is_suspect(&each->history);
        is_news |= is_in_question(each) && has_news(each);
    }
    bool is_early = same_holder_may_be_sought(&session->plan, samples);
    bool is_due =
        worst_status(session) == UNDECIDED &&
        ((grows && has_doubled && is_early) ||
         (is_found && samples >= 2UL * START_UP && samples >= plan_first_look(&session->plan)));
    text list = {0};
    if (!is_due || !read_flagged(&list)) {
        return false;
    }
    for (meter_state *each = NULL; (each = next_suspect(session, each));) {
        meter_state_suspect(each, session, SUSPICION_GROWTH);
    }
    bool has_any = samples >= START_UP && (is_news || is_found) && driver->find_holders &&
                   seek_narrowly(outcome, driver, &list);
    if (!has_any && is_news && has_doubled &&
        samples >= START_UP + (driver->find_holders != NULL)) {
        has_any = leave_out_flagged(outcome, driver, &list);
    }
    if (grows && has_doubled) {
        session->expects_same_holder = has_any || samples < START_UP;
    }
    text_release(&list);
    return has_any;
}

bool same_holder_needs_samples(const session *session) {
    bool needs = false;
    for (const meter_state *each = session->meters; each < meters_end(session); each++) {
        needs |= !same_holder_is_settled(&each->history, &session->plan, session->iterations);
    }
    return needs;
}

static void add_site(finding *finding, blamed_site site, arena *arena) {
    site.cause = NULL;
    finding_add_site(finding, site, arena);
    finding->growth[FIELD_SIZE] += site.growth[FIELD_SIZE];
    finding->growth[FIELD_COUNT] += site.growth[FIELD_COUNT];
}

static void add_sites(finding *finding, const meter_state *state, outcome *outcome) {
    for (const stack_series *each = state->history.stacks; each; each = each->next) {
        blamed_site site = {.stack = each->stack, .holder = ((const followed_stack *)each)->holder};
        if (same_holder_growth(&state->history, each, outcome->session.iterations, site.growth) &&
            !findings_blame(finding, site.stack)) {
            add_site(finding, site, &outcome->arena);
        }
    }
    for (size_t i = 0; state->same_finding && i < state->same_finding->site_count; i++) {
        add_site(finding, state->same_finding->sites[i], &outcome->arena);
    }
    if (state->same_finding) {
        same_holder_meter_growth(&state->history, finding->growth);
    }
    finding_sort_sites(finding);
}

void same_holder_add_findings(outcome *outcome) {
    session *session = &outcome->session;
    for (meter_state *each = session->meters; each < meters_end(session); each++) {
        if (!same_holder_grows(&each->history) || outcome_verdict(outcome) == LEAKLOOP_ERROR) {
            continue;
        }
        if (outcome_verdict(outcome) != LEAKLOOP_LEAK) {
            unsettled_list(session, &outcome->unsettled);
            outcome_decide(outcome, REASON_SAME_HOLDER);
        }
        bool is_alone = !finding_for(outcome->findings, each->meter);
        if (is_alone) {
            findings_add(&outcome->findings, each->meter, &each->history,
                         &(assessment){.reason = REASON_SAME_HOLDER}, &outcome->arena);
        }
        finding *finding = finding_for(outcome->findings, each->meter);
        if (finding && (is_alone || !each->same_finding)) {
            finding->has_holders = is_alone;
            finding->holder_note = is_alone ? each->same_holder_note : finding->holder_note;
            add_sites(finding, each, outcome);
            outcome->causes = NULL; /* A graph's lack these. */
        }
    }
}
