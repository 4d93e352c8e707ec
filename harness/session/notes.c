#include "session/notes.h"

#include "result/words.h"
#include "session/process.h"
#include "stacks/queries.h"

static void add_way_to_sites(text *out, const outcome *outcome) {
    if (!outcome->kept_in) {
        /* The variable serves whatever command started this process, which is not known here. */
        text_add(out, "For every site and stack, run it again after: export " RESULTS_VARIABLE
                      "=leakloop-results\n");
        return;
    }
    text folder = {0};
    text_add_bytes(&folder, outcome->kept_in,
                   (size_t)(base_name(outcome->kept_in) - outcome->kept_in - 1));
    text_add(out, "Every site and stack: leakloop report --sites ");
    text_add_shell_word(out, text_string(&folder));
    text_add(out, "\n");
    text_release(&folder);
}

static void add_notes_on_causes(text *out, const outcome *outcome) {
    size_t count = 0, sites = 0;
    bool lacks_lines = false;
    for (const cause *each = outcome->causes; each; each = each->next) {
        lacks_lines |= count++ < CAUSES_SHOWN && !each->location.at.file &&
                       frame_may_be_users(&each->location.at);
        sites += each->site_count;
        if (each->portions->finding->meter->is_last_resort) {
            text_add(out, "The kernel counts ever more private memory, and no meter or allocator "
                          "accounts for it. Look for mmap called as a raw system call, or from a "
                          "library opened with dlmopen or RTLD_DEEPBIND; `strace -k -e "
                          "trace=memory` shows the callers.\n");
        }
    }
    if (lacks_lines) {
        text_format(out, "%s.\n",
                    queries_fault() ? queries_fault() : "Build with -g to see lines and variables");
    }
    if (sites > count || count > CAUSES_SHOWN) {
        add_way_to_sites(out, outcome);
    }
}

void notes_add(text *out, const outcome *outcome) {
    if (outcome_is_excused(outcome)) {
        text_add(out, outcome->findings ? "it leaks in the baseline too, so it passes here and "
                                          "`leakloop run` compares the two\n"
                                        : "--allow-inconclusive lets it pass\n");
    }
    add_notes_on_causes(out, outcome);
    for (size_t i = 0; i < outcome->session.meter_count; i++) {
        const meter_state *state = &outcome->session.meters[i];
        /* The meters of pages are out for the whole process, which its first loop has said. */
        bool is_said = (state->meter->is_of_reserves || state->meter->is_last_resort) &&
                       loops_ended() > 0 && !outcome->timeline;
        if (state->availability == METER_DISPLACED && !is_said) {
            text_format(out, "%s is not measured: %s\n", state->meter->name, state->explanation);
        }
    }
}
