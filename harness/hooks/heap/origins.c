#include "hooks/heap/origins.h"

#include "base/pages.h"
#include "stacks/cfi.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REMEMBERED = 1 << 13, RULE_BITS = 12, MOST_OWN_FRAMES = 8 };

/* An interpreter has thousands of callers. After this many samples each gets only one. */
enum { GENEROUS_SAMPLES = 2048 };

/* The kernel maps nothing this close below the main stack. */
enum { DEEPEST_STACK = 64 << 20 };

typedef struct sample {
    _Atomic uintptr_t block; /* 0 while the rest is being written */
    uint16_t site, depth;
    void *addresses[ORIGIN_DEPTH];
} sample;

extern void *__libc_stack_end;

_Atomic unsigned char origins_taken[ORIGIN_KEYS];

static sample ring[REMEMBERED];
static _Atomic size_t samples_taken, taken_at_renewal;

/* As much of a rule as it takes to find the caller, in one word so that threads need no lock. */
typedef union short_rule {
    uint64_t word;
    struct {
        uint64_t code : 48 - RULE_BITS; /* less the bits that choose its place */
        uint64_t top_words : 18;        /* 0 if there is no way further */
        uint64_t frame_pointer_words : 9;
        uint64_t uses_frame_pointer : 1;
    };
} short_rule;

static short_rule shorten_rule_at(uintptr_t code) {
    short_rule brief = {.word = 0};
    brief.code = code >> RULE_BITS;
    frame_rule rule;
    if (cfi_rule_at(code, &rule) && rule.top < 8 << 18 && -rule.saved_at[KEPT_RBP] < 8 << 9) {
        brief.top_words = (unsigned)rule.top / 8;
        brief.frame_pointer_words = (unsigned)-rule.saved_at[KEPT_RBP] / 8;
        brief.uses_frame_pointer = rule.uses_frame_pointer;
    }
    return brief;
}

/* A rule may outlive a dlclose. That can give a wrong stack, but no read outside the real one. */
static bool step(call_frame *frame, uintptr_t stack_end) {
    static _Atomic uint64_t known[1 << RULE_BITS];
    _Atomic uint64_t *place = &known[frame->code % (1 << RULE_BITS)];
    short_rule brief = {.word = LOAD(*place)};
    if (brief.code != frame->code >> RULE_BITS) {
        brief = shorten_rule_at(frame->code);
        STORE(*place, brief.word);
    }
    frame_rule rule = {.uses_frame_pointer = brief.uses_frame_pointer,
                       .top = (int32_t)brief.top_words * 8,
                       .saved_at[KEPT_RBP] = -(int32_t)brief.frame_pointer_words * 8};
    return brief.top_words && cfi_step(frame, &rule, stack_end);
}

/* The kernel reads the set before it looks at the request, so this one changes nothing. */
static bool is_readable(uintptr_t address) {
    enum { NO_SUCH_REQUEST = -1, SET_SIZE = 8 };
    int saved_errno = errno;
    syscall(SYS_rt_sigprocmask, NO_SUCH_REQUEST, address, NULL, SET_SIZE);
    bool was_read = errno == EINVAL;
    errno = saved_errno;
    return was_read;
}

/* Only the main stack has a known end. Any other may be a coroutine's, whose first frame does not
 * say that it is the first, with a guard page above it. */
static uintptr_t end_of_stack_around(uintptr_t address) {
    enum { PAGE = 4096, MOST_PAGES = 8 };
    uintptr_t main_end = (uintptr_t)__libc_stack_end, end = address - address % PAGE + PAGE;
    if (main_end - address < DEEPEST_STACK) {
        return main_end;
    }
    for (int pages = 0; pages < MOST_PAGES && is_readable(end); pages++) {
        end += PAGE;
    }
    return end;
}

bool origin_take(const void *block, size_t key, unsigned site) {
    bool is_thrifty = samples_taken - taken_at_renewal >= GENEROUS_SAMPLES;
    STORE(origins_taken[key], is_thrifty ? ORIGINS_PER_KEY : LOAD(origins_taken[key]) + 1);
    sample *sample = &ring[samples_taken++ % REMEMBERED];
    sample->block = 0;
    call_frame frame;
    cfi_capture(&frame);
    uintptr_t stack_end = end_of_stack_around(frame.stack_pointer);
    size_t depth = 0;
    for (size_t i = 0; i < MOST_OWN_FRAMES + ORIGIN_DEPTH && depth < ORIGIN_DEPTH; i++) {
        if (!step(&frame, stack_end)) {
            break;
        }
        if (!is_leakloop_code((void *)frame.code)) {
            sample->addresses[depth++] = (void *)(frame.code + 1);
        }
    }
    sample->depth = (uint16_t)depth;
    sample->site = (uint16_t)site;
    sample->block = (uintptr_t)block;
    return depth > 0;
}

void origins_renew(void) {
    for (size_t key = 0; key < ORIGIN_KEYS; key++) {
        STORE(origins_taken[key], 0);
    }
    taken_at_renewal = samples_taken;
}

size_t origin_of_block(uintptr_t block, void *addresses[ORIGIN_DEPTH]) {
    size_t taken = samples_taken;
    for (size_t age = 1; age <= taken && age <= REMEMBERED; age++) {
        const sample *sample = &ring[(taken - age) % REMEMBERED];
        if (sample->block == block) {
            size_t depth = sample->depth;
            memcpy(addresses, sample->addresses, sizeof sample->addresses);
            return sample->block == block ? depth : 0;
        }
    }
    return 0;
}

size_t origin_of_site(unsigned site, void *addresses[ORIGIN_DEPTH]) {
    size_t taken = samples_taken, depth = 0;
    for (size_t age = 1; age <= taken - taken_at_renewal && age <= REMEMBERED; age++) {
        const sample *sample = &ring[(taken - age) % REMEMBERED];
        if (!sample->block || sample->site != site) {
            continue;
        }
        if (depth > 0 && (depth != sample->depth ||
                          memcmp(addresses, sample->addresses, depth * sizeof *addresses) != 0)) {
            return 0;
        }
        depth = sample->depth;
        memcpy(addresses, sample->addresses, sizeof sample->addresses);
    }
    return depth;
}
