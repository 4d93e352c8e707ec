/* Every op with example inputs. A row here gets a comparison with PyTorch, a finite-difference
 * check, a sweep of failures, and two loops in the gate. */
#ifndef SUPPORT_OP_CASES_H
#define SUPPORT_OP_CASES_H

#include <engine/tensor.h>

enum { MAX_OP_INPUTS = 3 };

typedef struct op_case {
    const char *name; /* the function's, less "tensor_", and then perhaps "/variant" */
    tensor *(*apply)(tensor *const *inputs);
    size_t input_count;
    tensor_shape shapes[MAX_OP_INPUTS];
    bool positive; /* the op needs inputs well above zero */
} op_case;

extern const op_case op_cases[];
extern const int op_case_count;

/* A new leaf that requires gradients. */
tensor *op_case_input(const op_case *op, size_t index);

/* Fills `inputs` with such leaves, which the test owns. */
void op_case_own_inputs(const op_case *op, tensor *inputs[MAX_OP_INPUTS]);

#endif
