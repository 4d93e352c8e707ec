#ifndef LEAKLOOP_CLI_RUN_H
#define LEAKLOOP_CLI_RUN_H

#include <leakloop.h>

/* `leakloop run`; argv[0] is "run". */
leakloop_verdict run_command(int argc, char **argv);

#endif
