#include "explain/holders/roots.h"

#include "hooks/heap/allocator.h"
#include "hooks/mappings.h"
#include "hooks/threads.h"
#include "stacks/symbols.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WORD = sizeof(uintptr_t), BYTES_PER_ROOT = 256 };

extern void *__libc_stack_end;

/* A library that is loaded late may get room in static storage too, as most do on Arm, and a
 * thread's table then knows nothing of it. glibc tells debuggers where it keeps the offset. */
static size_t static_offset_of(const roots *roots, const struct dl_phdr_info *file) {
    enum { PLACE = 2 }; /* behind the field's bits and count */
    const struct link_map *map = _r_debug.r_map;
    while (map && map->l_name != file->dlpi_name) {
        map = map->l_next;
    }
    const uint32_t *field = roots->tls_offset_field;
    return map && field ? *(const size_t *)((const char *)map + field[PLACE]) : 0;
}

static int add_file(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    roots *roots = context;
    loaded_file file = {.base = info->dlpi_addr, .tls_number = info->dlpi_tls_modid};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        span place = {file.base + segment->p_vaddr,
                      file.base + segment->p_vaddr + segment->p_memsz};
        if (segment->p_type == PT_TLS) {
            file.tls_size = segment->p_memsz;
            file.tls_offset = static_offset_of(roots, info);
        } else if (segment->p_type == PT_LOAD && segment->p_flags & PF_W) {
            file.data = (span){file.data.end ? file.data.start : place.start, place.end};
        } else if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            file.code = place.start + 1;
        }
    }
    /* Any source file will do: the question is whose the module is. */
    file.is_system = !frame_is_users(&(frame){.file = "", .module = info->dlpi_name});
    roots->missed_some |= !is_leakloop_code((void *)file.code) && !LIST_ADD(roots->files, file);
    return 0;
}

static void add_unjoined(pthread_t id, void *context) {
    roots *roots = context;
    roots->missed_some |= !LIST_ADD(roots->unjoined, (uintptr_t)id);
}

void roots_prepare(roots *roots) {
    threads_each_unjoined(add_unjoined, roots);
    roots->tls_offset_field = program_definition("_thread_db_link_map_l_tls_offset");
    each_loaded_file(add_file, roots);
    extent allocator = next.allocator;
    for (size_t i = 0; i < roots->files.count; i++) {
        roots->files.items[i].is_allocator =
            extent_holds(allocator, (void *)roots->files.items[i].code);
    }
    /* glibc exports these two for debuggers and sanitizers. */
    void (*static_tls)(size_t *, size_t *) = program_definition("_dl_get_tls_static_info");
    const uint32_t *descriptor_size = program_definition("_thread_db_sizeof_pthread");
    if (static_tls && descriptor_size) {
        size_t alignment;
        static_tls(&roots->thread_sizes.static_storage, &alignment);
        roots->thread_sizes.descriptor = *descriptor_size;
    } else {
        roots->missed_some = true;
    }
}

typedef struct finder {
    roots *roots;
    graph *graph;
    memory *memory;
    root pattern;
    uintptr_t base; /* of offsets */
} finder;

static void add_root(const finder *finder, uintptr_t address, node_id target, uintptr_t word) {
    graph *graph = finder->graph;
    if (is_allocators_note(finder->pattern.file, &graph->nodes.items[target], word)) {
        return;
    }
    root found = finder->pattern;
    found.offset = address - finder->base;
    found.pointer = graph_edge_for(graph, NULL, target, word);
    found.into = word - graph->nodes.items[target].start;
    graph->is_out_of_room |= finder->roots->found.count >= graph->room / BYTES_PER_ROOT ||
                             !LIST_ADD(finder->roots->found, found);
}

static void add_roots(uintptr_t address, const uintptr_t *words, size_t count, void *context) {
    const finder *finder = context;
    for (size_t i = 0; i < count; i++) {
        node_id target = graph_node_at(finder->graph, words[i]);
        if (target != NO_NODE) {
            add_root(finder, address + i * WORD, target, words[i]);
        }
    }
}

