#include "cli/history/retries.h"

#include "cli/support/store.h"
#include "cli/support/strings.h"

typedef struct overlap {
    size_t shared, only_earlier;
    bool is_quicker; /* the later is quick where the earlier was not */
} overlap;

/* Of the loops of one earlier command. */
static overlap overlap_of(const retry *retry, const char *run) {
    overlap found = {0};
    for (size_t i = 0; i < retry->earlier->loop_count; i++) {
        const loop_result *loop = &retry->earlier->loops[i];
        if (!strcmp(loop->run, run)) {
            const loop_result *again = result_set_find(retry->later, loop->id);
            *(again ? &found.shared : &found.only_earlier) += 1;
            found.is_quicker |= again && again->is_quick && !loop->is_quick;
        }
    }
    return found;
}

static bool is_done_again(overlap overlap) {
    return overlap.shared > 0 && overlap.only_earlier == 0 && !overlap.is_quicker;
}

/* Work that has left no loop behind can only have been done by a command with loops of its own.
 * `run` is NULL for any. */
static bool has_new_work(const retry *retry, const char *run) {
    for (size_t i = 0; i < retry->later->loop_count; i++) {
        const loop_result *loop = &retry->later->loops[i];
        if ((!run || !strcmp(loop->run, run)) && !result_set_find(retry->earlier, loop->id)) {
            return true;
        }
    }
    return false;
}

bool retry_replaces_command(const retry *retry, const command_outcome *command) {
    overlap overlap = overlap_of(retry, command->run);
    bool has_loops = overlap.shared + overlap.only_earlier > 0;
    bool is_repeated = command->verdict == LEAKLOOP_CLEAN && !command_has_failed(command);
    for (size_t i = 0; i < retry->later->command_count; i++) {
        const command_outcome *again = &retry->later->commands[i];
        /* Shards may differ in nothing but a variable. */
        bool is_same_shard = has_loops || (!strcmp(again->labels, command->labels) &&
                                           !strcmp(again->folder, command->folder) &&
                                           has_new_work(retry, again->run));
        is_repeated |= is_same_shard && !strcmp(again->command, command->command);
    }
    return is_repeated && (!has_loops || is_done_again(overlap));
}

static size_t length_without_slashes(const char *folder) {
    size_t length = strlen(folder);
    while (length > 1 && folder[length - 1] == '/') {
        length--;
    }
    return length;
}

bool retry_replaces_fault(const retry *retry, const result_fault *fault) {
    /* Each file of a command has its id between the first two dots. */
    const char *dot = strchr(base_name(fault->path), '.');
    overlap overlap = {0};
    if (dot) {
        overlap = overlap_of(
            retry, store_format(retry->later->arena, "%.*s", (int)strcspn(dot + 1, "."), dot + 1));
    }
    if (overlap.shared + overlap.only_earlier > 0) {
        return is_done_again(overlap);
    }
    for (size_t i = 0; i < retry->folders.count; i++) {
        const char *folder = store_printable(retry->later->arena, retry->folders.items[i]);
        size_t length = length_without_slashes(folder);
        if (!strncmp(fault->path, folder, length) &&
            (!fault->path[length] || fault->path[length] == '/')) {
            return has_new_work(retry, NULL);
        }
    }
    return false;
}

const loop_result *retry_find_clash(const retry *retry) {
    const char *tried = NULL;
    for (size_t i = 0; i < retry->earlier->loop_count; i++) {
        const loop_result *loop = &retry->earlier->loops[i];
        const loop_result *again = result_set_find(retry->later, loop->id);
        if (again && !same_string(loop->run, tried)) {
            tried = loop->run;
            if (overlap_of(retry, loop->run).only_earlier > 0 && has_new_work(retry, again->run)) {
                return again;
            }
        }
    }
    return NULL;
}

bool result_gives_way(leakloop_verdict verdict, bool is_quick, const loop_result *later) {
    if (verdict == LEAKLOOP_CLEAN) {
        return !later || later->verdict != LEAKLOOP_CLEAN || is_quick || !later->is_quick;
    }
    if (!later || (verdict == LEAKLOOP_LEAK && later->verdict != LEAKLOOP_LEAK)) {
        return false;
    }
    return is_quick || !later->is_quick ||
           (verdict != LEAKLOOP_LEAK && later->verdict == LEAKLOOP_LEAK);
}
