#include "explain/holders/frames.h"

#include "arch/code.h"
#include "arch/thread_layout.h"
#include "base/loaded.h"

#include <string.h>

enum { WORD = sizeof(uintptr_t), MOST_FRAMES = 256, MOST_COPIED = 16 << 20 };

typedef struct walk {
    frame_list *frames;
    const thread_view *thread;
    span stack;
    LIST(uintptr_t) copy; /* The thread may end meanwhile, and its stack be unmapped. */
} walk;

/* Turns `caller` into the frame that called `frame`, whose frame pointer it may fill in. */
static bool step(const walk *walk, call_frame *frame, call_frame *caller) {
    frame_rule rule;
    if (frame->stack_pointer < walk->stack.start || !cfi_rule_at(frame->code, &rule)) {
        return false;
    }
    if (rule.uses_frame_pointer && frame->kept[KEPT_FRAME_POINTER] == UNREAD_REGISTER) {
        frame->kept[KEPT_FRAME_POINTER] = code_frame_pointer(frame, &rule);
    }
    uintptr_t shift = (uintptr_t)walk->copy.items - walk->stack.start;
    *caller = *frame;
    caller->stack_pointer += shift;
    caller->kept[KEPT_FRAME_POINTER] += rule.uses_frame_pointer ? shift : 0;
    bool has_caller = cfi_step(caller, &rule, walk->stack.end + shift);
    caller->stack_pointer -= shift;
    return has_caller;
}

/* A stale frame can end where a live one does, and then its caller has called something else. */
static bool calls_another(const call_frame *caller, const call_frame *callee) {
    uintptr_t start = cfi_function_start(caller->code);
    uintptr_t target = start ? code_called_before(caller->code + 1, start) : 0;
    return target && cfi_function_start(target) == target &&
           target != cfi_function_start(callee->code);
}

/* Returns whether it got to the outermost frame, or as far as is worth it. */
static bool add_from(const walk *walk, call_frame frame, bool is_guessed) {
    for (size_t i = 0; i < MOST_FRAMES; i++) {
        call_frame caller;
        bool has_caller =
            step(walk, &frame, &caller) && !(is_guessed && calls_another(&caller, &frame));
        if (!LIST_ADD(*walk->frames, (thread_frame){frame, has_caller ? caller.stack_pointer : 0,
                                                    walk->thread->id, .is_guessed = is_guessed})) {
            return true;
        }
        if (!has_caller) {
            return frame.stack_pointer + OUTERMOST_ROOM >= walk->stack.end &&
                   extent_around((void *)frame.code).end && !cfi_function_start(frame.code);
        }
        frame = caller;
    }
    return true;
}

/* Starts at the innermost return address from which the calls lead all the way out. */
static void guess_above(const walk *walk, uintptr_t lowest) {
    size_t known = walk->frames->count;
    for (size_t i = (lowest - walk->stack.start) / WORD; i < walk->copy.count; i++) {
        uintptr_t word = without_signature(walk->copy.items[i]);
        uintptr_t start = word ? cfi_function_start(word) : 0;
        call_frame frame = {word - 1, .stack_pointer = walk->stack.start + (i + 1) * WORD};
        for (size_t k = 0; k < KEPT_REGISTERS; k++) {
            frame.kept[k] = UNREAD_REGISTER;
        }
        if (start && start != word &&
            cfi_place_by_return(&frame, i ? walk->copy.items[i - 1] : 0) &&
            add_from(walk, frame, true)) {
            return;
        }
        walk->frames->count = known;
    }
}

static int add_all(struct dl_phdr_info *file, size_t size, void *context) {
    (void)file;
    (void)size;
    const walk *walk = context;
    const call_frame *innermost = &walk->thread->frame;
    if (!innermost->stack_pointer) {
        guess_above(walk, walk->stack.start);
    } else if (!add_from(walk, *innermost, false) && walk->thread->id) {
        guess_above(walk, walk->frames->items[walk->frames->count - 1].call.stack_pointer);
    }
    return 1;
}

static void copy_words(uintptr_t address, const uintptr_t *words, size_t count, void *context) {
    const walk *walk = context;
    memcpy(walk->copy.items + (address - walk->stack.start) / WORD, words, count * WORD);
}

void frames_add(frame_list *frames, memory *memory, const thread_view *thread, span stack) {
    if (stack.end > stack.start + MOST_COPIED) {
        stack = thread->frame.stack_pointer ? (span){stack.start, stack.start + MOST_COPIED}
                                            : (span){stack.end - MOST_COPIED, stack.end};
    }
    walk walk = {frames, thread, .stack = {stack.start / WORD * WORD, stack.end}};
    if (stack.start < stack.end && LIST_MAKE(walk.copy, (stack.end - walk.stack.start) / WORD)) {
        memory_each_word(memory, stack, 0, copy_words, &walk);
        /* Inside this call no file can be unloaded while its tables are being read. */
        each_loaded_file(add_all, &walk);
    }
    LIST_RELEASE(walk.copy);
}
