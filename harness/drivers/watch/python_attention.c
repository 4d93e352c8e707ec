/* Has Python come to the package from wherever the program is, as it does for a signal. */
#include "base/fork.h"
#include "base/own_work.h"
#include "drivers/python/api.h"
#include "drivers/watch/python_steps.h"

#include <stdatomic.h>

extern __attribute__((weak)) int Py_AddPendingCall(int (*call)(void *), void *argument);
extern __attribute__((weak)) int Py_IsInitialized(void);

static _Atomic bool is_asked, ignores_parent;

static void start_afresh(void) { is_asked = ignores_parent = false; }
IN_FORKED_CHILD(start_afresh);

/* Only what a signal's handler has raised gets out. */
static int attend(void *unused) {
    (void)unused;
    if (doing_own_work()) {
        is_asked = false;
        return 0;
    }
    void *modules = python_api() ? py.from_sys("modules") : NULL;
    void *module = modules ? py.item_named(modules, "_leakloop_imports") : NULL;
    void *function = module ? py.item_named(py.dict_of_module(module), "attend") : NULL;
    void *answer = function ? python_call_aside(function, NULL, NULL, NULL) : NULL;
    ignores_parent = !function || (answer && answer != py.true_);
    is_asked = false;
    if (answer) {
        py.release(answer);
    }
    return function && !answer ? -1 : 0;
}

void python_ask_attention(void) {
    if (Py_AddPendingCall && Py_IsInitialized && Py_IsInitialized() &&
        !atomic_exchange(&is_asked, true)) {
        is_asked = Py_AddPendingCall(attend, NULL) == 0;
    }
}

void python_ask_attention_to_parent(void) {
    if (!ignores_parent) {
        python_ask_attention();
    }
}
