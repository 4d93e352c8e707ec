#include "explain/reserves.h"

#include "explain/holders/names.h"

void reserve_add_use(text *out, const filling *filling) {
    text_add_quantity(out, (double)filling->used, true);
    text_add(out, " of its ");
    text_add_quantity(out, (double)(filling->whole.end - filling->whole.start), true);
    text_add(out, " are used");
}

static const char *keep(text *words, arena *arena) {
    const char *kept = arena_copy(arena, text_string(words), words->length);
    text_release(words);
    return kept;
}

static holder holder_of_static(location place, arena *arena) {
    const char *name = names_static_at(place, arena);
    text words = {0};
    text_format(&words, name ? "held by the static variable `%s`" : "held by static memory%s",
                name ? name : "");
    const char *kept = keep(&words, arena);
    holder_step *step = kept ? arena_take(arena, sizeof *step) : NULL;
    if (step) {
        *step = (holder_step){.text = kept, .symbol = name};
    }
    return (holder){HOLDER_HELD, step, step != NULL, kept, .key = kept};
}

/* The line to look at is the one that has reserved it, and not one that stores its address. */
static void explain_site(blamed_site *site, arena *arena) {
    filling filling = touched_filling(site->stack);
    holder *amended = filling.stack ? arena_take(arena, sizeof *amended) : NULL;
    if (!amended) {
        return;
    }
    *amended = filling.is_static ? holder_of_static(*site->stack->frames, arena)
               : site->holder    ? *site->holder
                                 : (holder){HOLDER_HELD, .text = "its holder is unknown",
                                            .key = "held", .is_weak = true};
    text words = {0};
    text_add(&words, "reserved room that fills: ");
    reserve_add_use(&words, &filling);
    text_format(&words, "; %s", amended->text ? amended->text : "");
    amended->text = keep(&words, arena);
    amended->hint =
        amended->tape
            ? amended->hint
            : "reset the arena or context in each iteration, or make a new one. If it is a "
              "ring, set patience to how long it takes to wrap";
    amended->expression = NULL;
    amended->fix = NULL;
    amended->allocation_stacks[0] = site->stack;
    amended->identity = amended->identity ? amended->identity : filling.whole.start;
    site->holder = amended->text ? amended : site->holder;
    site->iterations_left = filling.iterations_left;
}

void reserves_explain(finding *finding, arena *arena) {
    for (size_t i = 0; finding->meter->is_of_reserves && i < finding->site_count; i++) {
        explain_site(&finding->sites[i], arena);
    }
}
