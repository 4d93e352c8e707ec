#include "explain/eviction.h"

#include "explain/tokens.h"

enum { MOST_LINES_AWAY = 12 };

typedef struct uses {
    bool measures, measures_any, overwrites, removes;
} uses;

static bool is_any(const token *token, const char *const *spellings) {
    while (*spellings && !token_is(token, *spellings)) {
        spellings++;
    }
    return *spellings;
}

static bool has_any(const token *first, const token *end, const char *const *spellings) {
    while (first < end && !is_any(first, spellings)) {
        first++;
    }
    return first < end;
}

#define ANY_OF(...) ((const char *const[]){__VA_ARGS__, NULL})

/* One with a remainder is for a log line now and then. */
static bool is_comparison(const token *first, const token *end) {
    return has_any(first, end, ANY_OF("<", ">", "<=", ">=", "==")) &&
           !has_any(first, end, ANY_OF("%"));
}

/* `name` lies in the statement from `first` to `end`. */
static void note_use(uses *uses, const token *first, const token *name, const token *end,
                     bool is_the_store) {
    const token *method = name + 2 < end && is_any(name + 1, ANY_OF(".", "->")) ? name + 2 : end;
    uses->measures |= is_comparison(first, end) && token_is(method, "size");
    uses->overwrites |= !is_the_store && has_any(name, end, ANY_OF("=")) && token_is(name + 1, "[");
    uses->removes |= is_any(method, ANY_OF("pop", "remove", "pop_front", "pop_back", "erase"));
}

bool source_evicts_from(const frame *frame, const char *name) {
    passage passage = {0};
    uses uses = {0};
    bool has_source = passage_read_file(&passage, frame);
    const token *all_end = passage.tokens.items + (has_source ? passage.tokens.count : 0);
    for (const token *first = passage.tokens.items, *end = first; first < all_end; first = ++end) {
        while (!end->ends_statement) {
            end++;
        }
        if (first->line > frame->line + MOST_LINES_AWAY) {
            break;
        }
        uses = first->line < frame->line - MOST_LINES_AWAY ? (struct uses){0} : uses;
        /* Lists that are filled side by side are trimmed by the length of one. */
        uses.measures_any |=
            is_comparison(first, end) && has_any(first, end, ANY_OF("len", "size"));
        for (const token *at = first; at < end; at++) {
            if (token_is(at, name)) {
                note_use(&uses, first, at, end,
                         first->line <= frame->line && frame->line <= end->line);
            }
        }
    }
    passage_release(&passage);
    return (uses.measures_any && uses.removes) || (uses.measures && uses.overwrites);
}
