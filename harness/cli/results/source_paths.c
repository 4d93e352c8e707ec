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
static void shorten_frames(stack_frame *frames, size_t count, const char *here, json_t *cuts) {
    for (stack_frame *frame = frames; frames && frame < frames + count; frame++) {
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

static void shorten_uses(const memory_use *uses, size_t count, const char *here, json_t *cuts) {
    for (const memory_use *use = uses; uses && use < uses + count; use++) {
        shorten_frames(use->at, 1, here, cuts);
        for (size_t i = 0; i < use->share_count; i++) {
            shorten_frames(use->shares[i].at, 1, here, cuts);
        }
    }
}

static void shorten_loop(const loop_result *loop, const char *here, json_t *cuts) {
    finding_list growing = growing_meters(loop);
    for (size_t i = 0; i < growing.count; i++) {
        for (size_t j = 0; j < growing.items[i].site_count; j++) {
            const leak_site *site = &growing.items[i].sites[j];
            shorten_frames(site->frames, site->depth, here, cuts);
        }
    }
    for (size_t i = 0; i < loop->meter_count; i++) {
        for (size_t j = 0; j < loop->meters[i].peak_line_count; j++) {
            shorten_frames(&loop->meters[i].peak_lines[j].at, 1, here, cuts);
        }
    }
    if (loop->watch) {
        shorten_uses(loop->watch->peaks, loop->watch->peak_count, here, cuts);
        shorten_uses(loop->watch->shortage, 1, here, cuts);
    }
    for (size_t i = 0; i < loop->cause_count; i++) {
        const leak_cause *cause = &loop->causes[i];
        shorten_frames(cause->at, 1, here, cuts);
        shorten_frames(cause->origin, 1, here, cuts);
        shorten_frames(cause->inside, 1, here, cuts);
        shorten_frames(cause->callers, cause->caller_count, here, cuts);
    }
}

void source_paths_shorten(loop_result *loops, size_t count) {
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here) || !strcmp(here, "/")) {
        return;
    }
    json_t *cuts = store_require(json_object());
    for (size_t i = 0; i < count; i++) {
        shorten_loop(&loops[i], here, cuts);
    }
    json_decref(cuts);
}
