#include "cli/run/relay.h"

#include "base/limits.h"

#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* `timeout` signals us and then the group, and systemd and Slurm each process in turn. */
static const struct timespec TIME_TO_REACH_ALL = {.tv_nsec = 50L * 1000 * 1000};

static bool is_pending(int number) {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, number);
}

static bool asks_to_stop(int number) {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Stopping and continuing cancel each other while they are pending, in the witness too. */
static bool is_overtaken(int number) {
    return number == SIGCONT ? is_pending(SIGTSTP) || is_pending(SIGTTIN) || is_pending(SIGTTOU)
                             : asks_to_stop(number) && is_pending(SIGCONT);
}

static bool went_to_all(const siginfo_t *signal, const witness *witness) {
    bool saw = witness_saw(witness, signal);
    if (signal->si_signo >= SIGRTMIN) {
        return saw; /* These queue, so each copy counts. */
    }
    if (!saw) {
        nanosleep(&TIME_TO_REACH_ALL, NULL);
        saw = witness_saw(witness, signal);
    }
    /* Copies that came meanwhile merged in the witness, so they have to merge here. */
    for (siginfo_t copy; saw && take_pending(signal->si_signo, &copy);) {
        witness_saw(witness, &copy);
    }
    return saw;
}

static void pass_on(const siginfo_t *signal, pid_t program, const witness *witness) {
    bool to_all = went_to_all(signal, witness);
    pid_t group = getpgid(program);
    if ((to_all && group == getpgrp()) || signal->si_pid == program ||
        is_overtaken(signal->si_signo)) {
        return;
    }
    if (signal->si_code == SI_QUEUE) {
        sigqueue(program, signal->si_signo, signal->si_value);
    } else {
        /* If the program has made a group of its own, that takes the place of ours. */
        kill(to_all && group == program ? -program : program, signal->si_signo);
    }
}

/* A shell sees its job stop only when we do. */
static void stop_with(pid_t program, int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    /* Raised before the last look at the program, so that a SIGCONT after that cancels it. */
    raise(number);
    if (is_stopped(program)) {
        sigprocmask(SIG_UNBLOCK, &one, NULL);
        sigprocmask(SIG_BLOCK, &one, NULL);
    } else {
        take_pending(number, NULL);
    }
}

static bool cancels(const siginfo_t *signal, pid_t program) {
    int number = signal->si_signo;
    bool is_meant = number == SIGTERM || number == SIGINT || number == SIGQUIT || number == SIGHUP;
    /* As under nohup. A script that ends with `kill 0` cancels nothing either. */
    struct sigaction action;
    return is_meant && signal->si_pid != program && sigaction(number, NULL, &action) == 0 &&
           action.sa_handler != SIG_IGN;
}

bool ending_is_stop(ending ending) {
    enum { SHELL_SIGNAL_BASE = 128 };
    return (ending.cancelled_by == SIGTERM ||
            (WIFSIGNALED(ending.status)
                 ? WTERMSIG(ending.status)
                 : WEXITSTATUS(ending.status) - SHELL_SIGNAL_BASE) == SIGTERM);
}

static uint64_t kills_for_memory(void) { return SUM_IN_FILE("/proc/vmstat", "\noom_kill "); }

ending relay_until_exit(pid_t program, const witness *witness, void (*remind)(void)) {
    enum { SECONDS_TO_REMINDER = 20 };
    time_t reminder = time(NULL) + SECONDS_TO_REMINDER;
    uint64_t kills = kills_for_memory();
    sigset_t all;
    sigfillset(&all);
    int status = 0, stop = 0, cancelled_by = 0;
    while (waitpid(program, &status, WNOHANG) == 0) {
        /* Whoever stopped the program alone will continue it alone, so we must have been asked too.
         */
        if (stop && is_stopped(program) && !is_pending(SIGCONT)) {
            stop_with(program, stop);
            stop = 0;
        }
        siginfo_t signal;
        if (remind && time(NULL) >= reminder) {
            remind();
            remind = NULL;
        }
        int number = sigtimedwait(&all, &signal, remind ? &(struct timespec){.tv_sec = 1} : NULL);
        bool is_childs_news = number == SIGCHLD && signal.si_code > 0;
        if (number > 0 && !is_childs_news) {
            cancelled_by = cancels(&signal, program) ? number : cancelled_by;
            pass_on(&signal, program, witness);
            stop = asks_to_stop(number) ? number : number == SIGCONT ? 0 : stop;
        }
    }
    /* The program may have been quicker to act on one that went to both. */
    for (siginfo_t signal; sigtimedwait(&all, &signal, &(struct timespec){0}) > 0;) {
        cancelled_by = cancels(&signal, program) ? signal.si_signo : cancelled_by;
    }
    return (ending){status, cancelled_by, program, kills_for_memory() > kills};
}
