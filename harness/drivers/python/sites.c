/* Shows the package the blamed sites, and takes its holders for them. */
#include "drivers/python/sites.h"

#include "drivers/python/api.h"
#include "drivers/python/binding.h"
#include "drivers/python/records.h"
#include "explain/fix_location.h"
#include "explain/tokens.h"
#include "meters/gauges.h"
#include "meters/touched.h"

static finding *finding_named(const leakloop_run *run, const char *meter) {
    finding *each = outcome_growth(&run->measurement.outcome);
    while (each && (each->has_holders || strcmp(each->meter->name, meter) != 0)) {
        each = each->next;
    }
    return each;
}

finding *heap_finding(const leakloop_run *run) { return finding_named(run, heap_meter.name); }

uintptr_t leakloop_python_reserve(uintptr_t stack) {
    filling filling = touched_filling((const struct stack *)stack);
    return filling.is_static ? 0 : filling.whole.start;
}

uintptr_t leakloop_python_site(const leakloop_run *run, const char *meter, size_t site,
                               int64_t held[2]) {
    const finding *finding = finding_named(run, meter);
    if (!finding || site >= finding->site_count) {
        return 0;
    }
    amount counted = tally_read(&finding->sites[site].stack->counted);
    held[0] = counted.size;
    held[1] = counted.count;
    return (uintptr_t)finding->sites[site].stack;
}

const known_holder *leakloop_python_known_holder(size_t index) {
    return index < known_holder_count ? &known_holders[index] : NULL;
}

bool leakloop_python_stack_passes(uintptr_t number, const char *part) {
    const stack *stack = (const struct stack *)number;
    bool passes = false;
    for (size_t i = 0; !passes && i < stack->python_depth; i++) {
        passes = strstr(stack->python_frames[i]->file, part);
    }
    for (size_t i = 0; !passes && i < stack->depth; i++) {
        passes = stack->frames[i].module && strstr(stack->frames[i].module->path, part);
    }
    return passes;
}

static const char *keep(leakloop_run *run, const char *string) {
    return string ? arena_copy(&run->measurement.outcome.arena, string, strlen(string)) : NULL;
}

void *leakloop_python_frames(uintptr_t number) {
    const stack *stack = (const struct stack *)number;
    void *list = py.new_list(0);
    for (size_t i = 0; stack && i < stack->python_depth; i++) {
        const frame *each = stack->python_frames[i];
        list = records_add(list, py.build("(yiyii)", each->file, each->line, each->function,
                                          frame_is_users(each), frame_is_framework(each)));
    }
    return list ? list : py.raise_no_memory();
}

void *leakloop_python_source(const char *file) {
    text source = {0};
    bool is_read = source_read(&(frame){.file = file, .line = 1, .module = PYTHON_MODULE}, &source);
    void *bytes = py.build("y", is_read ? text_string(&source) : NULL);
    text_release(&source);
    return bytes;
}

uintptr_t leakloop_python_stack_through(const char *file, int first, int last) {
    for (size_t id = stacks_count(); id > 0; id--) {
        for (size_t i = 0; i < stack_at(id)->python_depth; i++) {
            const frame *each = stack_at(id)->python_frames[i];
            if (first <= each->line && each->line <= last && !strcmp(each->file, file)) {
                return (uintptr_t)stack_at(id);
            }
        }
    }
    return 0;
}

uintptr_t leakloop_python_stack_from(leakloop_run *run, const char *file, int line,
                                     const char *function, uintptr_t callers, size_t first) {
    arena *arena = &run->measurement.outcome.arena;
    const stack *above = (const stack *)callers;
    size_t depth = 1 + (above ? above->python_depth - first : 0);
    struct made {
        stack stack;
        frame own;
        const frame *frames[];
    } *made = arena_take(arena, sizeof *made + depth * sizeof(frame *));
    if (made) {
        made->own = (frame){keep(run, function), keep(run, file), PYTHON_MODULE, .line = line};
        for (size_t i = 0; i < depth; i++) {
            made->frames[i] = i == 0 ? &made->own : above->python_frames[first + i - 1];
        }
        made->stack = (stack){.python_frames = made->frames, .python_depth = depth};
    }
    return made && made->own.file ? (uintptr_t)&made->stack : 0;
}

void leakloop_python_set_receiver(leakloop_run *run, size_t place, uintptr_t handover,
                                  const char *receiver) {
    blamed_site *site = &heap_finding(run)->sites[place];
    site->receiver = keep(run, receiver);
    site->handover = site->receiver ? (const stack *)handover : NULL;
}

static const holder *keep_holder(leakloop_run *run, const holder *given) {
    arena *arena = &run->measurement.outcome.arena;
    holder *kept = given ? arena_take(arena, sizeof *kept) : NULL;
    holder_step *steps = kept ? arena_take(arena, given->step_count * sizeof *steps) : NULL;
    if (!steps) {
        return NULL;
    }
    *kept = *given;
    kept->steps = steps;
    kept->step_count = 0;
    kept->text = keep(run, given->text);
    kept->hint = keep(run, given->hint);
    kept->key = keep(run, given->key);
    kept->root = keep(run, given->root);
    kept->module = keep(run, given->module);
    for (const holder_step *step = given->steps; step < given->steps + given->step_count; step++) {
        steps[kept->step_count] = (holder_step){
            .text = keep(run, step->text), .symbol = keep(run, step->symbol), .count = step->count};
        kept->step_count += steps[kept->step_count].text != NULL;
    }
    return kept->text ? kept : NULL;
}

void leakloop_python_set_holder(leakloop_run *run, const char *meter, size_t site,
                                const holder *given) {
    finding_named(run, meter)->sites[site].holder = keep_holder(run, given);
}

static finding *gauge_finding(const leakloop_run *run, const char *gauge) {
    return finding_for(outcome_growth(&run->measurement.outcome), gauge_named(gauge));
}

double leakloop_python_gauge_growth(const leakloop_run *run, const char *gauge) {
    const finding *finding = gauge_finding(run, gauge);
    return finding && !finding->has_holders ? finding->growth[FIELD_SIZE] : 0;
}

void leakloop_python_blame_gauge(leakloop_run *run, const char *gauge, uintptr_t stack,
                                 double bytes, double blocks, const holder *holder) {
    blamed_site site = {
        {bytes, blocks}, (const struct stack *)stack, .holder = keep_holder(run, holder)};
    finding_add_site(gauge_finding(run, gauge), site, &run->measurement.outcome.arena);
}

void leakloop_python_note_on_holders(leakloop_run *run, const char *note) {
    if (heap_finding(run)) {
        heap_finding(run)->holder_note = keep(run, note);
    }
}
