#ifndef ENGINE_AUTOGRAD_HOOKS_H
#define ENGINE_AUTOGRAD_HOOKS_H

#include <engine/tensor.h>

/* Takes over `grad`, which may be NULL, and returns what the hooks of `t` make of it. */
tensor *hooks_run(tensor *t, tensor *grad);

#endif
