#include "stacks/walk.h"

#include "arch/code.h"
#include "base/amount.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WORD = sizeof(uintptr_t),
    PAGE = 4096, /* the smallest */
    RULE_BITS = 16,
    ADDRESS_BITS = 48,
    MOST_OWN_FRAMES = 16
};

/* No thread's own stack reaches deeper, and no frame without a table is taken to be larger. */
enum { DEEPEST_STACK = 64 << 20, LARGEST_GUESSED_FRAME = 64 << 10 };

extern void *__libc_stack_end;

/* As much of a frame's rule as it takes to find the caller. */
typedef struct step_rule {
    frame_kind kind;
    bool uses_frame_pointer, keeps_link;
    uint32_t words;              /* of `top`, whose sign the kind gives */
    uint32_t return_words;       /* below the top; 0 while it is in the link register */
    int32_t frame_pointer_words; /* below the return address; 0 if it is not saved */
} step_rule;

/* The same in one word, so that threads need no lock. A huge frame's does not fit, nor a detour's
 * that keeps the link register. */
typedef union short_rule {
    uint64_t word;
    struct {
        uint64_t code : ADDRESS_BITS - RULE_BITS; /* less the bits that choose its place */
        uint64_t kind : 3;
        uint64_t uses_frame_pointer : 1;
        uint64_t words : FRAME_WORDS_BITS;
        uint64_t return_words : RETURN_WORDS_BITS;
        int64_t frame_pointer_words : FRAME_POINTER_WORDS_BITS;
    };
} short_rule;

static _Atomic uint64_t known_rules[1 << RULE_BITS];
static _Atomic bool knows_rules;

/* The kernel reads the set before it looks at the request, so this one changes nothing. Valgrind
 * would report it, so there the tables are trusted. */
static __attribute__((noinline)) bool is_readable(uintptr_t address) {
    enum { NO_SUCH_REQUEST = -1, SET_SIZE = 8 };
    if (under_valgrind()) {
        return true;
    }
    int saved_errno = errno;
    syscall(SYS_rt_sigprocmask, NO_SUCH_REQUEST, address, NULL, SET_SIZE);
    bool was_read = errno == EINVAL;
    errno = saved_errno;
    return was_read;
}

static bool returns_from_signal(uintptr_t code) {
    return !CALL_PUSHES_RETURN && extent_around((void *)code).end && is_readable(code + 1) &&
           code_returns_from_signal(code + 1);
}

static __attribute__((noinline)) step_rule learn_rule_at(uintptr_t code) {
    frame_rule full = {0};
    frame_kind kind = cfi_describe(code, &full);
    kind = kind == FRAME_UNKNOWN && returns_from_signal(code) ? FRAME_OF_SIGNAL : kind;
    int32_t saved_at = full.saved_at[KEPT_FRAME_POINTER];
    step_rule rule = {kind,
                      full.uses_frame_pointer,
                      full.keeps_link,
                      (uint32_t)(kind == FRAME_REALIGNED ? -full.top : full.top) / WORD,
                      (uint32_t)-full.return_at / WORD,
                      saved_at ? (full.return_at - saved_at) / WORD : 0};
    short_rule brief = {.code = code >> RULE_BITS,
                        .kind = kind,
                        .uses_frame_pointer = rule.uses_frame_pointer,
                        .words = rule.words,
                        .return_words = rule.return_words,
                        .frame_pointer_words = rule.frame_pointer_words};
    if (brief.words == rule.words && brief.return_words == rule.return_words && !rule.keeps_link &&
        brief.frame_pointer_words == rule.frame_pointer_words) {
        STORE(known_rules[code % (1 << RULE_BITS)], brief.word);
        STORE(knows_rules, true);
    }
    return rule;
}

static step_rule rule_at(uintptr_t code) {
    short_rule brief = {.word = LOAD(known_rules[code % (1 << RULE_BITS)])};
    if (brief.code != code >> RULE_BITS) {
        return learn_rule_at(code);
    }
    return (step_rule){brief.kind,  brief.uses_frame_pointer, false,
                       brief.words, brief.return_words,       (int32_t)brief.frame_pointer_words};
}

void walk_forget(void) {
    for (size_t i = 0; LOAD(knows_rules) && i < 1 << RULE_BITS; i++) {
        if (LOAD(known_rules[i])) { /* Pages that are untouched stay so. */
            STORE(known_rules[i], 0);
        }
    }
    STORE(knows_rules, false);
}

/* The part of the thread's own stack that it has been seen to use, which stays readable. */
static THREAD_LOCAL struct {
    uintptr_t low, high;
    bool ends_at_low;
} own_stack;

static bool is_on_own_stack(uintptr_t address) {
    if (!own_stack.high) {
        /* Other threads keep their TLS at the top of their stack. */
        bool is_main = syscall(SYS_gettid) == getpid() &&
                       (uintptr_t)__libc_stack_end - address < DEEPEST_STACK;
        own_stack.low = own_stack.high =
            is_main ? (uintptr_t)__libc_stack_end : (uintptr_t)&own_stack;
    }
    while (address < own_stack.low && own_stack.high - address < DEEPEST_STACK &&
           !own_stack.ends_at_low && !under_valgrind()) {
        uintptr_t below = (own_stack.low - 1) / PAGE * PAGE;
        own_stack.ends_at_low = !is_readable(below);
        own_stack.low = own_stack.ends_at_low ? own_stack.low : below;
    }
    return address >= own_stack.low && address < own_stack.high;
}

