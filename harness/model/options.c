#include "model/options.h"

#include "base/growable.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define FIELD(name) .field = #name, .offset = offsetof(leakloop_options, name)

static const unit sizes[] = {{"B byte bytes ", 1},
                             {"K KB KiB ", 1 << 10},
                             {"M MB MiB ", 1 << 20},
                             {"G GB GiB ", 1 << 30},
                             {0}};
static const unit durations[] = {{"ms ", 1e-3},
                                 {"s sec second seconds ", 1},
                                 {"m min minute minutes ", 60},
                                 {"h hour hours ", 3600},
                                 {0}};

const numeric_option numeric_options[NUMERIC_OPTIONS] = {
    {"iterations", "LEAKLOOP_ITERATIONS", FIELD(iterations), .placeholder = "N",
     .help = "judge exactly N iterations (default: 128 to 4096, as needed)", .is_whole = true,
     .lowest = 16, .highest = 1e12, .expected = "a whole number from 16 to 10^12"},
    {"warmup", "LEAKLOOP_WARMUP", FIELD(warmup), .placeholder = "N",
     .help = "run N iterations first, unjudged (default: 0)", .is_whole = true, .highest = 1e12,
     .expected = "a whole number from 0 to 10^12"},
    {"horizon", "LEAKLOOP_HORIZON", FIELD(horizon), .placeholder = "N",
     .help = "catch leaks as rare as once in N iterations (default: 100)", .is_whole = true,
     .lowest = 100, .highest = 1e8, .expected = "a whole number from 100 to 10^8"},
    {"patience", "LEAKLOOP_PATIENCE", FIELD(patience), .placeholder = "N",
     .help = "let buffers fill for N iterations (default: 5 horizons)", .is_whole = true,
     .lowest = 1, .highest = 1e9, .expected = "a whole number from 1 to 10^9"},
    {"allowed-growth", "LEAKLOOP_ALLOWED_GROWTH", FIELD(allowed_growth), .placeholder = "BYTES",
     .help = "pass growth of up to BYTES per iteration (default: 0)", .units = sizes,
     .highest = 1e15, .expected = "a number of bytes, such as 0.5, 64 or 4K"},
    {"cap", "LEAKLOOP_CAP", FIELD(cap), .placeholder = "BYTES",
     .help = "end as a leak after this much growth (default: 1/4 of memory)", .is_whole = true,
     .units = sizes, .lowest = 1, .highest = 1e15,
     .expected = "a whole number of bytes above 0, such as 512M"},
    {"time-limit", "LEAKLOOP_TIME_LIMIT", FIELD(time_limit), .placeholder = "SECONDS",
     .help = "end as inconclusive after this long (default: never)", .units = durations,
     .lowest = 1e-9, .highest = 1e9,
     .expected = "a number of seconds above 0, such as 30, 0.5 or 5m"},
    {"peak-limit", "LEAKLOOP_PEAK_LIMIT", FIELD(peak_limit), .placeholder = "BYTES",
     .help = "end as a leak if it needs more than this at once (default: none)", .is_whole = true,
     .units = sizes, .lowest = 1, .highest = 1e15,
     .expected = "a whole number of bytes above 0, such as 512M"},
};

