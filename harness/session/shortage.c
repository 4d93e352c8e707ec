#include "session/shortage.h"

#include "base/fork.h"
#include "base/limits.h"
#include "hooks/heap/blocks.h"
#include "meters/gauges.h"
#include "meters/heap.h"
#include "session/describe.h"
#include "session/passes.h"

enum { MOST_HOLDERS = 5 };

static struct shortage {
    arena arena;
    bool is_noted, is_news, is_from_leak, has_recovered;
    uint64_t refusals, last_room;
    request request;
    memory_moment moment;
    struct named_share {
        const char *words;
        int64_t bytes;
        frame at;
    } holders[MOST_HOLDERS];
    size_t holder_count;
} latest;

static void start_afresh(void) { latest = (struct shortage){0}; }
IN_FORKED_CHILD(start_afresh);

bool shortage_is_near(request *granted) {
    enum { LAST_PART = 10 };
    uint64_t available = memory_available();
    granted->room = available - smaller(available, granted->bytes);
    high_water_note_within(granted->room / 4 + SMALLEST_NAMED_PEAK);
    /* A small process on a full machine is not the one to be killed. */
    return granted->room < memory_of_machine_or_group() / LAST_PART &&
           memory_resident() + granted->bytes > granted->room &&
           (!latest.is_noted || granted->room < latest.last_room / 4);
}

/* Whether more has built up over the steps than this step needs beyond what the others did. */
static bool is_from_leak(const request *request, const outcome *outcome) {
    enum { TELLING_PART = 16 };
    const meter_state *state =
        state_of(&outcome->session, request->pool ? gauge_named(request->pool) : &heap_meter);
    if (!state) {
        return false;
    }
    const climb *climb = &state->history.climbs[FIELD_SIZE];
    int64_t built_up = climb->top - climb->base - climb->largest_step;
    int64_t needed = (request->pool ? 0 : blocks_rise()) + (int64_t)request->bytes;
    bool grows = finding_for(outcome->findings, state->meter) ||
                 (climb->steps > 1 && (uint64_t)built_up > memory_resident() / TELLING_PART);
    return grows && built_up > needed - (state->peak - state->peak_at_samples);
}

static const char *keep(const char *string) {
    return string ? arena_copy(&latest.arena, string, strlen(string)) : NULL;
}

bool shortage_note(request request, const outcome *outcome) {
    enum { ALWAYS_TOLD = 8 };
    bool is_refused = request.event == ALLOCATION_REFUSED;
    bool was_told = latest.is_noted && !latest.has_recovered;
    latest.refusals += is_refused;
    latest.has_recovered &= !is_refused;
    /* A program may be refused again and again, and cope. */
    if (latest.refusals > ALWAYS_TOLD && was_told && latest.refusals & (latest.refusals - 1)) {
        return false;
    }
    if (latest.refusals > 0 && !is_refused) {
        latest.last_room = request.room;
        return false;
    }
    /* There may be no room to find them again. */
    latest.holder_count *= was_told && same_string(request.pool, latest.request.pool);
    latest.request = request;
    latest.request.pool = keep(request.pool);
    latest.request.at.file = keep(request.at.file);
    latest.request.at.function = keep(request.at.function);
    latest.last_room = request.room;
    latest.moment = (memory_moment){.phase = phase_now()};
    if (!request.pool) {
        profile_list(latest.moment.lines);
    }
    latest.is_from_leak =
        passes_are_piling_up() || (outcome ? is_from_leak(&request, outcome) : latest.is_from_leak);
    latest.is_news = request.event != ALLOCATION_AT_LIMIT || !was_told;
    return latest.is_noted = true;
}

bool shortage_take_news(void) {
    bool is_news = latest.is_news;
    latest.is_news = false;
    return is_news;
}

static frame line_in(const stack *stack, arena *arena) {
    return !stack                                     ? (frame){0}
           : stack->depth == 0 && stack->python_depth ? **stack->python_frames
                                                      : origin_of_stack(stack, true, arena);
}

/* An array on a device has only a small block on the heap, of which a watch may have the stack. */
static const stack *stack_of(uintptr_t block) {
    enum { LARGEST_HEADER = 64 };
    const stack *found = NULL;
    for (uintptr_t before = 0; block && !found && before <= LARGEST_HEADER;
         before += sizeof block) {
        found = profile_line_of(block - before);
    }
    loop_block record;
    return found ? found : heap_find_block((const void *)block, &record) ? record.stack : NULL;
}

void shortage_add_holder(const char *holder, int64_t bytes, uintptr_t block) {
    latest.holder_count = holder ? latest.holder_count : 0;
    if (holder && latest.holder_count < MOST_HOLDERS && (holder = keep(holder))) {
        latest.holders[latest.holder_count++] =
            (struct named_share){holder, bytes, line_in(stack_of(block), &latest.arena)};
    }
}

void shortage_note_step(void) { latest.has_recovered = latest.refusals > 0; }

void shortage_note_end(const outcome *outcome) {
    latest.is_from_leak |= !latest.is_noted && is_from_leak(&(request){0}, outcome);
}

bool shortage_may_kill(void) { return latest.request.event == ALLOCATION_SAMPLED; }

bool shortage_stands(void) { return latest.refusals > 0 && !latest.has_recovered; }

static stack_frame *line_of(frame at, arena *arena) {
    stack_frame *told = at.module ? arena_take(arena, sizeof *told) : NULL;
    if (told) {
        *told = describe_line(&at, arena);
    }
    return told;
}

memory_use *describe_shortage(arena *arena) {
    memory_use *told = latest.is_noted ? arena_take(arena, sizeof *told) : NULL;
    if (!told) {
        return NULL;
    }
    *told = describe_moment(&latest.moment, true, arena);
    told->pool = latest.request.pool ? latest.request.pool : "";
    told->bytes = (double)latest.request.bytes;
    told->at = line_of(
        latest.request.line ? line_in(latest.request.line, arena) : latest.request.at, arena);
    told->refusals = (double)latest.refusals;
    told->room = (double)latest.request.room;
    told->is_from_leak = latest.is_from_leak;
    told->has_recovered = latest.has_recovered;
    if (latest.holder_count > 0) {
        told->shares = NULL;
        told->share_count = 0;
    }
    for (const struct named_share *each = latest.holders;
         each < latest.holders + latest.holder_count; each++) {
        ARENA_ADD(arena, told->shares, told->share_count,
                  (memory_share){(double)each->bytes, each->words, line_of(each->at, arena)});
    }
    return told;
}
