#include "result/memory_words.h"

#include "result/words.h"

enum { LONGEST_HOLDER = 200 };

static void add_phase(text *out, const memory_use *use) {
    if (!strcmp(use->phase, PHASE_START_UP)) {
        text_add(out, "by the first step");
    } else if (!strcmp(use->phase, PHASE_END)) {
        text_add(out, "after the last step");
    } else {
        text_format(out,
                    strcmp(use->phase, PHASE_PASSES)
                        ? "at step %.0f"
                        : "in validation or other passes after step %.0f",
                    use->step);
    }
}

static void add_shares(text *out, const memory_use *use, const char *indent) {
    for (size_t i = 0; i < use->share_count; i++) {
        const memory_share *each = &use->shares[i];
        text_format(out, "%s  held: ", indent);
        text_add_quantity(out, each->bytes, true);
        text_add(out, *each->holder ? " by " : "");
        text_add_shortened(out, each->holder, LONGEST_HOLDER);
        if (each->at) {
            text_add(out, *each->holder ? ", from " : " from ");
            words_add_place(out, each->at);
        }
        text_add(out, "\n");
    }
}

static const char *reason_for(const memory_use *shortage) {
    return shortage->has_recovered  ? "too much was asked for at once, and the program has gone on"
           : shortage->is_from_leak ? "memory that keeps growing has taken the room"
           : !strcmp(shortage->phase, PHASE_PASSES)
               ? "these passes keep too much, or need too much at once. Keep less of each, with "
                 "gradients off"
               : "no leak: the peak is too large. Ask for less at once, or free some of this first";
}

void words_add_shortage(text *out, const memory_use *shortage, const char *indent) {
    text_format(out, "%s%sout of memory: ", indent, shortage->refusals > 0 ? "" : "nearly ");
    if (*shortage->pool) {
        text_add(out, "on ");
        text_add_printable(out, shortage->pool);
        text_add(out, ", ");
    }
    add_phase(out, shortage);
    if (shortage->refusals == 0) {
        text_add(out, ", with ");
        text_add_quantity(out, shortage->room, true);
        text_add(out, " left");
    } else if (shortage->refusals > 1) {
        text_format(out, " (refused %.0f times)", shortage->refusals);
    }
    if (shortage->at) {
        text_format(out, "\n%s  asked for: ", indent);
        if (shortage->bytes > 0) {
            text_add_quantity(out, shortage->bytes, true);
        }
        text_add(out, shortage->bytes > 0 ? " at " : "more at ");
        words_add_place(out, shortage->at);
    }
    text_add(out, "\n");
    add_shares(out, shortage, indent);
    text_format(out, "%s  why: %s\n", indent, reason_for(shortage));
}

void words_add_memory(text *out, const watch_record *watch, const char *indent) {
    if (watch && watch->shortage) {
        words_add_shortage(out, watch->shortage, indent);
    }
    for (size_t i = 0; watch && i < watch->peak_count; i++) {
        const memory_use *peak = &watch->peaks[i];
        text_format(out, "%speak: ", indent);
        text_add_quantity(out, peak->bytes, true);
        text_add(out, *peak->pool ? " on " : " resident");
        text_add_printable(out, peak->pool);
        text_add(out, ", ");
        add_phase(out, peak);
        text_add(out, "\n");
        if (!watch->shortage || watch->shortage->has_recovered || *watch->shortage->pool) {
            add_shares(out, peak, indent);
        }
    }
}
