#include "explain/holders/frames.h"

#include "base/loaded.h"

#include <string.h>

enum { WORD = sizeof(uintptr_t), MOST_FRAMES = 256, MOST_COPIED = 16 << 20 };

/* The outermost frame is no further than this from the end of its stack. */
enum { OUTERMOST_ROOM = 512 };

typedef struct walk {
    frame_list *frames;
    const thread_view *thread;
    span stack;
    LIST(uintptr_t) copy; /* The thread may end meanwhile, and its stack be unmapped. */
} walk;

/* What the prologue takes from the stack pointer, by its first `sub $N, %rsp` or `add $-128`. */
static uintptr_t room_for_locals(uintptr_t code) {
    enum { LONGEST_PROLOGUE = 48 };
    const char *start = (const char *)cfi_function_start(code);
    for (const char *at = start;
         start && at < start + LONGEST_PROLOGUE && (uintptr_t)at + 7 <= code; at++) {
        uint32_t size;
        memcpy(&size, at + 3, sizeof size);
        if (!memcmp(at, "\x48\x81\xec", 3)) {
            return size;
        }
        if (!memcmp(at, "\x48\x83\xec", 3) || !memcmp(at, "\x48\x83\xc4\x80", 4)) {
            return (uint8_t)size;
        }
    }
    return 0;
}

/* Turns `caller` into the frame that called `frame`, whose frame pointer it may fill in. */
static bool step(const walk *walk, call_frame *frame, call_frame *caller) {
    frame_rule rule;
    if (frame->stack_pointer < walk->stack.start || !cfi_rule_at(frame->code, &rule)) {
        return false;
    }
    if (rule.uses_frame_pointer && frame->kept[KEPT_RBP] == UNREAD_REGISTER) {
        int32_t lowest_saved = 0;
        for (size_t i = 0; i < KEPT_REGISTERS; i++) {
            lowest_saved = rule.saved_at[i] < lowest_saved ? rule.saved_at[i] : lowest_saved;
        }
        frame->kept[KEPT_RBP] =
            frame->stack_pointer + room_for_locals(frame->code) - lowest_saved - rule.top;
    }
    uintptr_t shift = (uintptr_t)walk->copy.items - walk->stack.start;
    *caller = *frame;
    caller->stack_pointer += shift;
    caller->kept[KEPT_RBP] += rule.uses_frame_pointer ? shift : 0;
    bool has_caller = cfi_step(caller, &rule, walk->stack.end + shift);
    caller->stack_pointer -= shift;
    return has_caller;
}

/* A stale frame can end where a live one does, and then its caller has called something else. */
static bool calls_another(const call_frame *caller, const call_frame *callee) {
    enum { CALL = 0xe8 };
    int32_t distance;
    uintptr_t start = cfi_function_start(caller->code);
    const uint8_t *next = (const uint8_t *)caller->code + 1, *call = next - 1 - sizeof distance;
    if (!start || (uintptr_t)call < start || *call != CALL) {
        return false;
    }
    memcpy(&distance, call + 1, sizeof distance);
    uintptr_t target = (uintptr_t)next + distance;
    return cfi_function_start(target) == target && target != cfi_function_start(callee->code);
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
        uintptr_t word = walk->copy.items[i], start = word ? cfi_function_start(word) : 0;
        call_frame frame = {word - 1, walk->stack.start + (i + 1) * WORD, {0}};
        for (size_t k = 0; k < KEPT_REGISTERS; k++) {
            frame.kept[k] = UNREAD_REGISTER;
        }
        if (start && start != word && add_from(walk, frame, true)) {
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
