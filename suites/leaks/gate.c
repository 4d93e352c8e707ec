#include "gate.h"

#include <engine/opencl.h>
#include <stdarg.h>
#include <stdio.h>

leakloop_options loop_options = LEAKLOOP_OPTIONS();

const char *loop_name(const char *format, ...) {
    static char name[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return name;
}

static bool read_bytes_in_use(void *context, int64_t *value) {
    (void)context;
    *value = (int64_t)opencl_bytes_in_use();
    return true;
}

static bool read_bytes_reserved(void *context, int64_t *value) {
    (void)context;
    *value = (int64_t)opencl_bytes_reserved();
    return true;
}

/* The driver sees a lost block only once the pool runs out of room, and a cache is no leak. */
static bool add_pool_gauges(void) {
    leakloop_gauge in_use = LEAKLOOP_GAUGE(.name = "pool_in_use", .read = read_bytes_in_use);
    leakloop_gauge reserved =
        LEAKLOOP_GAUGE(.name = "pool_reserved", .read = read_bytes_reserved, .shown_only = true);
    const char *fault = leakloop_gauge_add(&in_use);
    fault = fault ? fault : leakloop_gauge_add(&reserved);
    if (fault) {
        fprintf(stderr, "The pool cannot be measured: %s.\n", fault);
    }
    return !fault;
}

Suite *test_suite(void) {
    static char label[32];
    snprintf(label, sizeof label, "device=%s", backend_default()->name);
    loop_options.labels = label;
    if (backend_default() != &cpu_backend && !add_pool_gauges()) {
        return NULL;
    }
    Suite *suite = suite_create("gate");
    add_op_loops(suite);
    add_autograd_loops(suite);
    add_optimizer_loops(suite);
    add_metric_loops(suite);
    add_sharded_loops(suite);
    add_error_loops(suite);
    return suite;
}
