#include "session/message.h"

#include "session/cause_text.h"
#include "model/verdict_names.h"
#include "stacks/queries.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_NAME = 300, LONGEST_NOTE = 500, CAUSES_SHOWN = 4, LONGEST_MESSAGE = 3600 };

void message_add_title(text *out, const outcome *outcome) {
    text_add_shortened(out, outcome->name, LONGEST_NAME);
    for (const label *each = outcome->labels; each; each = each->next) {
        text_add(out, each == outcome->labels ? " [" : ", ");
        text_add_printable(out, each->key);
        text_add(out, "=");
        text_add_printable(out, each->value);
        text_add(out, each->next ? "" : "]");
    }
}

static void add_notes_on_holders(text *out, const outcome *outcome) {
    const char *said = NULL;
    bool is_needed = false;
    for (const cause *each = outcome->causes; each; each = each->next) {
        is_needed |= each->site_count > 0 && (!each->holder || each->holder->is_weak);
    }
    for (const finding *each = outcome_growth(outcome); is_needed && each; each = each->next) {
        if (each->holder_note && !same_string(each->holder_note, said)) {
            text_add(out, "    holders: ");
            text_add_shortened(out, said = each->holder_note, LONGEST_NOTE);
            text_add(out, "\n");
        }
    }
}

static void add_way_to_sites(text *out, const outcome *outcome) {
    if (!outcome->kept_in) {
        text_format(out,
                    "    For every site and stack, keep the result: leakloop %s --results DIR\n",
                    outcome->timeline ? "watch" : "run");
        return;
    }
    text folder = {0};
    text_add_bytes(&folder, outcome->kept_in,
                   (size_t)(base_name(outcome->kept_in) - outcome->kept_in - 1));
    bool is_plain = !strpbrk(text_string(&folder), " \t*?$&;|<>()[]\"\\`");
    text_add(out, "    Every site and stack: leakloop report --sites ");
    (is_plain ? text_add_printable : text_add_quoted)(out, text_string(&folder));
    text_add(out, "\n");
    text_release(&folder);
}

static void add_causes(text *out, const outcome *outcome) {
    size_t count = 0, sites = 0;
    bool lacks_lines = false;
    for (const cause *each = outcome->causes; each; each = each->next) {
        if (count++ < CAUSES_SHOWN) {
            cause_text_add(out, each, outcome);
            lacks_lines |= !each->location.at.file && frame_may_be_users(&each->location.at);
        }
        sites += each->site_count;
    }
    if (count > CAUSES_SHOWN) {
        text_format(out, "    and %zu more, each smaller\n", count - CAUSES_SHOWN);
    }
    add_notes_on_holders(out, outcome);
    if (lacks_lines) {
        text_format(out, "    %s.\n",
                    queries_fault() ? queries_fault() : "Build with -g to see lines and variables");
    }
    if (sites > count || count > CAUSES_SHOWN) {
        add_way_to_sites(out, outcome);
    }
}

static void add_remark(remark_kind kind, const char *words, void *out) {
    (void)kind;
    text_format(out, "    remark: %s\n", words);
}

void message_add_details(text *out, const outcome *outcome) {
    if (outcome->expects_leak && outcome->decision.verdict == LEAKLOOP_LEAK) {
        text_add(out, "    this leak is expected\n");
    }
    if (outcome_is_excused(outcome)) {
        text_add(out, outcome->exemptions.is_left_out
                          ? "    --only leaves this loop out, so it passes\n"
                      : outcome->findings ? "    it leaks in the baseline too, so it passes here "
                                            "and `leakloop run` compares the two\n"
                                          : "    --allow-inconclusive lets it pass\n");
    }
    if (outcome->explanation.length > 0) {
        text_format(out, "    %s\n", text_string(&outcome->explanation));
    }
    add_causes(out, outcome);
    remarks_each(&outcome->remarks, add_remark, out);
    for (size_t i = 0; i < outcome->session.meter_count; i++) {
        const meter_state *state = &outcome->session.meters[i];
        if (state->availability == METER_DISPLACED) {
            text_format(out, "    %s is not measured: %s\n", state->meter->name,
                        state->explanation);
        }
    }
}

void message_add_whole(text *out, const outcome *outcome) {
    message_add_title(out, outcome);
    text_format(out, ": %s after %" PRIu64 " iterations%s\n",
                verdict_name(outcome->decision.verdict), judged_iterations(&outcome->session),
                outcome->session.plan.is_quick ? " (quick: it catches " QUICK_PROMISE ")" : "");
    message_add_details(out, outcome);
    out->length -= out->length > 0; /* the last newline */
    text_add(out, "");
    text_limit(out, LONGEST_MESSAGE);
}
