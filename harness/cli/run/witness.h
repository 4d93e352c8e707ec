/* Nothing in a signal says whether it was sent to us alone or to our whole process group, where the
 * program gets it too. The witness tells: it is an idle process in the group that nobody has a
 * reason to signal by itself. Linux signals a group's youngest first, so it has such a signal
 * before we do. */
#ifndef LEAKLOOP_CLI_RUN_WITNESS_H
#define LEAKLOOP_CLI_RUN_WITNESS_H

#include <signal.h>
#include <stdbool.h>

typedef struct witness {
    pid_t pid; /* negative if it could not start; then it sees nothing */
    int line;
} witness;

/* Every signal must be blocked. `first_word` is where the program's words begin in our own argv. */
witness witness_start(const char *first_word);

/* Whether it too got this signal from this sender. Each delivery is told once. */
bool witness_saw(const witness *witness, const siginfo_t *signal);

void witness_stop(const witness *witness);

/* Takes the signal if it is pending in this process. */
bool take_pending(int number, siginfo_t *signal);

/* `child` is left to be waited for. */
bool is_stopped(pid_t child);

#endif
