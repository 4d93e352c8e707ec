#include "cli/support/numbering.h"

#include "cli/support/store.h"

size_t numbering_take(numbering *numbering, const char *string, size_t next) {
    if (!numbering->numbers) {
        numbering->numbers = store_require(json_object());
    }
    const json_t *known = json_object_get(numbering->numbers, string);
    if (known) {
        return (size_t)json_integer_value(known);
    }
    int failed =
        json_object_set_new_nocheck(numbering->numbers, string, json_integer((json_int_t)next));
    store_require(failed ? NULL : numbering);
    return next;
}

void numbering_release(numbering *numbering) {
    json_decref(numbering->numbers);
    numbering->numbers = NULL;
}