static void scan(finder finder, root pattern, span place, uintptr_t base) {
    finder.pattern = pattern;
    finder.base = base;
    finder.roots->missed_some |= !LIST_ADD(finder.roots->places, (root_place){place, pattern.file});
    memory_each_word(finder.memory, place, 0, add_roots, &finder);
}

/* The thread's table has two words for each file: at -1 its length. */
static uintptr_t thread_storage_of(finder finder, uintptr_t thread_pointer,
                                   const loaded_file *file) {
    thread_sizes sizes = finder.roots->thread_sizes;
    if (file->tls_offset > 0 && file->tls_offset < sizes.static_storage) {
        return thread_static_variables(sizes, thread_pointer, file->tls_offset);
    }
    size_t number = file->tls_number;
    uintptr_t slot = thread_table_slot(sizes, thread_pointer);
    uintptr_t table, length, storage;
    bool known = memory_read(finder.memory, slot, &table, WORD) &&
                 memory_read(finder.memory, table - 2UL * WORD, &length, WORD) &&
                 number <= length &&
                 memory_read(finder.memory, table + number * 2 * WORD, &storage, WORD);
    return known && storage != UINTPTR_MAX ? storage : 0;
}

static span static_storage(const roots *roots, const thread_view *thread) {
    return thread_static_storage(roots->thread_sizes, thread->thread_pointer);
}

static void scan_thread_storage(finder finder, const thread_view *thread) {
    const roots *roots = finder.roots;
    for (size_t i = 0; i < roots->files.count; i++) {
        const loaded_file *file = &roots->files.items[i];
        uintptr_t start =
            file->tls_size ? thread_storage_of(finder, thread->thread_pointer, file) : 0;
        if (start) {
            scan(finder, (root){ROOT_THREAD_LOCAL, .file = file, .thread = thread->id},
                 (span){start, start + file->tls_size}, start);
        }
    }
    scan(finder, (root){ROOT_THREAD_DATA, .thread = thread->id}, static_storage(roots, thread), 0);
}

typedef struct narrowing {
    uintptr_t address;
    span room;
} narrowing;

static void narrow_to_mapping(const range *range, bool is_from_loop, void *context) {
    (void)is_from_loop;
    narrowing *found = context;
    span mapping = {range->start, range->end};
    found->room = span_holds(mapping, found->address) ? mapping : found->room;
}

/* A stack may be a block or a mapping, which the kernel has merged with its neighbours. libc's own
 * have the thread's static storage at their very end. */
static span room_around(finder finder, uintptr_t address) {
    enum { NEAR_THE_END = 16 * 1024, LARGEST_STACK = 16 << 20 };
    const region *region = memory_region_at(finder.memory, address);
    narrowing found = {address, region ? region->span : (span){0, 0}};
    if (!region || span_holds(found.room, (uintptr_t)__libc_stack_end)) {
        return found.room;
    }
    found.room =
        region->is_named ? found.room : memory_between_guards(finder.memory, found.room, address);
    lock_take(&mapping_totals.guard);
    mappings_each(narrow_to_mapping, &found);
    lock_give(&mapping_totals.guard);
    bool may_be_block = region->is_named || found.room.end - address > NEAR_THE_END;
    for (uintptr_t at = address / WORD * WORD;
         may_be_block && at >= found.room.start && address - at < LARGEST_STACK; at -= WORD) {
        size_t size = blocks_size_at(at);
        if (size > 0) {
            return at + size > address ? (span){at, at + size} : found.room;
        }
    }
    return found.room;
}

/* Returns the part of a stack that may be in use. `left` gets the thread's own stack if it has left
 * that for a coroutine's or a signal handler's; any of it may be in use then. */
static span live_stack(finder finder, const thread_view *thread, span *left) {
    uintptr_t pointer = thread->frame.stack_pointer;
    span main_stack = room_around(finder, (uintptr_t)__libc_stack_end);
    span own = room_around(finder, static_storage(finder.roots, thread).end - 1);
    main_stack.end = (uintptr_t)__libc_stack_end;
    own.end = static_storage(finder.roots, thread).start;
    span home = (thread->id ? thread->id : syscall(SYS_gettid)) == getpid() ? main_stack : own;
    *left = (span){0, 0};
    if (!pointer) {
        return home;
    }
    if (span_holds(own, pointer) || span_holds(main_stack, pointer)) {
        return (span){pointer, span_holds(own, pointer) ? own.end : main_stack.end};
    }
    *left = home;
    return (span){pointer, room_around(finder, pointer).end};
}

