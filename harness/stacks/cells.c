#include "stacks/cells.h"

#include "base/text.h"

static const cell *_Atomic newest;

void cell_add(const char *file, const char *title, const char *text) {
    static arena storage;
    cell *added = arena_take(&storage, sizeof *added);
    if (added) {
        *added = (cell){newest, arena_copy(&storage, file, strlen(file)),
                        arena_copy(&storage, title, strlen(title)),
                        arena_copy(&storage, text, strlen(text))};
        newest = added->file && added->title && added->text ? added : newest;
    }
}

const cell *cell_of(const char *file) {
    const cell *each = newest;
    while (each && !same_string(each->file, file)) {
        each = each->older;
    }
    return each;
}
