#include <engine/backend.h>

static _Thread_local const backend *chosen = &cpu_backend;

const backend *backend_default(void) { return chosen; }

void backend_set_default(const backend *device) { chosen = device; }
