#include "explain/holders/locals.h"

#include "base/loaded.h"
#include "explain/holders/names.h"
#include "stacks/queries.h"

enum { MOST_FRAMES = 1024 };

typedef struct inspection {
    snapshot *snapshot;
    thread_frame *frame;
    const answer *first, *past; /* the frame's variables */
    root unread;                /* a pointer in a register that could not be read */
    bool has_several_unread;
} inspection;

/* Returns 0 for a register that a call may have changed. */
static uintptr_t register_value(const inspection *in, unsigned number) {
    unsigned kept = kept_register(number);
    return number == DWARF_STACK_POINTER ? in->frame->call.stack_pointer
           : kept < KEPT_REGISTERS       ? in->frame->call.kept[kept]
                                         : 0;
}

/* 0 if unknown, or if it is in a register. */
static uintptr_t address_of(const inspection *in, const local *local) {
    uintptr_t base = local->place == FROM_REGISTER    ? register_value(in, local->register_number)
                     : local->place == FROM_FRAME_TOP ? in->frame->top
                                                      : 0;
    return base ? base + local->distance : 0;
}

/* A class from a library is often only declared, and then it ends where the next variable starts.
 */
static uintptr_t guess_end(const inspection *in, uintptr_t start) {
    enum { LARGEST_GUESS = 512 };
    uintptr_t end = start + LARGEST_GUESS;
    for (const answer *each = in->first; each < in->past; each++) {
        uintptr_t other = each->local.is_piece ? 0 : address_of(in, &each->local);
        end = other > start && other < end ? other : end;
    }
    return end;
}

/* A name is a nicety, so running out of memory in these two loses nothing else. */
static void add_from_register(inspection *in, root named, const local *local) {
    const graph *graph = &in->snapshot->graph;
    uintptr_t value = register_value(in, local->register_number);
    node_id target = graph_node_at(graph, value);
    /* `void *` is nearly always a thread's argument, and no container. */
    if (value == UNREAD_REGISTER && !local->is_piece && local->is_typed_pointer &&
        !in->frame->is_guessed && named.thread) {
        in->has_several_unread |= in->unread.variable && (in->unread.variable != named.variable ||
                                                          in->unread.function != named.function);
        in->unread = named;
        in->frame->has_unread = true;
    } else if (target != NO_NODE) {
        named.pointer = graph_edge_for(graph, NULL, target, value);
        named.into = value - graph->nodes.items[target].start;
        (void)LIST_ADD(in->snapshot->roots.found, named);
    }
}

static void add_from_stack(const inspection *in, root named, const local *local) {
    roots *roots = &in->snapshot->roots;
    uintptr_t start = address_of(in, local);
    span place = {start, local->size ? start + local->size : guess_end(in, start)};
    for (size_t i = in->frame->first_root; start && i < in->frame->past_roots; i++) {
        if (span_holds(place, roots->found.items[i].offset)) {
            root part = named;
            part.pointer = roots->found.items[i].pointer;
            part.into = roots->found.items[i].into;
            part.typed.offset += roots->found.items[i].offset - start;
            (void)LIST_ADD(roots->found, part);
        }
    }
}

static void inspect(inspection *in) {
    /* The frame evaluator for --step stands between the program's frames, and holds nothing. */
    bool is_ours = is_leakloop_code((void *)in->frame->call.code);
    for (const answer *each = in->first; !is_ours && each < in->past; each++) {
        const local *local = &each->local;
        root named = {ROOT_STACK, .thread = in->frame->thread, .variable = local->name,
                      .function = local->function, .typed = {local->type, local->offset}};
        if (local->place == IN_REGISTER) {
            add_from_register(in, named, local);
        } else {
            add_from_stack(in, named, local);
        }
    }
}

void locals_name(snapshot *snapshot) {
    const frame_list *frames = &snapshot->roots.frames;
    LIST(size_t) asked = {0}; /* the frame of each query */
    LIST(query) queries = {0};
    /* The earlier name wins a tie. Of guessed frames, the outer ones are the surer to be live. */
    for (size_t i = 0; i < 2 * frames->count && asked.count < MOST_FRAMES; i++) {
        bool takes_guessed = i >= frames->count;
        size_t index = takes_guessed ? 2 * frames->count - 1 - i : i;
        location place = frames->items[index].is_guessed == takes_guessed
                             ? names_locate(frames->items[index].call.code)
                             : (location){0};
        if (names_is_users(place.module) &&
            !(LIST_ADD(asked, index) &&
              LIST_ADD(queries, query_about(QUERY_LOCALS, place.module, place.offset)))) {
            break;
        }
    }
    answer_list answers = {0};
    queries_ask(queries.items, queries.count, &answers);
    inspection in = {.snapshot = snapshot};
    for (size_t i = 0, first = 0, past = 0; i < queries.count; i++, first = past) {
        while (past < answers.count && answers.items[past].query == i) {
            past++;
        }
        if (past > first) {
            in.frame = &frames->items[asked.items[i]];
            in.first = &answers.items[first];
            in.past = &answers.items[past];
            inspect(&in);
        }
    }
    if (in.unread.variable && !in.has_several_unread) {
        snapshot->roots.unread = in.unread;
    }
    LIST_RELEASE(asked);
    LIST_RELEASE(queries);
    LIST_RELEASE(answers);
}