static void scan_thread(finder finder, const thread_view *thread) {
    roots *roots = finder.roots;
    scan_thread_storage(finder, thread);
    span left, stack = live_stack(finder, thread, &left);
    size_t next_frame = roots->frames.count, next_root = roots->found.count;
    frames_add(&roots->frames, finder.memory, thread, stack);
    scan(finder, (root){ROOT_STACK, .thread = thread->id}, stack, 0);
    for (; next_frame < roots->frames.count; next_frame++) {
        thread_frame *frame = &roots->frames.items[next_frame];
        frame->first_root = frame->past_roots = next_root;
        for (; next_root < roots->found.count && roots->found.items[next_root].offset < frame->top;
             frame->past_roots = ++next_root) {
            root *slot = &roots->found.items[next_root];
            slot->code = slot->offset >= frame->call.stack_pointer ? frame->call.code : 0;
        }
    }
    scan(finder, (root){ROOT_STACK, .thread = thread->id}, left, 0);
    finder.pattern = (root){ROOT_REGISTER, .thread = thread->id};
    add_roots(0, thread->registers, KEPT_REGISTERS, &finder);
}

/* leakloop's own frames are full of what earlier calls have left there. */
static thread_view this_thread_in_program(finder finder, call_frame frame) {
    thread_view self = {.frame = frame, .thread_pointer = (uintptr_t)pthread_self()};
    span left, stack = live_stack(finder, &self, &left);
    frame_rule rule;
    while (is_leakloop_code((void *)self.frame.code) && cfi_rule_at(self.frame.code, &rule) &&
           cfi_step(&self.frame, &rule, stack.end)) {
    }
    for (size_t i = 0; i < KEPT_REGISTERS; i++) {
        self.registers[i] = self.frame.kept[i];
    }
    return self;
}

static THREAD_LOCAL const uintptr_t *lent_registers;
static THREAD_LOCAL size_t lent_count;

void roots_lend_registers(const uintptr_t *registers, size_t count) {
    lent_registers = registers;
    lent_count = count;
}

void roots_find(roots *roots, graph *graph, memory *memory, call_frame caller,
                const others *others) {
    finder finder = {.roots = roots, .graph = graph, .memory = memory};
    for (size_t i = 0; i < roots->files.count; i++) {
        const loaded_file *file = &roots->files.items[i];
        scan(finder, (root){ROOT_GLOBAL, .file = file}, file->data, file->base);
    }
    for (size_t i = 0; i < roots->unjoined.count; i++) {
        uintptr_t descriptor = roots->unjoined.items[i];
        scan(finder, (root){.kind = ROOT_UNJOINED}, thread_record(roots->thread_sizes, descriptor),
             0);
    }
    finder.pattern = (root){.kind = ROOT_REGISTER};
    add_roots(0, lent_registers, lent_count, &finder);
    /* The environment may point to blocks, and lies above the main thread's frames. */
    uintptr_t above_frames = (uintptr_t)__libc_stack_end;
    scan(finder, (root){.kind = ROOT_STACK},
         (span){above_frames, room_around(finder, above_frames).end}, 0);
    thread_view self = this_thread_in_program(finder, caller);
    scan_thread(finder, &self);
    for (const thread_view *each = others->items; each < others->items + others->count; each++) {
        if (each->thread_pointer) {
            scan_thread(finder, each);
            thread_view moved = {each->id, each->thread_pointer, .cpu_time = 0};
            roots->missed_some |=
                !LIST_ADD(roots->whole_stacks, live_stack(finder, &moved, &(span){0}));
            roots->other_threads++;
            roots->unread = (root){ROOT_REGISTER, .thread = each->id};
        }
    }
}

void roots_release(roots *roots) {
    LIST_RELEASE(roots->files);
    LIST_RELEASE(roots->unjoined);
    LIST_RELEASE(roots->frames);
    LIST_RELEASE(roots->found);
    LIST_RELEASE(roots->places);
    LIST_RELEASE(roots->whole_stacks);
    *roots = (struct roots){0};
}
