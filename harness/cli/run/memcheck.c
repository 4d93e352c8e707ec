#include "cli/run/memcheck.h"

#include "cli/support/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BEGIN_MARK "leakloop-memcheck-begin"
#define END_MARK "leakloop-memcheck-end"

static char *const fixed_arguments[] = {
    "valgrind",
    "--tool=memcheck",
    "--quiet",
    "--trace-children=yes",
    "--soname-synonyms=somalloc=nouserintercepts", /* or it replaces leakloop's malloc too */
    "--leak-check=full",
    "--show-leak-kinds=definite",
    "--errors-for-leak-kinds=definite",
    "--num-callers=30",
    ("--error-markers=" BEGIN_MARK "," END_MARK),
};

enum { FIXED_ARGUMENTS = sizeof fixed_arguments / sizeof *fixed_arguments };

char **memcheck_command(char *const *command, const char *folder, const char *run_id,
                        arena *arena) {
    size_t length = 0;
    while (command[length]) {
        length++;
    }
    text log = {0};
    text_add(&log, "--log-file=");
    for (const char *at = folder; *at; at++) {
        text_format(&log, *at == '%' ? "%%%c" : "%c", *at);
    }
    text_format(&log, "/%%p-%%n.%s" MEMCHECK_SUFFIX, run_id);
    char **whole = store_array(arena, FIXED_ARGUMENTS + 1 + length + 1, sizeof(char *));
    memcpy(whole, fixed_arguments, sizeof fixed_arguments);
    whole[FIXED_ARGUMENTS] = store_text(arena, &log);
    memcpy(whole + FIXED_ARGUMENTS + 1, command, length * sizeof(char *));
    return whole;
}

void memcheck_read_log(const char *path, checker_findings *findings) {
    FILE *log = fopen(path, "re");
    if (!log) {
        findings->errors++;
        return;
    }
    char *line = NULL;
    size_t room = 0, lines = 0;
    for (bool is_heading = false; getline(&line, &room, log) >= 0; lines++) {
        if (is_heading && !strstr(line, "== Thread ")) {
            *(strstr(line, " are definitely lost ") ? &findings->losses : &findings->errors) += 1;
            is_heading = false;
        }
        is_heading |= strstr(line, BEGIN_MARK) != NULL;
        if (!strstr(line, BEGIN_MARK) && !strstr(line, END_MARK)) {
            fputs(line, stderr);
        }
    }
    free(line);
    fclose(log);
    if (lines == 0) {
        unlink(path);
    }
}
