/* Counts what is first put to use in reserves: large blocks, mappings and static memory. One that
 * is acquired in the loop counts only from its second sample on, and until then on its own meter.
 */
#include "meters/touched.h"

#include "base/limits.h"
#include "hooks/heap/block_table.h"
#include "hooks/next.h"
#include "hooks/reserves.h"
#include "meters/faults.h"
#include "meters/fill.h"
#include "meters/kernel_counts.h"
#include "stacks/symbols.h"

#include <sys/mman.h>

typedef struct progress {
    uint64_t iteration;
    int64_t gained;
    uintptr_t reach;
} progress;

typedef struct reserve {
    fill fill;
    uint64_t number; /* which tells it from an earlier one in its place */
    const stack *made_at;
    span variable; /* of static memory, the one that was last seen to fill */
    bool is_static, is_block, is_known;
    /* Of this loop. `marks` are from the last two times that the run had doubled. */
    struct account_of_loop {
        bool is_followed;
        int64_t level;
        progress marks[2], last;
        stack_id stack;
        amount counted, suppressed;
    } loop;
} reserve;

typedef LIST(reserve) reserve_list;

static struct {
    reserve_list statics, acquired, spare;
    unsigned long long statics_listed_at;
    unsigned char blank;
    bool is_tracing, lacks_memory;
    int64_t faults;
    pacing pacing;
    reading last_reading;
    filling fastest;
} touched;

static void count_on_stack(reserve *reserve, amount counted, amount suppressed) {
    stack_count(reserve->loop.stack, amount_minus(counted, reserve->loop.counted), false);
    stack_count(reserve->loop.stack, amount_minus(suppressed, reserve->loop.suppressed), true);
    reserve->loop.counted = counted;
    reserve->loop.suppressed = suppressed;
}

static void add_to_spare(reserve added) { touched.lacks_memory |= !LIST_ADD(touched.spare, added); }

/* `spare` has what there is now. Those that were there before keep their past. */
static void renew(reserve_list *list) {
    size_t place = 0;
    for (size_t i = 0; i < list->count; i++) {
        reserve *old = &list->items[i];
        size_t tried = 0;
        for (; tried < touched.spare.count; tried++, place = (place + 1) % touched.spare.count) {
            reserve *now = &touched.spare.items[place];
            if (now->number == old->number && now->fill.whole.start == old->fill.whole.start &&
                now->fill.whole.end == old->fill.whole.end) {
                *now = *old;
                break;
            }
        }
        if (tried == touched.spare.count) {
            count_on_stack(old, (amount){0, 0}, (amount){0, 0});
        }
    }
    reserve_list renewed = touched.spare;
    touched.spare = *list;
    touched.spare.count = 0;
    *list = renewed;
}

/* A driver has rings and tables of its own, and the device's meter accounts for it. */
static bool is_device_driver(const char *path) {
    static const char *const names[] = {"/libcuda.", "/libcupti.", "/libnvidia-", "/libpocl"};
    bool is_one = false;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        is_one |= strstr(path, names[i]) != NULL;
    }
    return is_one;
}

static void add_acquired(const range *range, void *context) {
    (void)context;
    const stack *made_at = range->made_at;
    if (made_at && made_at->depth > 0 && made_at->frames->module &&
        is_device_driver(made_at->frames->module->path)) {
        return;
    }
    add_to_spare((reserve){
        .fill = {{range->start, range->end}, .blank = range->is_block ? touched.blank : 0},
        .number = range->number,
        .made_at = range->made_at,
        .is_block = range->is_block});
}

static int add_statics(struct dl_phdr_info *file, size_t size, void *context) {
    (void)size;
    (void)context;
    extent extent = extent_of_file(file);
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD &&
            segment->p_memsz >= segment->p_filesz + SMALLEST_RESERVE &&
            !extent_holds(extent, &touched) && !is_device_driver(file->dlpi_name) &&
            !is_allocator_code((const void *)start)) {
            add_to_spare(
                (reserve){.fill.whole = {start + segment->p_filesz, start + segment->p_memsz},
                          .is_static = true});
        }
    }
    return 0;
}

static void list_reserves(void) {
    if (touched.statics_listed_at != loader_change_count()) {
        touched.statics_listed_at = loader_change_count();
        each_loaded_file(add_statics, NULL);
        renew(&touched.statics);
    }
    reserves_each(add_acquired, NULL);
    renew(&touched.acquired);
}

/* NULL past the last. */
static reserve *reserve_at(size_t index) {
    size_t statics = touched.statics.count;
    return index < statics                            ? &touched.statics.items[index]
           : index < statics + touched.acquired.count ? &touched.acquired.items[index - statics]
                                                      : NULL;
}

