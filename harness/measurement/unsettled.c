#include "measurement/unsettled.h"

#include "explain/culprit.h"
#include "explain/tokens.h"
#include "model/excuses.h"

static const char *printable(const char *string, arena *arena) {
    text words = {0};
    text_add_printable(&words, string ? string : "");
    const char *kept = arena_copy(arena, text_string(&words), words.length);
    text_release(&words);
    return kept;
}

static void add_once(text *marks, const meter *meter, const stack *stack) {
    arena scratch = {0};
    frame at = stack ? origin_of_stack(stack, true, &scratch) : (frame){0};
    const char *source = at.file ? source_line_of(&at, &scratch) : NULL;
    text line = {0};
    text_add(&line, "\n");
    mark_add(&line, printable(meter->name, &scratch), printable(at.function, &scratch),
             printable(source, &scratch));
    text_add(&line, "\n");
    const char *listed = text_string(marks), *wanted = text_string(&line);
    if (strncmp(listed, wanted + 1, line.length - 1) != 0 && !strstr(listed, wanted)) {
        text_add(marks, wanted + 1);
    }
    text_release(&line);
    arena_release(&scratch);
}

void unsettled_list(const books *books, text *marks) {
    bool is_capped = false;
    for (size_t i = 0; i < books->account_count; i++) {
        is_capped |= books->accounts[i].dossier.capped;
    }
    overlook_everywhere(books, true);
    for (const account *each = books->accounts; each < books->accounts + books->account_count;
         each++) {
        const dossier *dossier = &each->dossier;
        if (!account_is_judged(each)) {
            continue;
        }
        /* A cap ends the loop between two looks. */
        bool is_unheard =
            is_capped && each->hearing.standing < UNDECIDED && !each->meter->is_of_reserves;
        if (each->hearing.standing == UNDECIDED || (is_unheard && is_suspect(dossier))) {
            add_once(marks, each->meter, NULL);
        }
        for (const trail *trail = dossier->trails; trail && each->hearing.standing == CONVICTED;
             trail = trail->next) {
            if (is_unsettled(trail, &each->hearing, dossier, &books->plan)) {
                add_once(marks, each->meter, trail->stack);
            }
        }
    }
    overlook_everywhere(books, false);
}