const char *variable_value(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* Not strtod, which follows the program's locale and takes signs, hexadecimal and "nan". */
static const char *read_decimal(const char *at, double *number) {
    const char *start = at;
    for (*number = 0; is_digit(*at); at++) {
        *number = *number * 10 + (*at - '0');
    }
    if (*at == '.' && is_digit(at[1])) {
        double divisor = 1;
        for (at++; is_digit(*at); at++) {
            *number = *number * 10 + (*at - '0');
            divisor *= 10;
        }
        *number /= divisor;
    }
    return at == start ? NULL : at;
}

static bool is_spelled(const unit *unit, const char *word, size_t length) {
    for (const char *at = unit->spellings; *at; at = strchr(at, ' ') + 1) {
        if (!strncasecmp(at, word, length) && at[length] == ' ') {
            return true;
        }
    }
    return false;
}

bool quantity_parse(const char *value, const unit *units, double *number) {
    static const char blanks[] = " \t\r\n";
    const char *word = read_decimal(value + strspn(value, blanks), number);
    if (!word) {
        return false;
    }
    word += strspn(word, blanks);
    size_t length = strcspn(word, blanks);
    if (word[length + strspn(word + length, blanks)]) {
        return false;
    }
    for (const unit *each = units; length > 0 && each && each->spellings; each++) {
        if (is_spelled(each, word, length)) {
            *number *= each->factor;
            return true;
        }
    }
    return length == 0;
}

static bool is_acceptable(const numeric_option *option, double number) {
    return number >= option->lowest && number <= option->highest &&
           (!option->is_whole || number == (double)(uint64_t)number);
}

bool option_parse(const numeric_option *option, const char *source, const char *value,
                  leakloop_options *options, text *error) {
    double number;
    bool is_number = quantity_parse(value, option->units, &number);
    /* As people say "1.3 GB", with no thought of the last byte. */
    if (is_number && option->units && option->is_whole && number > 1024 &&
        number <= option->highest) {
        number = (double)(uint64_t)number;
    }
    if (!is_number || !is_acceptable(option, number)) {
        text_format(error, "%s is ", source);
        text_add_quoted(error, value);
        text_format(error, ", but must be %s", option->expected);
        return false;
    }
    void *field = (char *)options + option->offset;
    if (option->is_whole) {
        *(uint64_t *)field = (uint64_t)number;
    } else {
        *(double *)field = number;
    }
    return true;
}

static bool resolve_numeric(const numeric_option *option, leakloop_options *options, text *error) {
    const char *value = variable_value(option->variable);
    if (value) {
        return option_parse(option, option->variable, value, options, error);
    }
    const void *field = (const char *)options + option->offset;
    double number = option->is_whole ? (double)*(const uint64_t *)field : *(const double *)field;
    if (number != 0 && !is_acceptable(option, number)) {
        text_format(error, "options.%s is %g, but must be %s", option->field, number,
                    option->expected);
        return false;
    }
    return true;
}

static bool resolve_quick(leakloop_options *options, text *error) {
    static const char *const spellings[][2] = {
        {"0", "1"}, {"false", "true"}, {"no", "yes"}, {"off", "on"}};
    const char *value = variable_value(QUICK_VARIABLE);
    for (size_t i = 0; value && i < sizeof spellings / sizeof *spellings; i++) {
        if (!strcasecmp(value, spellings[i][0]) || !strcasecmp(value, spellings[i][1])) {
            options->quick = !strcasecmp(value, spellings[i][1]);
            return true;
        }
    }
    if (value) {
        text_add(error, QUICK_VARIABLE " is ");
        text_add_quoted(error, value);
        text_add(error, ", but must be 1 or 0");
    }
    return !value;
}

static const char *copy_trimmed(arena *arena, const char *start, const char *end) {
    start += strspn(start, " ");
    while (end > start && end[-1] == ' ') {
        end--;
    }
    return arena_copy(arena, start, end > start ? (size_t)(end - start) : 0);
}

bool labels_parse(const char *source, const char *pairs, arena *arena, label **labels,
                  text *error) {
    for (const char *at = pairs; at && *at;) {
        const char *end = at + strcspn(at, ","), *equals = memchr(at, '=', (size_t)(end - at));
        label *added = equals ? arena_take(arena, sizeof *added) : NULL;
        if (!added || !(added->key = copy_trimmed(arena, at, equals)) || !*added->key ||
            !(added->value = copy_trimmed(arena, equals + 1, end))) {
            text_format(error, "%s is ", source);
            text_add_quoted(error, pairs);
            text_add(error, ", but must be like key=value,key=value");
            return false;
        }
        label **place = labels;
        while (*place && strcmp((*place)->key, added->key) < 0) {
            place = &(*place)->next;
        }
        added->next = *place && !strcmp((*place)->key, added->key) ? (*place)->next : *place;
        *place = added;
        at = *end ? end + 1 : end;
    }
    return true;
}

/* torchrun and the launchers that follow it set both. */
static void label_rank(arena *arena, label **labels) {
    const char *rank = variable_value("WORLD_SIZE") ? variable_value("RANK") : NULL;
    if (rank && !rank[strspn(rank, "0123456789")] &&
        (*labels = arena_take(arena, sizeof **labels))) {
        const char *kept = arena_copy(arena, rank, strlen(rank));
        **labels = (label){.key = "rank", .value = kept ? kept : rank};
    }
}

bool options_resolve(const leakloop_options *given, arena *arena, leakloop_options *options,
                     label **labels, text *error) {
    *options = (leakloop_options){0};
    label_rank(arena, labels);
    const char *fault = given ? copy_growable(options, sizeof *options, given) : NULL;
    if (fault) {
        text_format(error, "the options cannot be used: %s. Start from LEAKLOOP_OPTIONS()", fault);
    }
    if (fault || !labels_parse("options.labels", options->labels, arena, labels, error) ||
        !labels_parse(LABELS_VARIABLE, variable_value(LABELS_VARIABLE), arena, labels, error)) {
        return false;
    }
    for (size_t i = 0; i < NUMERIC_OPTIONS; i++) {
        if (!resolve_numeric(&numeric_options[i], options, error)) {
            return false;
        }
    }
    if (variable_value(SUPPRESSIONS_VARIABLE)) {
        options->suppressions = variable_value(SUPPRESSIONS_VARIABLE);
    }
    if (variable_value(VENDORED_VARIABLE)) {
        options->vendored = variable_value(VENDORED_VARIABLE);
    }
    return resolve_quick(options, error);
}
