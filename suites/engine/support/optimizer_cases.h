/* Every optimizer with every valid combination of the options that change what it computes. A row
 * here gets a comparison with PyTorch, a sweep of failures and a loop in the gate. */
#ifndef SUPPORT_OPTIMIZER_CASES_H
#define SUPPORT_OPTIMIZER_CASES_H

#include <engine/optimizer.h>

typedef struct optimizer_case {
    const char *name; /* the constructor's, less "_create", then "/" and the options */
    optimizer *(*create)(tensor *const *parameters, size_t count, const char *name);
} optimizer_case;

extern const optimizer_case optimizer_cases[];
extern const int optimizer_case_count;

optimizer *optimizer_case_create(const optimizer_case *c, tensor *const *parameters, size_t count);

#endif