/* Static memory has many variables, and a small one may border on a large one's untouched pages. */
static bool fills_small_variable(reserve *reserve) {
    uintptr_t frontier = reserve->fill.frontier;
    if (frontier && !span_holds(reserve->variable, frontier)) {
        size_t before, size = symbols_variable_around(frontier, &before);
        reserve->variable =
            size ? (span){frontier - before, frontier - before + size} : reserve->fill.whole;
    }
    return reserve->variable.end - reserve->variable.start < SMALLEST_RESERVE;
}

static stack_id stack_for(const reserve *reserve) {
    location place;
    stack model = {.frames = &place, .depth = reserve->is_static};
    /* As a return address is, it is one past the place. */
    modules_locate(&(void *){(void *)(reserve->fill.frontier + 1)}, model.depth, &place);
    return stack_add_copy(reserve->made_at ? reserve->made_at : &model, &touched);
}

static void note_progress(reserve *reserve, uint64_t iteration) {
    struct account_of_loop *loop = &reserve->loop;
    progress now = {iteration, loop->last.gained, reserve->fill.reach};
    int64_t change = loop->is_followed ? reserve->fill.level - loop->level : 0;
    /* Nearly every program first writes some static variable in its first iteration. */
    bool counts =
        !reserve->is_static || change <= 0 || (iteration > 1 && !fills_small_variable(reserve));
    int64_t gained = now.gained += counts ? change : 0;
    if (!loop->is_followed) {
        loop->is_followed = true;
        loop->marks[0] = loop->marks[1] = now;
    } else if (loop->last.iteration >= 2 * loop->marks[1].iteration) {
        loop->marks[0] = loop->marks[1];
        loop->marks[1] = loop->last;
    }
    loop->level = reserve->fill.level;
    loop->last = now;
    if (touched.is_tracing && !loop->stack && counts && change > 0) {
        loop->counted = loop->suppressed = (amount){0, 0};
        loop->stack = stack_for(reserve);
    }
    if (stack_is_suppressed(loop->stack)) {
        count_on_stack(reserve, loop->counted, (amount){gained - loop->counted.size, 1});
    } else {
        count_on_stack(reserve, (amount){gained, loop->stack != NO_STACK}, loop->suppressed);
    }
}

static bool keeps_pace(progress first, progress middle, progress last) {
    double early = (double)(middle.gained - first.gained),
           late = (double)(last.gained - middle.gained);
    double early_span = (double)(middle.iteration - first.iteration);
    double late_span = (double)(last.iteration - middle.iteration);
    return early > 0 && (2 * late_span < early_span || 2 * late * early_span >= early * late_span);
}

/* A block does not lose its pages. */
static bool is_full(const reserve *reserve) {
    return reserve->is_block && fill_room(&reserve->fill) == 0;
}

static filling filling_of(const reserve *reserve) {
    const struct account_of_loop *loop = &reserve->loop;
    filling found = {loop->stack ? plain_stack(loop->stack) : NULL,
                     reserve->fill.whole,
                     reserve->is_static,
                     reserve->fill.level,
                     0,
                     0};
    if (span_holds(reserve->variable, reserve->fill.reach - 1)) {
        found.whole = reserve->variable;
        found.used = (int64_t)(reserve->fill.reach - found.whole.start);
    }
    progress before = loop->marks[0], now = loop->last;
    if (!is_full(reserve) && keeps_pace(before, loop->marks[1], now)) {
        double iterations = (double)(now.iteration - before.iteration);
        double advance = ((double)now.reach - (double)before.reach) / iterations;
        found.growth = (double)(now.gained - before.gained) / iterations;
        /* What an arena hands out need not be touched. */
        found.iterations_left =
            advance > found.growth
                ? (double)(found.whole.end - now.reach) / advance
                : ((double)(found.whole.end - found.whole.start) - (double)found.used) /
                      found.growth;
    }
    return found;
}

static bool is_due(const reserve *reserve, uint64_t iteration) {
    return !is_full(reserve) && (reserve->is_known || iteration == 0);
}

static void measure_all(uint64_t iteration) {
    int64_t faults = page_faults();
    memory memory;
    bool is_open = false, can_read = true;
    reserve *each;
    for (size_t i = 0; can_read && (each = reserve_at(i)); i++) {
        if (is_due(each, iteration)) {
            /* Without a free descriptor the last reading has to stand. */
            can_read = is_open || (memory_open_briefly(&memory) && memory.page_map >= 0);
            is_open = true;
        }
        if (is_due(each, iteration) && can_read) {
            fill_measure(&each->fill, &memory, faults != touched.faults || !each->loop.is_followed);
            note_progress(each, iteration);
        }
        each->is_known = true;
    }
    touched.faults = can_read ? faults : touched.faults;
    if (is_open) {
        memory_close(&memory);
    }
}

