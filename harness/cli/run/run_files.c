#include "cli/run/run_files.h"

#include "cli/support/store.h"

#include <dirent.h>
#include <stdlib.h>

/* Each file of a run has the run's id between its first two dots. */
static bool belongs_to(const char *name, const char *run_id) {
    const char *dot = strchr(name, '.');
    return dot && !strncmp(dot + 1, run_id, strlen(run_id)) && dot[1 + strlen(run_id)] == '.';
}

bool run_files_list(const char *folder, const char *run_id, words *paths, arena *arena) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0) {
        return false;
    }
    paths->items = store_array(arena, (size_t)count, sizeof *paths->items);
    for (int i = 0; i < count; i++) {
        if (belongs_to(entries[i]->d_name, run_id)) {
            paths->items[paths->count++] = store_format(arena, "%s/%s", folder, entries[i]->d_name);
        }
        free(entries[i]);
    }
    free(entries);
    return true;
}
