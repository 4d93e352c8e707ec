#include "explain/source.h"

#include "explain/tokens.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

enum { MOST_NAMES = 16 };

/* `end` is the token that ends it. */
typedef struct statement {
    const token *first, *end;
} statement;

typedef struct names {
    token all[MOST_NAMES];
    size_t count;
} names;

/* `current` starts as {0}. */
static bool next_statement(const passage *passage, statement *current) {
    const token *first = current->end ? current->end + 1 : passage->tokens.items, *end = first;
    if (first == passage->tokens.items + passage->tokens.count) {
        return false;
    }
    while (!end->ends_statement) {
        end++;
    }
    *current = (statement){first, end};
    return true;
}

static void add_name(names *names, const token *name) {
    if (names->count < MOST_NAMES) {
        names->all[names->count++] = *name;
    }
}

static bool is_among(const names *names, const token *token) {
    for (size_t i = 0; i < names->count; i++) {
        if (tokens_are_alike(&names->all[i], token)) {
            return true;
        }
    }
    return false;
}

static bool is_access(const token *token) { return token_is(token, ".") || token_is(token, "->"); }

static bool is_variable(statement within, const token *token) {
    return token_is_name(token) && (token == within.first || !is_access(token - 1));
}

static const token *assignment_in(statement statement) {
    for (const token *at = statement.first; at < statement.end; at++) {
        bool is_compound = at->length == 2 && at->start[1] == '=' && strchr("+-*/|&", *at->start);
        if (at->depth == 0 && (token_is(at, "=") || is_compound)) {
            return at;
        }
    }
    return NULL;
}

/* In a call's arguments, and not as a reference among a function's parameters. */
static bool is_addressed(const token *name) {
    return name->depth > 0 && token_is(name - 1, "&") && !token_is_name(name - 2) &&
           !token_is(name - 2, ">");
}

/* Those that a statement assigns to, wholly or by a field of their own, or passes the address of.
 */
static void add_receivers(names *names, statement statement) {
    for (const token *at = statement.first; at < statement.end; at++) {
        bool is_filled = at + 3 < statement.end && token_is(at + 1, ".") && token_is(at + 3, "=");
        if (is_variable(statement, at) &&
            (is_filled || (!is_access(at + 1) && (token_is(at + 1, "=") || is_addressed(at))))) {
            add_name(names, at);
        }
    }
}

static bool mentions(const names *names, statement statement, const token *from) {
    for (const token *at = from; at < statement.end; at++) {
        if (is_variable(statement, at) && is_among(names, at)) {
            return true;
        }
    }
    return false;
}

/* As a whole, and not by a field or an item. A call's later arguments are only lent to it. */
static bool has_value(const names *names, statement statement, const token *from, bool in_calls) {
    for (const token *at = from; at < statement.end; at++) {
        if (!in_calls && token_is_name(at) && token_is(at + 1, "(")) {
            return false;
        }
        if (is_variable(statement, at) && is_among(names, at) && !is_access(at + 1) &&
            !token_is(at + 1, "[") && !token_is(at - 1, ",")) {
            return true;
        }
    }
    return false;
}

static void remove_name(names *names, const token *name) {
    for (size_t i = names->count; i > 0; i--) {
        if (tokens_are_alike(&names->all[i - 1], name)) {
            names->all[i - 1] = names->all[--names->count];
        }
    }
}

static void follow_assignment(names *carriers, statement statement, bool plain_bytes) {
    const token *equals = assignment_in(statement);
    if (!equals || equals == statement.first || !is_variable(statement, equals - 1)) {
        return;
    }
    if (plain_bytes ? mentions(carriers, statement, equals + 1)
                    : has_value(carriers, statement, equals + 1, false)) {
        add_name(carriers, equals - 1);
    } else if (has_value(carriers, statement, equals + 1, true) &&
               !token_is(equals + 1, "realloc")) {
        remove_name(carriers, equals - 1); /* as in `h = relu(h)` */
    }
}

