#include "session/remarks/remarks.h"

#include "result/words.h"
#include "session/describe.h"
#include "session/remarks/parts.h"

#include <inttypes.h>

const char *remark_name(remark_kind kind) {
    static const char *const names[REMARK_KINDS] = {"slow_growth",       "released_growth",
                                                    "bounded_growth",    "resident_growth",
                                                    "collected_garbage", "suppressed"};
    return names[kind];
}

text *remark_begin(outcome *outcome, remark_kind kind) {
    text *remark = &outcome->remarks.of[kind];
    text_add(remark, remark->length > 0 ? "\n" : "");
    return remark;
}

text *remark_begin_with_rate(outcome *outcome, remark_kind kind, const meter *meter,
                             const char *verb, double growth) {
    text *remark = remark_begin(outcome, kind);
    text_add_printable(remark, meter->name);
    text_format(remark, " %s by ", verb);
    text_add_quantity(remark, growth, meter->unit == LEAKLOOP_BYTES);
    text_add(remark, " per iteration");
    return remark;
}

void remark_add_place(text *remark, const frame *at) {
    if (at->module) {
        arena scratch = {0};
        stack_frame line = describe_line(at, &scratch);
        text_add(remark, " (");
        words_add_place(remark, &line);
        text_add(remark, ")");
        arena_release(&scratch);
    }
}

void remark_add_origin(text *remark, const stack *stack) {
    arena scratch = {0};
    frame at = stack ? origin_of_stack(stack, true, &scratch) : (frame){0};
    remark_add_place(remark, &at);
    arena_release(&scratch);
}

void remarks_collect(outcome *outcome) {
    remark_on_kept_data(outcome);
    if (outcome_verdict(outcome) == LEAKLOOP_CLEAN) {
        remark_on_levels(outcome);
    }
    if (outcome_verdict(outcome) != LEAKLOOP_ERROR) {
        remark_on_suppressed(outcome);
    }
}

void remarks_note_garbage(outcome *outcome, int64_t bytes, const char *where) {
    text *remark = remark_begin(outcome, REMARK_COLLECTED_GARBAGE);
    text_add(remark, "each iteration leaves ");
    text_add_quantity(remark, (double)bytes, true);
    text_add(remark, " in reference cycles");
    if (*where) {
        text_add(remark, " (");
        text_add_printable(remark, where);
        text_add(remark, ")");
    }
    text_add(remark, ". Only Python's collector frees them, and they pile up until it runs. "
                     "collect=False names the line that closes the cycle");
}

const char *remarks_note_retraction(outcome *outcome, bool is_released) {
    const cause *cause = outcome->causes;
    const finding *finding = cause ? cause->portions->finding : outcome->findings;
    remark_kind kind = is_released ? REMARK_RELEASED_GROWTH : REMARK_BOUNDED_GROWTH;
    text_release(&outcome->remarks.of[kind]); /* It may happen in every epoch. */
    text *remark =
        remark_begin_with_rate(outcome, kind, finding->meter, "grew",
                               (cause ? cause->portions->growth : finding->growth)[FIELD_SIZE]);
    if (cause) {
        remark_add_place(remark, &cause->location.at);
    }
    text_format(remark,
                is_released ? ", and that was let go by step %" PRIu64
                              ". Keep less of it to lower the peak"
                            : ", and had stopped or slowed by step %" PRIu64
                              ". Set patience to how long it takes to fill",
                outcome->session.iterations);
    return text_string(remark);
}

void remarks_release(remarks *remarks) {
    for (remark_kind kind = 0; kind < REMARK_KINDS; kind++) {
        text_release(&remarks->of[kind]);
    }
}
