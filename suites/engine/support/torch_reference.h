#ifndef SUPPORT_TORCH_REFERENCE_H
#define SUPPORT_TORCH_REFERENCE_H

#include <engine/tensor.h>

/* Compares shape and values with the line "AREA/NAME" of torch_reference.txt. */
void assert_matches_pytorch(const char *area, const char *name, const tensor *actual);

#endif