typedef struct cursor {
    uintptr_t code, stack_pointer, frame_pointer;
    uintptr_t readable_from, readable_to;
    uintptr_t link;    /* 0 unless the code was interrupted */
    bool is_estimated; /* the stack pointer may be higher */
} cursor;

/* Any other stack may be a coroutine's, whose first frame does not say that it is the first, with a
 * guard page above it. A sanitizer would object to the words between a frame's variables. */
__attribute__((no_sanitize("address", "thread"))) static inline bool
read_word(cursor *at, uintptr_t address, uintptr_t *word) {
    if (address < at->readable_from || address >= at->readable_to) {
        if (!is_readable(address)) {
            return false;
        }
        at->readable_from = address / PAGE * PAGE;
        at->readable_to = at->readable_from + PAGE;
    }
    if (!address || address % WORD != 0) {
        return false;
    }
    *word = *(const uintptr_t *)address;
    return true;
}

static bool step_out_of_handler(cursor *at) {
    uintptr_t top = at->stack_pointer;
    return read_word(at, top + SIGNAL_CODE, &at->code) &&
           read_word(at, top + SIGNAL_FRAME_POINTER, &at->frame_pointer) &&
           read_word(at, top + SIGNAL_STACK_POINTER, &at->stack_pointer) &&
           (CALL_PUSHES_RETURN || read_word(at, top + SIGNAL_LINK, &at->link));
}

/* Without a table, a frame pointer leads to the caller's, with the return address above it. Those
 * two are the top of the frame only where a call pushes. Elsewhere the caller has to be found by
 * its frame pointer too. */
static step_rule rule_by_frame_pointer(cursor *at, step_rule rule) {
    bool has_pair = rule.kind == FRAME_ORDINARY && rule.frame_pointer_words == 1;
    at->is_estimated = !CALL_PUSHES_RETURN && !has_pair;
    if (has_pair) {
        rule.words = rule.return_words + 1;
        rule.uses_frame_pointer = true;
        return rule;
    }
    bool is_near = at->frame_pointer - at->stack_pointer < LARGEST_GUESSED_FRAME;
    return (step_rule){is_near && !under_valgrind() ? FRAME_ORDINARY : FRAME_OUTERMOST,
                       .uses_frame_pointer = true, .words = 2, .return_words = 1,
                       .frame_pointer_words = 1};
}

/* A frame's top is the stack pointer before the call that made it. */
static bool step(cursor *at) {
    step_rule rule = rule_at(at->code);
    if (rule.kind == FRAME_UNKNOWN || (at->is_estimated && rule.kind != FRAME_OUTERMOST)) {
        rule = rule_by_frame_pointer(at, rule);
    }
    uintptr_t bytes = (uintptr_t)rule.words * WORD, top = 0, saved_at = at->frame_pointer;
    uintptr_t return_bytes = (uintptr_t)rule.return_words * WORD;
    if (rule.kind == FRAME_ORDINARY) {
        top = (rule.uses_frame_pointer ? at->frame_pointer : at->stack_pointer) + bytes;
        saved_at = rule.frame_pointer_words
                       ? top - return_bytes - (uintptr_t)rule.frame_pointer_words * WORD
                       : 0;
    } else if (rule.kind == FRAME_REALIGNED) {
        read_word(at, at->frame_pointer - bytes, &top);
    } else if (rule.kind == FRAME_OF_SIGNAL) {
        return step_out_of_handler(at);
    }
    uintptr_t returns_to = at->link;
    at->link = 0;
    /* In an epilogue, what lies below the stack pointer has been restored already. */
    bool has_caller = top >= at->stack_pointer + return_bytes &&
                      (!return_bytes || read_word(at, top - return_bytes, &returns_to)) &&
                      (!rule.keeps_link || read_word(at, top - WORD, &at->link)) &&
                      (saved_at < at->stack_pointer || read_word(at, saved_at, &at->frame_pointer));
    at->code = (without_signature(returns_to) & ((1ULL << ADDRESS_BITS) - 1)) - 1;
    at->stack_pointer = top;
    return has_caller && returns_to >= PAGE;
}

__attribute__((noinline)) size_t walk_stack(void **addresses, size_t room, extent stop) {
    if (!PROCESSOR_IS_KNOWN) {
        return 0;
    }
    frame_position here = innermost_position();
    cursor at = {here.code, here.stack_pointer, .frame_pointer = here.frame_pointer};
    if (is_on_own_stack((uintptr_t)__builtin_frame_address(0))) {
        at.readable_from = own_stack.low;
        at.readable_to = own_stack.high;
    }
    size_t depth = 0;
    for (size_t steps = 0; steps < room + MOST_OWN_FRAMES && depth < room; steps++) {
        void *returns_to = (void *)(at.code + 1);
        if (extent_holds(stop, returns_to)) {
            break;
        }
        if (!is_leakloop_code(returns_to)) {
            addresses[depth++] = returns_to;
        }
        if (!step(&at)) {
            break;
        }
    }
    return depth;
}
