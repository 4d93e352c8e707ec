#include "model/style.h"

#include "model/options.h"

#include <string.h>
#include <unistd.h>

bool style_is_terminal(void) {
    const char *terminal = variable_value("TERM");
    return isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
}

/* Read from the variables, because the program may never have called setlocale(). */
bool style_has_unicode(void) {
    const char *locale = variable_value("LC_ALL");
    locale = locale ? locale : variable_value("LC_CTYPE");
    locale = locale ? locale : variable_value("LANG");
    return style_is_terminal() && locale &&
           (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
}

void style_add(text *out, leakloop_verdict verdict, const char *words) {
    static const char *const colours[] = {"32", "1;31", "1;35", "1;33"};
    if (style_is_terminal() && !variable_value("NO_COLOR")) {
        text_format(out, "\033[%sm%s\033[0m", colours[verdict], words);
    } else {
        text_add(out, words);
    }
}

void style_add_verdict(text *out, leakloop_verdict verdict) {
    static const char *const words[] = {"clean", "LEAK", "ERROR", "INCONCLUSIVE"};
    style_add(out, verdict, words[verdict]);
    text_format(out, "%*s", (int)(strlen(words[LEAKLOOP_INCONCLUSIVE]) - strlen(words[verdict])),
                "");
}
