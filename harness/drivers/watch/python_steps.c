/* Stands in for the interpreter's function that evaluates a frame, as PEP 523 provides for. */
#include "drivers/watch/python_steps.h"

#include "base/loaded.h"
#include "drivers/python/api.h"
#include "drivers/watch/python_codes.h"

typedef void *evaluator(void *thread, const char *frame, int is_thrown_into);

/* What only this file needs. A later release may lack some, so they are not in api.h. */
static struct {
    evaluator *(*get_evaluator)(void *interpreter);
    void (*set_evaluator)(void *interpreter, evaluator *evaluator);
    evaluator *own_evaluator;
    int (*compare)(const void *string, const void *other);
    void *(*call)(void *callable, ...);
    void (*retain)(void *object);
} python;

/* Byte offsets in a frame and in a code object. Those releases no longer change. */
enum { FRAME_CODE = 32 };
enum { LAST_INDEX_310 = 96, CODE_NAME_310 = 112 };
enum { GLOBALS_311 = 8, LAST_INSTRUCTION_311 = 56, VARIABLE_COUNT_311 = 64, OWNER_311 = 69 };
enum { VARIABLES_311 = 72, CODE_FLAGS_311 = 48, CODE_NAME_311 = 120 };

static evaluator *next_evaluator;
static void *on_call, *names[2];
static bool is_311;
static THREAD_LOCAL bool is_in_callback;
static THREAD_LOCAL uintptr_t outermost;

static int int_at(const char *base, int offset) { return *(const int *)(base + offset); }

/* A generator or a coroutine is evaluated wherever it resumes, and on 3.11 also when it is made. */
static bool is_starting(const char *frame, const char *code) {
    enum { OWNED_BY_THREAD = 0, RETURN_GENERATOR = 75, ANY_GENERATOR = 0x20 | 0x80 | 0x200 };
    if (!is_311) {
        return int_at(frame, LAST_INDEX_310) < 0;
    }
    return frame[OWNER_311] == OWNED_BY_THREAD
               ? !(int_at(code, CODE_FLAGS_311) & ANY_GENERATOR)
               : *(const char *)pointer_in(frame, LAST_INSTRUCTION_311) == RETURN_GENERATOR;
}

static ssize_t length_of(const void *string) { return ((const python_head *)string)->size; }

static bool is_same(const void *string, const void *other) {
    return length_of(string) == length_of(other) && python.compare(string, other) == 0;
}

static evaluator evaluate;

/* Leaves alone one that another tool has set meanwhile. */
static bool replace_evaluator(evaluator *expected, evaluator *wanted) {
    bool is_expected = python.get_evaluator(py.this_interpreter()) == expected;
    if (is_expected) {
        python.set_evaluator(py.this_interpreter(), wanted);
    }
    return is_expected;
}

/* 3.11 makes a call from Python to Python much faster, and with no frame in C, while nothing stands
 * in. That is a matter of the whole interpreter, in which another thread might begin a step. */
static void *evaluate_unheard(void *thread, const char *frame) {
    bool has_left = replace_evaluator(evaluate, next_evaluator);
    void *result = next_evaluator(thread, frame, false);
    if (has_left) {
        replace_evaluator(next_evaluator, evaluate);
    }
    return result;
}

static bool may_stop_hearing(void) {
    return is_311 && !py.next_thread(py.first_thread(py.this_interpreter()));
}

static bool find_functions(void) {
    if (!python.call) {
        python.get_evaluator = program_definition("_PyInterpreterState_GetEvalFrameFunc");
        python.set_evaluator = program_definition("_PyInterpreterState_SetEvalFrameFunc");
        python.own_evaluator = program_definition("_PyEval_EvalFrameDefault");
        python.compare = program_definition("PyUnicode_Compare");
        python.retain = program_definition("Py_IncRef");
        python.call = program_definition("PyObject_CallFunctionObjArgs");
    }
    return python_api() && python.get_evaluator && python.set_evaluator;
}

void *python_call_aside(void *callable, const void *first, const void *second, const void *third) {
    /* Within a compiled function torch.compile stands in front, and would compile the callback. */
    evaluator *plain = NULL, *front = NULL;
    if (find_functions()) {
        plain = next_evaluator ? evaluate : python.own_evaluator;
        front = python.get_evaluator(py.this_interpreter());
    }
    bool replaces =
        front != plain && front != python.own_evaluator && replace_evaluator(front, plain);
    bool was_in_callback = is_in_callback;
    is_in_callback = true;
    void *answer = python.call(callable, first, second, third, NULL);
    is_in_callback = was_in_callback;
    if (replaces) {
        replace_evaluator(plain, front);
    }
    return answer;
}

static void *call_back(const char *frame, const char *code) {
    bool has_variables = is_311 && int_at(frame, VARIABLE_COUNT_311) > 0;
    return python_call_aside(on_call, code, is_311 ? pointer_in(frame, GLOBALS_311) : frame,
                             has_variables ? pointer_in(frame, VARIABLES_311) : NULL);
}

static __attribute__((noinline)) void *evaluate_named(void *thread, const char *frame,
                                                      const char *code) {
    void *answer = call_back(frame, code);
    if (!answer) {
        return NULL;
    }
    py.release(answer);
    return answer == py.true_ && may_stop_hearing() ? evaluate_unheard(thread, frame)
                                                    : next_evaluator(thread, frame, false);
}

static void *evaluate(void *thread, const char *frame, int is_thrown_into) {
    /* A recursion that 3.11 would run with no frames in C must not overflow the stack. */
    enum { MOST_STACK_BYTES = 1 << 20 };
    if (is_thrown_into || is_in_callback) {
        return next_evaluator(thread, frame, is_thrown_into);
    }
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    outermost = here > outermost ? here : outermost;
    if (is_311 && outermost - here > MOST_STACK_BYTES) {
        return evaluate_unheard(thread, frame);
    }
    const char *code = pointer_in(frame, FRAME_CODE);
    const char *name = pointer_in(code, is_311 ? CODE_NAME_311 : CODE_NAME_310);
    int heard =
        python_codes_have(code) && is_starting(frame, code) ? python_codes_hear(code, frame) : 0;
    if (heard < 0) {
        return NULL;
    }
    if (!on_call) {
        return heard > 0 && may_stop_hearing() ? evaluate_unheard(thread, frame)
                                               : next_evaluator(thread, frame, false);
    }
    return (is_same(name, names[0]) || is_same(name, names[1])) && is_starting(frame, code)
               ? evaluate_named(thread, frame, code)
               : next_evaluator(thread, frame, false);
}

void leakloop_python_evaluate(int minor_version) {
    /* A build that traces references has larger objects, and this function. */
    bool is_laid_out_so = sizeof(void *) == 8 && !program_definition("_Py_ForgetReference");
    if (find_functions() && is_laid_out_so && !next_evaluator) {
        is_311 = minor_version == 11;
        next_evaluator = python.get_evaluator(py.this_interpreter());
        python.set_evaluator(py.this_interpreter(), evaluate);
    }
}

void leakloop_python_hear_calls(void *callback, void *name, void *other_name, int minor_version) {
    if (find_functions() && !on_call) {
        python.retain(names[0] = name);
        python.retain(names[1] = other_name);
        python.retain(on_call = callback);
        leakloop_python_evaluate(minor_version);
    }
}
