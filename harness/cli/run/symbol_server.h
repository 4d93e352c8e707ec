/* Reads symbols and debug information for the programs under `watch`, which thus need neither libdw
 * nor its memory. It is a process of its own, so that a crash in libdw ends nothing else. */
#ifndef LEAKLOOP_CLI_RUN_SYMBOL_SERVER_H
#define LEAKLOOP_CLI_RUN_SYMBOL_SERVER_H

#include <sys/types.h>

/* Each is negative if there is none, and the programs then read for themselves. */
typedef struct symbol_server {
    pid_t pid;
    int socket;
} symbol_server;

/* Every signal must be blocked. It puts the server's address in the environment. */
symbol_server symbol_server_start(void);
void symbol_server_stop(const symbol_server *server);

#endif
