#include "cli/run/symbol_server.h"

#include "model/options.h"
#include "symbols/answers.h"
#include "symbols/wire.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* A program that is stopped half way through a message must not hold up the others. */
static bool has_patience(unsigned *idle_ms) {
    enum { PATIENCE_MS = 1000 };
    return *idle_ms < PATIENCE_MS;
}

static void serve(channel channel) {
    text queries = {0}, answers = {0};
    query_fault fault;
    if (wire_is_trusted(channel) && wire_receive(channel, &queries, &fault)) {
        fault = answers_give("/proc/self/exe", &queries, &answers);
        wire_send(channel, &answers, fault);
    }
    text_release(&queries);
    text_release(&answers);
}

static void lift_limit(int resource) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
}

static _Noreturn void run_server(int socket, pid_t command) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "symbols");
    /* Signals stay blocked, and those that cannot be are for the program's group. */
    setpgid(0, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    lift_limit(RLIMIT_NOFILE); /* Each file stays open. */
    while (getppid() == command) {
        channel channel = {accept(socket, NULL, NULL), has_patience};
        if (channel.socket >= 0) {
            serve(channel);
            close(channel.socket);
        } else {
            answers_close_files(); /* They have taken every descriptor, or all memory. */
            sleep(1);
        }
    }
    _exit(0);
}

/* The socket stays open here too. A program that found it closed would take it that there is no
 * server, and read the very file that has made this one crash. */
symbol_server symbol_server_start(void) {
    symbol_server server = {-1, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    /* Given no name, the kernel picks a free one that is no file. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    pid_t command = getpid();
    if (bind(server.socket, (struct sockaddr *)&address, sizeof address.sun_family) == 0 &&
        getsockname(server.socket, (struct sockaddr *)&address, &size) == 0 &&
        listen(server.socket, SOMAXCONN) == 0 && (server.pid = fork()) == 0) {
        run_server(server.socket, command);
    }
    if (server.pid > 0) {
        char value[sizeof address + 16];
        snprintf(value, sizeof value, "%d %s", server.pid, address.sun_path + 1);
        setenv(SYMBOLS_VARIABLE, value, 1);
    }
    return server;
}

void symbol_server_stop(const symbol_server *server) {
    if (server->pid > 0) {
        kill(server->pid, SIGKILL);
        waitpid(server->pid, NULL, 0);
    }
    if (server->socket >= 0) {
        close(server->socket);
    }
}