static reading sum_up(void) {
    reading sum = {.fault = touched.lacks_memory ? NO_MEMORY_FOR_RECORDS : NULL};
    filling fastest = {0};
    bool is_fastest_live = false;
    const reserve *each;
    for (size_t i = 0; (each = reserve_at(i)); i++) {
        sum.held.size += each->loop.counted.size;
        filling filling = filling_of(each);
        is_fastest_live |= filling.whole.start == touched.fastest.whole.start;
        if (filling.growth > fastest.growth && each->loop.suppressed.count == 0) {
            fastest = filling;
        }
    }
    /* A program frees its arena before it ends. */
    if (fastest.growth > 0 || is_fastest_live) {
        touched.fastest = fastest;
    }
    sum.iterations_left = fastest.iterations_left;
    return sum;
}

static reading touched_read(const meter *meter, moment moment) {
    (void)meter;
    if (pacing_is_due(&touched.pacing, moment)) {
        list_reserves();
        measure_all(moment.iteration);
        touched.last_reading = sum_up();
        pacing_note(&touched.pacing, touched.last_reading.held.size);
    }
    return touched.last_reading;
}

static bool sees_planted_byte(memory *memory) {
    __typeof__(&mmap) acquire = program_definition("mmap");
    __typeof__(&munmap) release = program_definition("munmap");
    unsigned depth = own_work_suspend();
    char *planted =
        acquire(NULL, SMALLEST_RESERVE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool sees = planted != MAP_FAILED;
    if (sees) {
        madvise(planted, SMALLEST_RESERVE, MADV_NOHUGEPAGE);
        *planted = 1;
        fill fill = {.whole = {(uintptr_t)planted, (uintptr_t)planted + SMALLEST_RESERVE}};
        fill_measure(&fill, memory, true);
        sees = fill.level == 1 && touched_follows((uintptr_t)planted);
        release(planted, SMALLEST_RESERVE);
    }
    own_work_resume(depth);
    return sees;
}

/* glibc's, which Meson sets for every test. */
static unsigned char perturbed_byte(void) {
    const char *setting = getenv("MALLOC_PERTURB_");
    unsigned char byte = setting ? (unsigned char)strtol(setting, NULL, 0) : 0;
    bool is_glibc = next.allocator.path && strstr(next.allocator.path, "/libc.so");
    return byte && is_glibc ? (unsigned char)~byte : 0;
}

static meter_availability touched_start(const meter *meter, meter_setup *setup) {
    (void)meter;
    if (!LOAD(heap_block_table.is_kept)) {
        text_add(setup->explanation, TOUCHES_PAGES_ITSELF);
        return METER_DISPLACED;
    }
    memory memory;
    bool sees = memory_open_briefly(&memory) && sees_planted_byte(&memory);
    memory_close(&memory);
    if (!sees) {
        text_add(
            setup->explanation,
            "the kernel does not tell which pages are in use, or they are all locked in memory");
        return METER_DISPLACED;
    }
    reserve *each;
    for (size_t i = 0; (each = reserve_at(i)); i++) {
        each->loop = (struct account_of_loop){0};
    }
    touched.blank = perturbed_byte();
    touched.is_tracing = touched.lacks_memory = false;
    touched.pacing = (pacing){0};
    touched.fastest = (filling){0};
    setup->cap.size = setup->byte_cap;
    return METER_MEASURING;
}

static void touched_trace(const meter *meter, size_t site) {
    (void)meter;
    (void)site;
    touched.is_tracing = true;
}

static void list_handles(void (*visit)(void *context, uintptr_t handle, uint16_t stack),
                         void *context) {
    for (size_t i = 0; i < touched.acquired.count; i++) {
        visit(context, touched.acquired.items[i].fill.whole.start,
              touched.acquired.items[i].loop.stack);
    }
}

filling touched_filling(const stack *stack) {
    const reserve *each;
    for (size_t i = 0; stack && (each = reserve_at(i)); i++) {
        if (each->loop.stack && plain_stack(each->loop.stack) == stack) {
            return filling_of(each);
        }
    }
    return stack ? (filling){0} : touched.fastest;
}

typedef struct quest {
    uintptr_t address;
    bool is_found;
} quest;

static void look_in(const range *range, void *context) {
    quest *quest = context;
    quest->is_found |= span_holds((span){range->start, range->end}, quest->address);
}

bool touched_follows(uintptr_t address) {
    quest quest = {address, false};
    reserves_each(look_in, &quest);
    return quest.is_found;
}

const meter touched_meter = {
    .name = "touched",
    .unit = LEAKLOOP_BYTES,
    .is_of_reserves = true,
    .has_older_handles = true,
    .records = &touched,
    .start = touched_start,
    .read = touched_read,
    .trace = touched_trace,
    .handles = list_handles,
};
