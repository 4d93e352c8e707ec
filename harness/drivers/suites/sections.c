#include "drivers/suites/sections.h"

#include "base/memory.h"
#include "hooks/heap/blocks.h"

#include <leakloop-suite.h>

/* An object points two words into its type's table. A shared one has two words of counts ahead. */
enum { TABLE_START = 2, SHARED_START = 2 };

typedef struct section_search {
    memory memory;
    uintptr_t type;
    bool has_found;
} section_search;

static void look_into(uintptr_t address, const block_record *block, void *context) {
    section_search *search = context;
    uintptr_t words[SHARED_START + 1];
    search->has_found |= block->size > sizeof words &&
                         memory_read(&search->memory, address, words, sizeof words) &&
                         (words[0] == search->type || words[SHARED_START] == search->type);
}

static void refuse(outcome *outcome) {
    text_add(outcome_fail(outcome, REASON_NESTED),
             "its body has a SECTION or SUBCASE, which the test framework runs in one iteration "
             "at most. Put the loop inside it");
}

void sections_check(leakloop_run *run) {
    outcome *outcome = &run->measurement.outcome;
    if (!run->section_type || outcome_verdict(outcome) != LEAKLOOP_CLEAN) {
        return;
    }
    section_search search = {.type = (uintptr_t)run->section_type + TABLE_START * sizeof(void *)};
    if (memory_open_briefly(&search.memory)) {
        blocks_each(search.memory.page_map, look_into, &search);
    }
    memory_close(&search.memory);
    if (search.has_found) {
        refuse(outcome);
    }
}

void leakloop_sections_expect_(leakloop_run *run, const void *type) {
    if (run) {
        run->refuses_sections = true;
        run->section_type = type;
    }
}

void leakloop_sections_refuse_(void) {
    leakloop_run *run = loop_of_this_thread();
    if (run && run->refuses_sections && !run->is_over) {
        caller_state state = measurement_enter();
        refuse(&run->measurement.outcome);
        measurement_leave(state);
    }
}
