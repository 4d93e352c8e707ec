#include "cli/run/witness.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

bool take_pending(int number, siginfo_t *signal) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, signal, &(struct timespec){0}) == number;
}

bool is_stopped(pid_t child) {
    siginfo_t state = {0};
    return waitid(P_PID, (id_t)child, &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           state.si_pid != 0;
}

/* `pkill leakloop` must miss the witness as it misses the program, and `pkill -f train.py` must hit
 * both. So our own name and flags go, and the program's words stay. */
static void take_another_name(const char *first_word) {
    static const char name[] = "witness";
    prctl(PR_SET_NAME, name);
    int room = (int)(first_word - program_invocation_name);
    snprintf(program_invocation_name, (size_t)room, "%-*s", room, name);
}

static _Noreturn void answer(int line) {
    for (siginfo_t asked, own; read(line, &asked, sizeof asked) == sizeof asked;) {
        bool saw = take_pending(asked.si_signo, &own) && own.si_pid == asked.si_pid;
        send(line, &saw, sizeof saw, MSG_NOSIGNAL);
    }
    _exit(0);
}

witness witness_start(const char *first_word) {
    int line[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, line) == 0 ? fork() : -1;
    if (pid == 0) {
        close(line[0]);
        take_another_name(first_word);
        answer(line[1]);
    }
    close(line[1]);
    return (witness){pid, line[0]};
}

bool witness_saw(const witness *witness, const siginfo_t *signal) {
    enum { PATIENCE_MS = 100 };
    if (send(witness->line, signal, sizeof *signal, MSG_NOSIGNAL) < 0) {
        return false;
    }
    while (poll(&(struct pollfd){.fd = witness->line, .events = POLLIN}, 1, PATIENCE_MS) == 0) {
        if (is_stopped(witness->pid)) { /* The group was stopped, and we alone were continued. */
            kill(witness->pid, SIGCONT);
        }
    }
    bool saw;
    return read(witness->line, &saw, sizeof saw) == sizeof saw && saw;
}

void witness_stop(const witness *witness) {
    if (witness->pid > 0) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    close(witness->line);
}