/* What follows `return` or `*out =`, or NULL. */
static const token *result_in(statement statement) {
    for (const token *at = statement.first; at < statement.end; at++) {
        if (token_is(at, "return")) {
            return at + 1;
        }
    }
    const token *equals = assignment_in(statement);
    return equals == statement.first + 2 && token_is(statement.first, "*") ? equals + 1 : NULL;
}

static handing hands_on(const passage *passage, int line, bool plain_bytes) {
    names carriers = {0};
    bool has_receiver = false;
    for (statement each = {0}; next_statement(passage, &each);) {
        const token *result = result_in(each);
        if (each.first->line <= line) {
            add_receivers(&carriers, each);
            has_receiver = carriers.count > 0;
        } else {
            follow_assignment(&carriers, each, plain_bytes);
        }
        if (result && ((each.first->line <= line && !has_receiver) ||
                       (plain_bytes ? mentions(&carriers, each, result)
                                    : has_value(&carriers, each, result, true)))) {
            return HANDED_TO_CALLER;
        }
    }
    return NOT_HANDED_ON;
}

handing source_hands_on(const frame *frame, bool plain_bytes) {
    passage passage = {0};
    handing found = passage_read(&passage, frame) ? hands_on(&passage, frame->line, plain_bytes)
                                                  : HANDING_UNKNOWN;
    passage_release(&passage);
    return found;
}

/* By the type in its nearest declaration above. */
static bool is_status(const passage *passage, const token *variable) {
    static const char *const types[] = {"int",      "long",       "bool",
                                        "*size_t",  "*int32_t",   "*[Ss]tatus*",
                                        "*[Ee]rr*", "*[Rr]esult", "*_int"};
    const token *at = variable;
    while (at > passage->tokens.items &&
           !(tokens_are_alike(at, variable) && !token_is(at - 1, "return") &&
             !token_is(at - 1, "else") && (token_is_name(at - 1) || token_is(at - 1, "*")))) {
        at--;
    }
    text type = {0};
    if (at > passage->tokens.items) {
        text_add_bytes(&type, at[-1].start, at[-1].length);
    }
    bool is = false;
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        is |= !fnmatch(types[i], text_string(&type), 0);
    }
    text_release(&type);
    return is;
}

receipt source_receipt(const frame *frame) {
    passage passage = {0};
    receipt found = NO_RECEIPT;
    bool has_source = passage_read_file(&passage, frame);
    for (statement each = {0}; has_source && next_statement(&passage, &each);) {
        bool is_own = each.first->line <= frame->line && frame->line <= each.end->line;
        for (const token *at = each.first; is_own && at < each.end; at++) {
            found |= token_is_name(at) && is_addressed(at) ? AS_ARGUMENT : NO_RECEIPT;
            found |= token_is(at + 1, "=") && !is_status(&passage, at) ? AS_RESULT : NO_RECEIPT;
        }
    }
    passage_release(&passage);
    return found;
}

static bool is_storing_verb(const token *token) {
    static const char *const verbs[] = {"add",    "append", "emplace", "enqueue", "extend", "grow",
                                        "insert", "push",   "put",     "set",     "store"};
    if (token->start[token->length - 1] == '_') {
        return true; /* In place, as libraries of tensors write it. */
    }
    for (size_t at = 0; at < token->length; at++) {
        bool starts_word = at == 0 || token->start[at - 1] == '_' || token->start[at] < 'a';
        for (size_t i = 0; starts_word && i < sizeof verbs / sizeof *verbs; i++) {
            if (!strncasecmp(token->start + at, verbs[i], strlen(verbs[i]))) {
                return true;
            }
        }
    }
    return false;
}

static const token *past_subscripts(const token *at) {
    while (token_is(at, "[")) {
        int depth = at->depth;
        while (!(++at)->ends_statement && at->depth > depth) {
        }
        at += !at->ends_statement;
    }
    return at;
}

