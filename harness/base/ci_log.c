#include "base/ci_log.h"

#include <unistd.h>

/* GitHub's runner obeys "##[" anywhere in a line, and "::" after any of Unicode's spaces. */
void ci_log_add(text *out, const char *lines) {
    bool may_be_blank = true;
    for (const char *at = lines; *at; at++) {
        if (!strncmp(at, "##[", strlen("##["))) {
            text_add(out, "##\\x5b");
            at += strlen("##");
        } else if (may_be_blank && at[0] == ':' && at[1] == ':') {
            text_add(out, "\\x3a");
        } else {
            text_add_bytes(out, at, 1);
        }
        may_be_blank = *at == '\n' || (may_be_blank && (*at == ' ' || (unsigned char)*at > '~'));
    }
}

void ci_log_show(text *lines) {
    text safe = {0};
    ci_log_add(&safe, text_string(lines));
    text_write(&safe, STDERR_FILENO);
    text_release(&safe);
    text_release(lines);
}
