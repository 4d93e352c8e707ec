/* The page's frame. Its script builds the rest from the data, and only what is looked at. */
#include "cli/formats/formats.h"
#include "cli/formats/page_data.h"
#include "cli/formats/plain.h"
#include "cli/formats/sites.h"
#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/verdict_names.h"

static const unsigned char style[] = {
#include "cli/formats/page_style.inc"
    0};

static const unsigned char script[] = {
#include "cli/formats/page_script.inc"
    0};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
    "<meta name=\"generator\" content=\"leakloop " VERSION "\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n";

enum { LISTED_WITHOUT_SCRIPT = 200 };

static const char *headline(const report *report) {
    size_t failing = report->failing_count, errors = report->categories[CATEGORY_ERROR];
    size_t leaks = 0, undecided = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        leaks += report->entries[i].counts_as == LEAKLOOP_LEAK;
        undecided += report->entries[i].counts_as == LEAKLOOP_INCONCLUSIVE;
    }
    if (failing == 0) {
        bool has_excused =
            report->categories[CATEGORY_KNOWN] + report->categories[CATEGORY_EXPECTED];
        return has_excused                                 ? "No new leaks"
               : report->categories[CATEGORY_INCONCLUSIVE] ? "No leaks proven"
                                                           : "No leaks";
    }
    enum { LEAKS = 1 };
    const size_t counts[] = {errors, [LEAKS] = leaks, undecided};
    const char *const nouns[] = {"error", report->has_baseline ? "new or worse leak" : "leak",
                                 "inconclusive loop"};
    text words = {0};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        if (counts[i] > 0) {
            text_format(&words, "%s%zu %s%s", words.length ? ", " : "", counts[i], nouns[i],
                        plural(counts[i]));
        }
        if (counts[i] > 0 && i == LEAKS && report->lane_count > 0) {
            size_t worse = report->categories[CATEGORY_WORSE];
            text_format(&words, worse ? " (%zu new, %zu worse)" : " (%zu new)",
                        report->categories[CATEGORY_NEW], worse);
        }
    }
    return store_text(report->arena, &words);
}

/* Some CI servers forbid scripts in what they serve. The script removes this. */
static void add_fallback(text *out, const report *report) {
    text plain = {0};
    for (size_t i = 0; i < report->group_count && i < LISTED_WITHOUT_SCRIPT; i++) {
        const group *each = &report->groups[i];
        category category = group_leader(each)->category;
        if (category == CATEGORY_CLEAN) {
            break;
        }
        text_format(&plain, "%s: %s\n", category_name(category),
                    group_titles(each, LOOPS_NAMED, report->arena));
        plain_add_whole_group(&plain, each, report->arena);
        sites_add_first(&plain, sites_of(*each->members, report->arena), report->arena);
        text_add(&plain, "\n");
    }
    text_format(out,
                "<div id=\"fallback\">\n<p>%s. Scripts are off here: save the page and open it for "
                "charts, search and every loop.</p>\n<pre>",
                word_counts(report, report->arena));
    markup_add(out, text_string(&plain));
    text_add(out, "</pre>\n</div>\n");
    text_release(&plain);
}

/* Files, commands and what is missing are listed too. */
static const char *scope(const report *report) {
    size_t loops = report->loop_count, others = report->entry_count - loops;
    const char *rest = others == 0 ? ""
                       : others == 1
                           ? " and 1 other entry"
                           : store_format(report->arena, " and %zu other entries", others);
    size_t watched = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        watched += report->entries[i].loop && report->entries[i].loop->watch;
    }
    return store_format(report->arena, "%zu %s%s%s%s", loops,
                        loops > 0 && watched == loops ? "watched run" : "loop", plural(loops), rest,
                        report->has_baseline ? ", against a baseline" : "");
}

void format_html(text *out, const report *report) {
    const char *kind = report->lane_count > 0 ? "nightly report" : "report",
               *words = headline(report);
    text_format(out, "%s<title>%s · leakloop %s</title>\n<style>\n%s</style>\n</head>\n", head,
                words, kind, (const char *)style);
    text_format(out,
                "<body>\n<header class=\"%s\">\n<p class=\"brand\"><b>leakloop</b> %s</p>\n"
                "<h1><span class=\"verdict\">%s</span> %s</h1>\n"
                "<p id=\"scope\">%s</p>\n</header>\n<main>\n",
                verdict_name(report->verdict), kind,
                report->verdict == LEAKLOOP_CLEAN ? "Passed" : "Failed", words, scope(report));
    add_fallback(out, report);
    text_add(out, "</main>\n<script id=\"data\" type=\"application/json\">");
    page_data_add(out, report);
    text_format(out, "</script>\n<script>\n\"use strict\";\n%s</script>\n</body>\n</html>\n",
                (const char *)script);
}