/* `name.push(...)`, or `push(&name, ...)` where nothing takes a result. */
static unsigned form_of_call(statement statement, const token *name) {
    const token *after = past_subscripts(name + 1), *opener = name;
    if (is_access(after)) {
        return !after[1].ends_statement && token_is(after + 2, "(") && is_storing_verb(after + 1)
                   ? BY_VERB
                   : 0;
    }
    while (opener > statement.first && opener->depth >= name->depth && !token_is(opener, ",")) {
        opener--;
    }
    if (!(token_is(after, ",") || token_is(after, ")")) || opener == statement.first ||
        !token_is(opener, "(") || assignment_in(statement)) {
        return 0;
    }
    bool has_address = token_is(opener + 1, "&");
    return (has_address ? BY_ADDRESS : 0) |
           (is_storing_verb(opener - 1) && (has_address || token_is(after, ",")) ? BY_VERB : 0);
}

static int store_in(statement statement, const char *name, unsigned forms) {
    const token *equals = forms & BY_ASSIGNMENT ? assignment_in(statement) : NULL;
    for (const token *at = statement.first; at < statement.end; at++) {
        if (!token_is(at, name)) {
            continue;
        }
        const token *after = past_subscripts(at + 1);
        bool is_assigned = equals && at < equals &&
                           (after == equals || token_is(after, ",") || token_is(after, ")"));
        if (is_assigned || form_of_call(statement, at) & forms) {
            return at->line;
        }
    }
    return 0;
}

int source_store_into(const frame *frame, const char *name, unsigned forms) {
    passage passage = {0};
    int found = 0;
    bool has_source = passage_read(&passage, frame);
    for (statement each = {0}; has_source && !found && next_statement(&passage, &each);) {
        found = store_in(each, name, forms);
        /* A statement of several lines is the frame's own if any of them is. */
        found = found && each.first->line <= frame->line ? frame->line : found;
    }
    passage_release(&passage);
    return found;
}

int source_only_store_into(const frame *frame, const char *name) {
    passage passage = {0};
    int found = 0, count = 0;
    bool has_source = passage_read_file(&passage, frame);
    for (statement each = {0}; has_source && next_statement(&passage, &each);) {
        int line = store_in(each, name, BY_VERB);
        found = line ? line : found;
        count += line > 0;
    }
    passage_release(&passage);
    return count == 1 ? found : 0;
}

static bool links(const names *members, statement statement) {
    const token *owner = statement.first;
    if (owner == statement.end || !is_among(members, owner) ||
        !(is_access(owner + 1) || token_is(owner + 1, "["))) {
        return false;
    }
    const token *value = assignment_in(statement);
    for (const token *at = owner; !value && at < statement.end; at++) {
        value = is_storing_verb(at) && token_is(at + 1, "(") ? at : NULL;
    }
    for (; value && value < statement.end; value++) {
        if (is_variable(statement, value) && is_among(members, value) && !is_access(value + 1)) {
            return true;
        }
    }
    return false;
}

int source_link_among(const frame *frames, size_t count) {
    passage passage = {0};
    names members = {0};
    int found = 0;
    bool has_source = passage_read(&passage, frames);
    for (statement each = {0}; has_source && next_statement(&passage, &each);) {
        for (size_t i = 0; i < count; i++) {
            if (each.first->line <= frames[i].line && frames[i].line <= each.end->line) {
                add_receivers(&members, each);
                break;
            }
        }
        found = each.end->line >= frames[count - 1].line && links(&members, each) ? each.first->line
                                                                                  : found;
    }
    passage_release(&passage);
    return found;
}

static statement value_of_first(const passage *passage) {
    statement first = {0};
    const token *equals = next_statement(passage, &first) ? assignment_in(first) : NULL;
    return (statement){equals ? equals + 1 : first.first, first.end};
}

static bool are_spelled_alike(statement a, statement b) {
    while (a.first < a.end && b.first < b.end && tokens_are_alike(a.first, b.first)) {
        a.first++;
        b.first++;
    }
    return a.first == a.end && b.first == b.end;
}

bool source_calls_alike(const frame *a, const frame *b) {
    passage of_a = {0}, of_b = {0};
    bool are_alike = passage_read(&of_a, a) && passage_read(&of_b, b) &&
                     are_spelled_alike(value_of_first(&of_a), value_of_first(&of_b));
    passage_release(&of_a);
    passage_release(&of_b);
    return are_alike;
}
