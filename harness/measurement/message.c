#include "measurement/message.h"

#include "measurement/stack_text.h"
#include "model/verdict_names.h"

#include <inttypes.h>
#include <string.h>

enum { SITES_SHOWN = 3, TARGETS_SHOWN = 5 };
enum { LONGEST_NAME = 300, LONGEST_HOLDER = 500, LONGEST_MESSAGE = 3600 };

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

static void add_quantity(text *out, double quantity, leakloop_unit unit) {
    text_add_quantity(out, quantity, unit == LEAKLOOP_BYTES);
}

static void add_growth(text *out, const double growth[FIELDS], leakloop_unit unit) {
    add_quantity(out, growth[FIELD_SIZE], unit);
    if (unit == LEAKLOOP_BYTES && growth[FIELD_COUNT] >= 0.0005) {
        text_add(out, " in ");
        add_quantity(out, growth[FIELD_COUNT], LEAKLOOP_OBJECTS);
        text_add(out,
                 growth[FIELD_COUNT] > 0.995 && growth[FIELD_COUNT] < 1.005 ? " block" : " blocks");
    }
    text_add(out, " per iteration");
}

static void add_manner(text *out, const finding *finding) {
    text_add(out, finding_manner(finding->reason));
    if (!strcmp(finding->reason, "cap")) {
        text_add(out, " at ");
        add_quantity(out, (double)finding->dossier->climbs[FIELD_SIZE].top, finding->meter->unit);
    }
}

static void add_holder_line(text *out, const char *indent, const char *words) {
    if (words && *words) {
        text_add(out, indent);
        text_add_shortened(out, words, LONGEST_HOLDER);
        text_add(out, "\n");
    }
}

static bool same_words(const char *a, const char *b) { return a && b && !strcmp(a, b); }

static void add_holder(text *out, const holder *holder, const struct holder *above) {
    if (above && same_words(above->text, holder->text)) {
        text_format(out, "        %s as above\n", holder->kind == HOLDER_HELD ? "held" : "lost");
    } else {
        add_holder_line(out, "        ", holder->text);
    }
    if (!above || !same_words(above->hint, holder->hint)) {
        add_holder_line(out, "        hint: ", holder->hint);
    }
}

static void add_finding(text *out, const finding *finding, const char *lead) {
    const meter *meter = finding->meter;
    text_format(out, "    %s", lead);
    text_add_printable(out, meter->name);
    text_add(out, " grows by ");
    add_growth(out, finding->growth, meter->unit);
    add_manner(out, finding);
    text_add(out, "\n");
    for (size_t i = 0; i < finding->site_count && i < SITES_SHOWN; i++) {
        if (finding->site_count > 1) {
            text_format(out, "      %zu. ", i + 1);
            add_growth(out, finding->sites[i].growth, meter->unit);
            text_add(out, "\n");
        }
        stack_text_add(out, finding->sites[i].trace);
        if (finding->sites[i].holder) {
            add_holder(out, finding->sites[i].holder, i > 0 ? finding->sites[i - 1].holder : NULL);
        }
    }
    if (finding->site_count > SITES_SHOWN) {
        text_format(out, "      and %zu more in the result file\n",
                    finding->site_count - SITES_SHOWN);
    }
    add_holder_line(out, "      holders: ", finding->holder_note);
    if (finding->site_count > 0 && !symbols_available()) {
        text_add(out, "      Install libdw (Debian: libdw1) to see functions and lines.\n");
    }
    for (size_t i = 0; i < finding->target_count && i < TARGETS_SHOWN; i++) {
        text_format(out, "      %6" PRId64 " left behind:  ", finding->targets[i].count);
        text_add_printable(out, finding->targets[i].name);
        text_add(out, "\n");
    }
}

static void add_suppressed(text *out, const account *account, const books *books) {
    for (const suppression *each = books->suppressions; each; each = each->next) {
        suppressed_growth growth = suppressed_by(each, account, books);
        if (growth.total.count > 0) {
            text_format(out, "    suppressed on %s: ", account->meter->name);
            add_quantity(out, growth.per_iteration, account->meter->unit);
            text_add(out, " per iteration, by leak:");
            text_add_printable(out, each->pattern);
            text_add(out, "\n");
        }
    }
}

static void add_bounded(text *out, const account *account, const books *books) {
    double growth = bounded_growth(account, books);
    if (growth > 0) {
        text_add(out, "    left out: ");
        add_quantity(out, growth, account->meter->unit);
        text_add(out, " per iteration, in containers that are filling towards a declared bound\n");
    }
}

void message_add_details(text *out, const outcome *outcome) {
    if (outcome->expects_leak && outcome->decision.verdict == LEAKLOOP_LEAK) {
        text_add(out, "    this leak is expected\n");
    }
    if (outcome->cause.length > 0) {
        text_format(out, "    %s\n", text_string(&outcome->cause));
    }
    for (const finding *each = outcome_accused(outcome); each; each = each->next) {
        add_finding(out, each, outcome->findings ? "" : "suspect: ");
    }
    for (size_t i = 0; i < outcome->books.account_count; i++) {
        const account *account = &outcome->books.accounts[i];
        add_suppressed(out, account, &outcome->books);
        add_bounded(out, account, &outcome->books);
        if (account->state == METER_DISPLACED) {
            text_format(out, "    %s is not measured: %s\n", account->meter->name,
                        account->explanation);
        }
    }
}

void message_add_whole(text *out, const outcome *outcome) {
    message_add_title(out, outcome);
    text_format(out, ": %s after %" PRIu64 " iterations%s\n",
                verdict_name(outcome->decision.verdict), judged_iterations(&outcome->books),
                outcome->books.plan.is_quick ? " (quick: it catches " QUICK_PROMISE ")" : "");
    message_add_details(out, outcome);
    out->length -= out->length > 0; /* the last newline */
    text_add(out, "");
    text_limit(out, LONGEST_MESSAGE);
}
