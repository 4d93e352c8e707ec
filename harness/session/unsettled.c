#include "session/unsettled.h"

#include "explain/fix_location.h"
#include "explain/tokens.h"
#include "model/exemptions.h"

static const char *printable(const char *string, arena *arena) {
    text words = {0};
    text_add_printable(&words, string ? string : "");
    const char *kept = arena_copy(arena, text_string(&words), words.length);
    text_release(&words);
    return kept;
}

static void add_once(text *signatures, const meter *meter, const stack *stack) {
    arena scratch = {0};
    frame at = stack ? origin_of_stack(stack, true, &scratch) : (frame){0};
    const char *source = at.file ? source_line_of(&at, &scratch) : NULL;
    text line = {0};
    text_add(&line, "\n");
    signature_add(&line, printable(meter->name, &scratch), printable(at.function, &scratch),
                  printable(source, &scratch));
    text_add(&line, "\n");
    const char *listed = text_string(signatures), *wanted = text_string(&line);
    if (strncmp(listed, wanted + 1, line.length - 1) != 0 && !strstr(listed, wanted)) {
        text_add(signatures, wanted + 1);
    }
    text_release(&line);
    arena_release(&scratch);
}

void unsettled_list(const session *session, text *signatures) {
    bool is_capped = false;
    for (size_t i = 0; i < session->meter_count; i++) {
        is_capped |= session->meters[i].history.capped;
    }
    overlook_everywhere(session, true);
    for (const meter_state *each = session->meters; each < session->meters + session->meter_count;
         each++) {
        const meter_history *history = &each->history;
        if (!meter_is_judged(each)) {
            continue;
        }
        /* A cap ends the loop between two looks. */
        bool is_unheard =
            is_capped && each->assessment.status < UNDECIDED && !each->meter->is_of_reserves;
        if (each->assessment.status == UNDECIDED || (is_unheard && is_suspect(history))) {
            add_once(signatures, each->meter, NULL);
        }
        for (const stack_series *of_stack = history->stacks;
             of_stack && each->assessment.status == FLAGGED; of_stack = of_stack->next) {
            if (is_unsettled(of_stack, &each->assessment, history, &session->plan)) {
                add_once(signatures, each->meter, of_stack->stack);
            }
        }
    }
    overlook_everywhere(session, false);
}

static bool has_news(const outcome *outcome) {
    bool is_new = false;
    text signature = {0};
    for (const char *rest = text_string(&outcome->unsettled); text_take_line(&signature, &rest);) {
        is_new |= !exemptions_know_signature(&outcome->exemptions, text_string(&signature));
    }
    return is_new;
}

void unsettled_look_behind_known_leak(outcome *outcome) {
    session *session = &outcome->session;
    text_release(&outcome->unsettled);
    if (worst_status(session) < FLAGGED) {
        return;
    }
    unsettled_list(session, &outcome->unsettled);
    if (!outcome->exemptions.known_signatures ||
        plan_is_over(&session->plan, session->iterations) || !has_news(outcome)) {
        return;
    }
    for (size_t i = 0; i < session->meter_count; i++) {
        assessment *assessment = &session->meters[i].assessment;
        if (assessment->status == FLAGGED) {
            *assessment = (struct assessment){.status = UNDECIDED, .suspicion = SUSPICION_GROWTH};
        }
    }
}
