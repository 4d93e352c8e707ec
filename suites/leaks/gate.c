#include "gate.h"

#include <stdarg.h>
#include <stdio.h>

const char *loop_name(const char *format, ...) {
    static char name[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return name;
}

Suite *test_suite(void) {
    Suite *suite = suite_create("gate");
    add_op_loops(suite);
    add_autograd_loops(suite);
    add_optimizer_loops(suite);
    add_metric_loops(suite);
    add_sharded_loops(suite);
    add_error_loops(suite);
    return suite;
}
