/* Runs a loop, then names each signal and repeats each line that it gets, until its input ends.
 * With the argument "apart" it makes a process group of its own. */
#include <leakloop.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void print_inheritance(const sigset_t *blocked) {
    printf("inherited");
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN) {
            printf(" ignored=%d", number);
        }
        if (sigismember(blocked, number) == 1) {
            printf(" blocked=%d", number);
        }
    }
    printf("\n");
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "apart") == 0) {
        setpgid(0, 0);
    }
    sigset_t heard, inherited;
    sigfillset(&heard);
    sigdelset(&heard, SIGTSTP);
    sigdelset(&heard, SIGTTIN);
    if (argc > 1 && strcmp(argv[1], "interruptible") == 0) {
        sigdelset(&heard, SIGINT);
    }
    sigprocmask(SIG_SETMASK, &heard, &inherited);
    struct pollfd sources[] = {{.fd = signalfd(-1, &heard, 0), .events = POLLIN},
                               {.fd = STDIN_FILENO, .events = POLLIN}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    print_inheritance(&inherited);
    leakloop_run *run = leakloop_begin("idle", NULL);
    while (leakloop_next(run)) {
    }
    leakloop_end(run);
    printf("ready %d\n", getpid());
    while (poll(sources, 2, -1) > 0) {
        struct signalfd_siginfo signal;
        char line[256];
        if (sources[0].revents && read(sources[0].fd, &signal, sizeof signal) > 0) {
            printf("signal %u value %d\n", signal.ssi_signo, signal.ssi_int);
        } else if (fgets(line, sizeof line, stdin)) {
            printf("heard %s", line);
        } else {
            break;
        }
    }
    return 0;
}
