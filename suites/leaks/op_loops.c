#include "gate.h"
#include "support/op_cases.h"

#include <engine/autograd.h>
#include <engine/temporaries.h>

/* The inputs are new each time: a reference leaked to one that outlived the loop would cost no
 * memory, and so go unseen. */
static tensor *run_forward(const op_case *op, temporaries *temps, tensor **inputs) {
    for (size_t i = 0; i < op->input_count; i++) {
        inputs[i] = hold(temps, op_case_input(op, i));
    }
    return hold(temps, op->apply(inputs));
}

static bool run_backward(const op_case *op, temporaries *temps, tensor **inputs) {
    tensor *output = run_forward(op, temps, inputs);
    tensor *ones = output ? hold(temps, tensor_full(tensor_shape_of(output), 1)) : NULL;
    bool ok = ones && tensor_backward(output, &(backward_options){.gradient = ones});
    for (size_t i = 0; i < op->input_count; i++) {
        ok = ok && tensor_grad(inputs[i]);
    }
    return ok;
}

/* The graph is recorded and then dropped without a backward pass. */
START_TEST(forward) {
    const op_case *op = &op_cases[_i];
    tally work = {0};
    LEAKLOOP_WITH(loop_name("op/%s/forward", op->name), &loop_options) {
        temporaries temps = {0};
        tensor *inputs[MAX_OP_INPUTS];
        count(&work, tensor_requires_grad(run_forward(op, &temps, inputs)));
        release_held(&temps);
    }
    assert_all_succeeded(work);
}
END_TEST

START_TEST(backward) {
    const op_case *op = &op_cases[_i];
    tally work = {0};
    LEAKLOOP_WITH(loop_name("op/%s/backward", op->name), &loop_options) {
        temporaries temps = {0};
        tensor *inputs[MAX_OP_INPUTS];
        count(&work, run_backward(op, &temps, inputs));
        release_held(&temps);
    }
    assert_all_succeeded(work);
}
END_TEST

void add_op_loops(Suite *suite) {
    TCase *loops = add_case(suite, "op");
    tcase_add_loop_test(loops, forward, 0, op_case_count);
    tcase_add_loop_test(loops, backward, 0, op_case_count);
}
