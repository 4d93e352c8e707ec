/* Source that Python runs under the name of a file which does not exist, as a notebook's cell. */
#ifndef LEAKLOOP_STACKS_CELLS_H
#define LEAKLOOP_STACKS_CELLS_H

typedef struct cell {
    const struct cell *older;
    const char *file, *title, *text;
} cell;

/* Copies them for good. One thread at a time. */
void cell_add(const char *file, const char *title, const char *text);

/* NULL if there is none. Takes NULL. */
const cell *cell_of(const char *file);

#endif
