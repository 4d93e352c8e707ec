#include "cli/results/source_paths.h"

#include "cli/support/store.h"
#include "cli/support/strings.h"

#include <jansson.h>
#include <limits.h>
#include <unistd.h>

/* Returns the longest tail of `path` that names a file below `here`, or else all of it. */
static const char *shorten(const char *path, const char *here) {
    if (has_prefix(path, here) && path[strlen(here)] == '/' && !strstr(path, "/../")) {
        return path + strlen(here) + 1;
    }
    /* A file that is where the path says is not the one of the same name in the checkout. */
    bool is_elsewhere = *path == '/' && !has_prefix(path, here) && access(path, F_OK) == 0;
    for (const char *tail = path; tail && strlen(path) < PATH_MAX; tail = strchr(tail, '/')) {
        tail += strspn(tail, "/");
        bool is_plain = !has_prefix(tail, "./") && !strstr(tail, "../");
        if (is_plain && (!is_elsewhere || strchr(tail, '/')) && access(tail, F_OK) == 0) {
            return tail;
        }
    }
    return path;
}

/* `cuts` remembers how much each path loses, since most stacks share their files. */
static void shorten_site(leak_site *site, const char *here, json_t *cuts) {
    for (stack_frame *frame = site->frames; frame < site->frames + site->depth; frame++) {
        if (!frame->is_own) {
            continue;
        }
        const json_t *known = json_object_get(cuts, frame->file);
        json_int_t cut =
            known ? json_integer_value(known) : shorten(frame->file, here) - frame->file;
        if (!known) {
            json_object_set_new(cuts, frame->file, json_integer(cut));
        }
        frame->file += cut;
    }
}

void source_paths_shorten(loop_result *loops, size_t count) {
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here) || !strcmp(here, "/")) {
        return;
    }
    json_t *cuts = store_require(json_object());
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < loops[i].finding_count; j++) {
            const leak_finding *finding = &loops[i].findings[j];
            for (size_t k = 0; k < finding->site_count; k++) {
                shorten_site(&finding->sites[k], here, cuts);
            }
        }
    }
    json_decref(cuts);
}
