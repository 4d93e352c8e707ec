#include "cli/formats/plain.h"

#include "cli/report/group_facts.h"
#include "cli/support/strings.h"
#include "result/words.h"

static void add_line(text *out, const char *line) { text_format(out, *line ? "%s\n" : "%s", line); }

/* What has several lines is for pasting, so it gets no indent. */
static void add_fact(text *out, group_fact fact, const char *indent) {
    bool is_block = strchr(fact.value, '\n');
    text_format(out, "%s%s:%s%s%s%s\n%s", indent, fact.label, is_block ? "\n\n" : " ", fact.value,
                *fact.loops ? ", in " : "", fact.loops, is_block ? "\n" : "");
}

void plain_add_group(text *out, const group *group, const char *indent, arena *arena) {
    group_add_cause(out, group, indent);
    group_facts facts = group_facts_gather(group, arena);
    for (size_t i = 0; i < facts.count; i++) {
        add_fact(out, facts.items[i], indent);
    }
}

void plain_add_whole_group(text *out, const group *group, arena *arena) {
    add_line(out, group_needs_summary(group) ? group_leader(group)->summary : "");
    plain_add_group(out, group, "", arena);
}

void plain_add_entry(text *out, const entry *entry) {
    const loop_result *loop = entry->loop;
    size_t causes = loop ? loop->cause_count : 0;
    add_line(out, causes == 0 || loop->verdict != LEAKLOOP_LEAK ? entry->summary : "");
    for (size_t i = 0; i < causes; i++) {
        words_add_cause(out, loop, &loop->causes[i], "", true);
    }
    if (entry->caveat) {
        text_format(out, CAVEAT_LABEL ": %s\n", entry->caveat);
    }
    for (size_t i = 0; i < entry->fact_count; i++) {
        add_fact(out, (group_fact){entry->facts[i].label, entry->facts[i].value, ""}, "");
    }
}

void markup_add(text *out, const char *string) {
    /* XML has no way to write the last two. */
    static const char *const escapes[][2] = {
        {"&", "&amp;"},
        {"<", "&lt;"},
        {">", "&gt;"},
        {"\"", "&quot;"},
        {"\xef\xbf\xbe", "\\ufffe"},
        {"\xef\xbf\xbf", "\\uffff"},
    };
    enum { ESCAPES = sizeof escapes / sizeof *escapes };
    while (*string) {
        size_t plain = strcspn(string, "&<>\"\xef"), i = 0;
        while (plain == 0 && i < ESCAPES && !has_prefix(string, escapes[i][0])) {
            i++;
        }
        if (plain == 0 && i < ESCAPES) {
            text_add(out, escapes[i][1]);
            string += strlen(escapes[i][0]);
        } else {
            text_add_bytes(out, string, plain ? plain : 1);
            string += plain ? plain : 1;
        }
    }
}
