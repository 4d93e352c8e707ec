#include "cli/run/launch.h"

#include "cli/run/no_step.h"
#include "cli/run/symbol_server.h"

#include <errno.h>
#include <leakloop.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* What we were started with and have to change. The command gets it as it was. */
typedef struct inheritance {
    sigset_t blocked;
    struct sigaction on_child;
} inheritance;

/* Waits for a byte on `line`, and answers with errno if the command cannot start. */
static _Noreturn void become(char *const *command, const inheritance *inherited, int line) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* the only way to pass that one on */
    if (read(line, &(char){0}, 1) == 1) {
        sigaction(SIGCHLD, &inherited->on_child, NULL);
        sigprocmask(SIG_SETMASK, &inherited->blocked, NULL);
        execvp(command[0], command);
        send(line, &errno, sizeof errno, MSG_NOSIGNAL);
    }
    _exit(LEAKLOOP_ERROR);
}

void launch_explain(const char *program, int cause, text *error) {
    text_add_quoted(error, program);
    text_format(error, " cannot be run: %s", strerror(cause));
}

bool launch_and_wait(const run_request *request, char *const *command, ending *ending,
                     text *error) {
    inheritance inherited;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited.blocked);
    /* If it is ignored, there is no status to wait for. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);
    symbol_server server = request->is_watch ? symbol_server_start() : (symbol_server){-1, -1};
    int line[2], failure = 0;
    pid_t program = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) == 0 ? fork() : -1;
    if (program < 0) {
        launch_explain(command[0], errno, error);
        symbol_server_stop(&server);
        return false;
    }
    if (program == 0) {
        close(line[0]);
        become(command, &inherited, line[1]);
    }
    close(line[1]);
    /* The command starts only now, so that it gets no signal that the witness misses. */
    witness witness = witness_start(request->command[0]);
    send(line[0], "", 1, MSG_NOSIGNAL);
    struct ending relayed =
        relay_until_exit(program, &witness, request->is_watch ? no_step_remind : NULL);
    witness_stop(&witness);
    symbol_server_stop(&server);
    if (recv(line[0], &failure, sizeof failure, MSG_DONTWAIT) > 0) {
        launch_explain(command[0], failure, error);
    } else {
        *ending = relayed;
    }
    close(line[0]);
    return !failure;
}
