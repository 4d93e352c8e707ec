#include "measurement/remarks.h"

#include "measurement/cause_text.h"

#include <inttypes.h>

/* Less than a pointer an iteration is not worth a remark on a whole program. */
enum { FEWEST_BYTES = 8 };

const char *remark_name(remark_kind kind) {
    static const char *const names[REMARK_KINDS] = {"slow_growth", "released_growth",
                                                    "bounded_growth"};
    return names[kind];
}

static text *begin_remark(outcome *outcome, remark_kind kind, const meter *meter, const char *verb,
                          double growth) {
    text *remark = &outcome->remarks.of[kind];
    text_release(remark);
    text_add_printable(remark, meter->name);
    text_format(remark, " %s by ", verb);
    text_add_quantity(remark, growth, meter->unit == LEAKLOOP_BYTES);
    text_add(remark, " per iteration");
    return remark;
}

static void add_place(text *remark, const frame *at) {
    if (at->module) {
        text_add(remark, " (");
        cause_text_add_line(remark, at);
        text_add(remark, ")");
    }
}

static frame line_of(const trail *trail) {
    arena scratch = {0};
    frame found = origin_of_stack(trail->stack, true, &scratch);
    arena_release(&scratch);
    return found;
}

/* A free list may hand a kept item to any line, but a container grows where it is filled. */
static const trail *most_telling(const account *account) {
    const trail *found = account->hearing.attribution.shares->trail;
    double fastest = 0;
    for (const trail *each = account->dossier.trails; each; each = each->next) {
        double growth = trail_drifter(each) == REGROWING_SOURCE ? *trail_drift(each).growth : 0;
        found = growth > fastest ? each : found;
        fastest = growth > fastest ? growth : fastest;
    }
    return found;
}

/* Growth since the last collection may be garbage, or a free list. */
static double growth_of_data(const attribution *blamed, bool has_collected) {
    double sum = 0;
    for (const share *each = blamed->shares; each < blamed->shares + blamed->count; each++) {
        bool is_in_doubt = has_collected && each->trail->surest_growth < *each->growth / 2;
        sum += is_in_doubt ? 0 : *each->growth;
    }
    return sum;
}

static void remark_on_slow_growth(outcome *outcome, const account *account) {
    double growth = growth_of_data(&account->hearing.attribution, outcome->timeline->collected_at);
    if (account->hearing.standing != ALLOWED || growth < FEWEST_BYTES) {
        return;
    }
    text *remark = begin_remark(outcome, REMARK_SLOW_GROWTH, account->meter, "grows", growth);
    frame at = line_of(most_telling(account));
    add_place(remark, &at);
    text_add(remark, ", which comes to ");
    text_add_quantity(remark, growth * 1e6, true);
    text_add(remark, " in a million. If that matters, keep only the latest");
}

static void remark_on_bounds(outcome *outcome, const account *account) {
    const trail *largest = NULL;
    double growth = 0;
    for (const trail *each = account->dossier.trails; each; each = each->next) {
        if (((const stack *)each->stack)->is_bounded) {
            growth += (double)each->held.size /
                      (double)(outcome->books.iterations - each->held_since + 1);
            largest = largest && largest->held.size >= each->held.size ? largest : each;
        }
    }
    if (largest && growth > (outcome->timeline ? FEWEST_BYTES : 0)) {
        text *remark =
            begin_remark(outcome, REMARK_BOUNDED_GROWTH, account->meter, "grows", growth);
        frame at = line_of(largest);
        add_place(remark, &at);
        text_add(remark, " in containers that are filling towards a declared bound. Make sure "
                         "that they fit when full");
    }
}

void remarks_collect(outcome *outcome) {
    const account *heap = heap_account_of(&outcome->books);
    if (heap) {
        remark_on_bounds(outcome, heap);
    }
    if (heap && outcome->timeline) {
        remark_on_slow_growth(outcome, heap);
    }
}

const char *remarks_note_acquittal(outcome *outcome, bool is_released) {
    const cause *cause = outcome->causes;
    const finding *finding = cause ? cause->portions->finding : outcome->findings;
    text *remark = begin_remark(
        outcome, is_released ? REMARK_RELEASED_GROWTH : REMARK_BOUNDED_GROWTH, finding->meter,
        "grew", (cause ? cause->portions->growth : finding->growth)[FIELD_SIZE]);
    if (cause) {
        add_place(remark, &cause->culprit.at);
    }
    text_format(remark,
                is_released ? ", and that was let go by step %" PRIu64
                              ". Keep less of it to lower the peak"
                            : ", and had stopped or slowed by step %" PRIu64
                              ". Set patience to how long it takes to fill",
                outcome->books.iterations);
    return text_string(remark);
}

void remarks_release(remarks *remarks) {
    for (remark_kind kind = 0; kind < REMARK_KINDS; kind++) {
        text_release(&remarks->of[kind]);
    }
}
