#include "cli/support/ci_log.h"

#include "cli/support/strings.h"

/* GitHub's runner obeys "##[" anywhere in a line, and "::" after any of Unicode's spaces. */
void ci_log_add(text *out, const char *lines) {
    bool may_be_blank = true;
    for (const char *at = lines; *at; at++) {
        if (has_prefix(at, "##[")) {
            text_add(out, "##\\x5b");
            at += strlen("##");
        } else if (may_be_blank && has_prefix(at, "::")) {
            text_add(out, "\\x3a");
        } else {
            text_add_bytes(out, at, 1);
        }
        may_be_blank = *at == '\n' || (may_be_blank && (*at == ' ' || (unsigned char)*at > '~'));
    }
}
