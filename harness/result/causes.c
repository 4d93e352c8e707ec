#include "result/causes.h"

void frame_add_key(text *out, const stack_frame *frame) {
    if (*frame->file) {
        text_format(out, "%s\n%.0f", frame->file, frame->line);
    } else {
        text_format(out, "\n%s\n%s\n%s", frame->function, base_name(frame->module), frame->offset);
    }
}

void cause_add_key(text *out, const leak_cause *cause) {
    text_format(out, "%s\n", cause->key);
    /* Any number of lines may allocate what one bug keeps. */
    if (!cause->holder.lacks_store) {
        frame_add_key(out, cause_place(cause));
    }
}

bool frames_share_function(const stack_frame *a, const stack_frame *b) {
    return !strcmp(a->function, b->function) && !strcmp(base_name(a->file), base_name(b->file));
}

static bool is_close(double a, double b) { return a - b <= b / 100 && b - a <= b / 100; }

int cause_likeness(const leak_cause *a, const leak_cause *b, bool trusts_rates) {
    const stack_frame *x = cause_place(a), *y = cause_place(b);
    bool has_no_text = !*x->source && !*y->source;
    bool is_same_text = has_no_text ? *x->function && !strcmp(x->function, y->function)
                                    : !strcmp(x->source, y->source);
    /* That both are lost says little, where there is more to go by. */
    bool is_same_holder =
        !strcmp(a->key, b->key) && (!holder_is_lost(&a->holder) || has_no_text || is_same_text);
    bool is_same_rate = trusts_rates && is_close(a->rate.size, b->rate.size) &&
                        is_close(a->rate.blocks, b->rate.blocks);
    if (frames_share_function(x, y) && (is_same_text || has_no_text)) {
        return is_same_holder ? IDENTICAL : has_no_text && !is_same_rate ? 1 : ALIKE;
    }
    return frames_share_function(x, y) + is_same_text + is_same_holder + is_same_rate;
}

const stack_frame *cause_place(const leak_cause *cause) {
    static const stack_frame nowhere = {"", "", "", "", "", .name = ""};
    return cause->at ? cause->at : &nowhere;
}

growth_rate *cause_rate_on(const leak_cause *cause, meter_id meter) {
    for (size_t i = 0; i < cause->also_count; i++) {
        if (same_meter(cause->also[i].meter, meter)) {
            return &cause->also[i].rate;
        }
    }
    return same_meter(cause->meter, meter) ? (growth_rate *)&cause->rate : NULL;
}

size_t first_cause_on(const loop_result *loop, meter_id meter) {
    size_t on_the_side = NO_CAUSE;
    for (size_t i = 0; i < loop->cause_count; i++) {
        if (same_meter(loop->causes[i].meter, meter)) {
            return i;
        }
        if (on_the_side == NO_CAUSE && cause_rate_on(&loop->causes[i], meter)) {
            on_the_side = i;
        }
    }
    return on_the_side;
}
