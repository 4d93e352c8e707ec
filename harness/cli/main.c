#include "base/text.h"
#include "cli/run.h"

#include <stdio.h>
#include <string.h>

static const char usage[] = "Usage: leakloop run [OPTION]... -- COMMAND [ARGUMENT]...\n"
                            "       leakloop --version\n\n"
                            "Finds memory that grows when an operation is repeated.\n"
                            "`leakloop run --help` lists the options.\n";

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs(usage, stderr);
        return LEAKLOOP_ERROR;
    }
    if (strcmp(argv[1], "run") == 0) {
        return (int)run_command(argc - 1, argv + 1);
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        fputs(usage, stdout);
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("leakloop " VERSION);
        return 0;
    }
    text unknown = {0};
    text_add_quoted(&unknown, argv[1]);
    fprintf(stderr, "leakloop: %s is not a command\n\n%s", text_string(&unknown), usage);
    text_release(&unknown);
    return LEAKLOOP_ERROR;
}
