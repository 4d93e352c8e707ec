/* The variables of running functions and of modules, read in place. For use while Python is held
 * still. */
#ifndef LEAKLOOP_DRIVERS_PYTHON_VARIABLES_H
#define LEAKLOOP_DRIVERS_PYTHON_VARIABLES_H

#include <stdbool.h>

/* All borrowed. */
typedef struct python_variable {
    const void *name, *value;
    const void *code;    /* of its function; NULL for a module's variable */
    const void *globals; /* of its function, or the dict that it is in */
} python_variable;

typedef void variable_visitor(python_variable variable, void *context);

/* Those of the user's code, or else of the libraries': first the functions' on this thread, then
 * on the others, then the modules'. */
void each_variable(bool of_user, variable_visitor *visit, void *context);

void each_variable_in(const void *dict, variable_visitor *visit, void *context);

/* Visits every module, and every dict of globals that the first call above reads. */
void each_namespace(void (*visit)(const void *object, void *context), void *context);

/* The variable of a paused generator, a coroutine or a frame object that holds the value. All NULL
 * if there is none. */
python_variable variable_holding(const void *object, const void *value);

/* Whether this thread's innermost frame has a variable of that name, with that value. */
bool variables_are_readable(const char *name, const void *value);

bool is_users_function(const void *function);

#endif
