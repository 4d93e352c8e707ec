#include "cli/formats/source_links.h"

#include "cli/report/wording.h"
#include "cli/support/store.h"
#include "model/options.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_URL = 1000 };

/* All but `route` name variables. */
static const struct service {
    const char *server, *project, *commit, *checkout, *route;
} services[] = {
    {"GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_SHA", "GITHUB_WORKSPACE", "blob"},
    {"CI_SERVER_URL", "CI_PROJECT_PATH", "CI_COMMIT_SHA", "CI_PROJECT_DIR", "-/blob"},
};

static const struct service *find_service(void) {
    for (size_t i = 0; i < sizeof services / sizeof *services; i++) {
        const char *server = variable_value(services[i].server);
        if (server && (has_prefix(server, "https://") || has_prefix(server, "http://")) &&
            variable_value(services[i].project) && variable_value(services[i].commit)) {
            return &services[i];
        }
    }
    return NULL;
}

/* A submodule, a virtual environment or a build folder, whose files the project's commit lacks. */
static bool is_foreign(const char *folder, arena *arena) {
    static const char *const signs[] = {".git", "pyvenv.cfg", "conda-meta", "CMakeCache.txt",
                                        "meson-private"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
        if (access(store_format(arena, "%s/%s", folder, signs[i]), F_OK) == 0) {
            return true;
        }
    }
    return false;
}

/* Returns NULL unless the file is one of the checkout's own. */
static const char *path_in(const char *checkout, const char *file, arena *arena) {
    char root[PATH_MAX], path[PATH_MAX];
    if (!realpath(checkout ? checkout : ".", root) || !realpath(file, path) ||
        !has_prefix(path, root) || path[strlen(root)] != '/') {
        return NULL;
    }
    const char *inside = path + strlen(root) + 1;
    for (const char *end = strchr(inside, '/'); end; end = strchr(end + 1, '/')) {
        if (is_foreign(store_format(arena, "%.*s", (int)(end - path), path), arena)) {
            return NULL;
        }
    }
    return store_format(arena, "%s", inside);
}

static void add_encoded(text *url, const char *part, const char *kept) {
    for (const unsigned char *at = (const unsigned char *)part; *at; at++) {
        bool is_kept = isalnum(*at) || strchr("-._/", *at) || strchr(kept, *at);
        text_format(url, is_kept ? "%c" : "%%%02X", *at);
    }
}

static void add_link(source_links *links, const struct service *service, const entry *entry,
                     const stack_frame *frame, arena *arena) {
    const char *path = frame && frame->line >= 1
                           ? path_in(variable_value(service->checkout), frame->file, arena)
                           : NULL;
    if (!path) {
        return;
    }
    /* A lane of the history may have run at another commit than this job. */
    const lane_history *lane = entry->trend ? entry->trend->lane : NULL;
    const char *commit =
        lane ? lane->runs[lane->run_count - 1].commit : variable_value(service->commit);
    text url = {0};
    add_encoded(&url, variable_value(service->server), ":");
    add_encoded(&url,
                store_format(arena, "/%s/%s/%s/%s", variable_value(service->project),
                             service->route, commit, path),
                "");
    text_format(&url, "#L%.0f", frame->line);
    stack_frame nameless = *frame;
    nameless.name = nameless.function = "";
    source_link link = {word_frame(&nameless, arena), store_text(arena, &url)};
    if (strlen(link.url) <= LONGEST_URL) {
        STORE_ADD(arena, links->items, links->count, link);
    }
}

source_links source_links_of(member member, arena *arena) {
    source_links links = {0};
    const struct service *service = find_service();
    const loop_result *loop = member.entry->loop;
    if (service && member.cause) {
        add_link(&links, service, member.entry, member.cause->at, arena);
        add_link(&links, service, member.entry, member.cause->origin, arena);
    }
    for (size_t i = 0; service && loop && i < loop->meter_count; i++) {
        for (size_t k = 0; k < loop->meters[i].peak_line_count; k++) {
            add_link(&links, service, member.entry, &loop->meters[i].peak_lines[k].at, arena);
        }
    }
    return links;
}

const source_link *source_links_find(source_links links, const char *words, const char **start) {
    const source_link *first = NULL;
    for (size_t i = 0; i < links.count; i++) {
        const char *position = links.items[i].position, *at = strstr(words, position);
        /* "a.c:1" is neither in "data.c:1" nor in "a.c:12". */
        bool is_whole = at && (at == words || strchr(" (", at[-1])) &&
                        !isdigit((unsigned char)at[strlen(position)]);
        if (is_whole && (!first || at < *start)) {
            first = &links.items[i];
            *start = at;
        }
    }
    return first;
}
