#include "drivers/watch/python_codes.h"

#include "base/hash.h"
#include "base/own_work.h"
#include "drivers/python/api.h"
#include "drivers/watch/python_steps.h"
#include "stacks/capture.h"

/* No round has more, unless the program makes a new module for each pass. */
enum { MOST_CODES = 16, ROUND_PLACES = 2048, MOST_IN_ROUND = ROUND_PLACES / 2 };

typedef struct heard_code {
    const void *code;
    void *callback;
    bool by_rounds;
} heard_code;

static heard_code codes[MOST_CODES];
static size_t code_count;

static struct {
    struct {
        uint64_t member, round;
    } places[ROUND_PLACES];
    uint64_t number;
    size_t members;
} rounds;

void leakloop_python_hear_code(const void *code, void *callback, bool by_rounds) {
    if (code_count < MOST_CODES) {
        codes[code_count++] = (heard_code){code, callback, by_rounds};
    }
}

static const heard_code *entry_of(const void *code) {
    for (size_t i = 0; i < code_count; i++) {
        if (codes[i].code == code) {
            return &codes[i];
        }
    }
    return NULL;
}

bool python_codes_have(const void *code) { return entry_of(code); }

static bool is_within_another(const heard_code *heard, const char *frame) {
    for (const char *outer = python_innermost_frame(py.this_thread()); outer;
         outer = pointer_in(outer, (size_t)python_frames_layout()->caller)) {
        const heard_code *other = outer != frame ? entry_of(python_raw_code_of(outer)) : NULL;
        if (other && other->callback == heard->callback) {
            return true;
        }
    }
    return false;
}

/* Returns whether it has had a turn in this round. */
static bool take_turn(uint64_t member) {
    size_t place = member % ROUND_PLACES;
    while (rounds.places[place].round == rounds.number && rounds.places[place].member != member) {
        place = (place + 1) % ROUND_PLACES;
    }
    bool has_had = rounds.places[place].round == rounds.number;
    rounds.places[place].member = member;
    rounds.places[place].round = rounds.number;
    rounds.members++;
    return has_had;
}

static bool begins_round(const char *frame) {
    const void *self = pointer_in(frame, (size_t)python_frames_layout()->variables);
    bool is_in_cell =
        self && (uintptr_t)self % sizeof self == 0 && type_of_object(self) == py.cell_type;
    uint64_t member = hash_add(python_position(MAX_PYTHON_DEPTH),
                               (uintptr_t)(is_in_cell ? content_of_cell(self) : self));
    bool begins = !rounds.number || rounds.members == MOST_IN_ROUND || take_turn(member);
    if (begins) {
        rounds.number++;
        rounds.members = 0;
        take_turn(member);
    }
    return begins;
}

int python_codes_hear(const void *code, const char *frame) {
    const heard_code *heard = entry_of(code);
    if (!heard || doing_own_work() || is_within_another(heard, frame)) {
        return 0;
    }
    if (!heard->by_rounds || begins_round(frame)) {
        /* What follows a backward or a step is another pass. */
        rounds.members = heard->by_rounds ? rounds.members : MOST_IN_ROUND;
        void *place = heard->by_rounds ? NULL : py.build("k", python_position(MAX_PYTHON_DEPTH));
        void *answer = place || heard->by_rounds
                           ? python_call_aside(heard->callback, place, NULL, NULL)
                           : NULL;
        py.release(place);
        if (!answer) {
            return -1;
        }
        py.release(answer);
    }
    return heard->by_rounds;
}

/* These two return None, which is immortal wherever there is sys.monitoring, or NULL. */

static void *on_start(void *none, void *const *arguments, ssize_t count) {
    (void)count;
    return python_codes_hear(*arguments, python_innermost_frame(py.this_thread())) < 0 ? NULL
                                                                                       : none;
}

static void *on_raise(void *callback, void *const *arguments, ssize_t count) {
    extern __attribute__((weak)) void *PyExc_MemoryError, *PyExc_RuntimeError,
        *PyExc_RecursionError;
    extern __attribute__((weak)) int PyErr_ExceptionMatches(void *type);
    const void *error = arguments[count - 1], *type = type_of_object(error);
    bool may_matter =
        !doing_own_work() && type != PyExc_RecursionError &&
        (py.is_subtype(type, PyExc_MemoryError) || py.is_subtype(type, PyExc_RuntimeError));
    void *answer = may_matter ? python_call_aside(callback, error, NULL, NULL) : py.none;
    /* Ours would take the place of the program's. */
    if (!answer && PyErr_ExceptionMatches(PyExc_MemoryError)) {
        py.clear_error();
        return py.none;
    }
    return answer;
}

const void *leakloop_python_start_callback(void) {
    static const python_method definition = {"on_start", on_start, FAST_CALL, NULL};
    return &definition;
}

const void *leakloop_python_raise_callback(void) {
    static const python_method definition = {"on_raise", on_raise, FAST_CALL, NULL};
    return &definition;
}
