#include "cli/run/known_leaks.h"

#include "base/files.h"
#include "model/exemptions.h"

#include <errno.h>
#include <stdlib.h>

static void add_loop(text *list, const loop_result *loop) {
    text_add(list, loop->id.name);
    for (size_t i = 0; i < loop->label_count; i++) {
        text_format(list, "\t%s=%s", loop->labels[i].key, loop->labels[i].value);
    }
    text_add(list, loop->records_unsettled ? "\n" : "\n\t" ANY_SIGNATURE "\n");
    for (size_t i = 0; i < loop->unsettled_count; i++) {
        text_format(list, "\t%s\n", loop->unsettled[i]);
    }
}

bool known_leaks_offer(const result_set *baseline, const char *path) {
    text list = {0};
    for (size_t i = 0; i < baseline->loop_count; i++) {
        if (baseline->loops[i].verdict == LEAKLOOP_LEAK) {
            add_loop(&list, &baseline->loops[i]);
        }
    }
    bool is_offered = file_replace(path, &list) && setenv(KNOWN_VARIABLE, path, 1) == 0;
    int cause = errno;
    text_release(&list);
    errno = cause;
    return is_offered;
}
