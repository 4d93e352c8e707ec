#include "cli/formats/sites.h"

#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "result/causes.h"

enum { FIRST_SITES = 3, FIRST_FRAMES = 8, LONGEST_FRAME = 400 };

site_list sites_of(member member, arena *arena) {
    site_list list = {0};
    if (!member.cause) {
        return list;
    }
    const loop_result *loop = member.entry->loop;
    size_t cause = (size_t)(member.cause - loop->causes);
    finding_list growing = growing_meters(loop);
    for (size_t i = 0; i < growing.count; i++) {
        const leak_finding *finding = &growing.items[i];
        for (size_t j = 0; j < finding->site_count; j++) {
            const leak_site *site = &finding->sites[j];
            bool is_stray = site->cause == NO_CAUSE;
            if ((is_stray ? first_cause_on(loop, finding->meter) : site->cause) == cause) {
                list.items = store_grow(arena, list.items, list.count, sizeof *list.items);
                list.items[list.count++] =
                    (worded_site){site, store_format(arena, "%s, %s%s", finding->meter.name,
                                                     word_rate(site->rate, finding->meter, arena),
                                                     is_stray ? ", of no known cause" : "")};
            }
        }
    }
    return list;
}

static void add_frame(text *out, const stack_frame *frame, bool is_first, const char *indent,
                      arena *arena) {
    text_add(out, indent);
    text_add(out, is_first ? "     at " : "   from ");
    text_add(out, store_shortened(arena, word_frame(frame, arena), LONGEST_FRAME));
    text_add(out, "\n");
}

void sites_add_all(text *out, site_list sites, const char *indent, arena *arena) {
    for (size_t i = 0; i < sites.count; i++) {
        const leak_site *site = sites.items[i].site;
        text_format(out, "%s%zu. %s\n", indent, i + 1, sites.items[i].words);
        for (size_t j = 0; j < site->depth; j++) {
            add_frame(out, &site->frames[j], j == 0, indent, arena);
        }
    }
}

static void add_own_frames(text *out, const leak_site *site, arena *arena) {
    bool has_own = first_own_frame(site) != NULL;
    size_t shown = 0;
    for (size_t i = 0; i < site->depth && shown < FIRST_FRAMES; i++) {
        if (!has_own || site->frames[i].is_own) {
            add_frame(out, &site->frames[i], shown++ == 0, "", arena);
        }
    }
    if (shown < site->depth) {
        text_format(out, "        (%zu other frame%s)\n", site->depth - shown,
                    plural(site->depth - shown));
    }
}

void sites_add_first(text *out, site_list sites, arena *arena) {
    for (size_t i = 0; i < sites.count && i < FIRST_SITES; i++) {
        text_format(out, "%zu. %s\n", i + 1, sites.items[i].words);
        add_own_frames(out, sites.items[i].site, arena);
    }
    if (sites.count > FIRST_SITES) {
        text_format(out, "and %zu more site%s\n", sites.count - FIRST_SITES,
                    plural(sites.count - FIRST_SITES));
    }
}
