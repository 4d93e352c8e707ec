#include "drivers/suites/deadline.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Tests use SIGALRM and the first real-time signals themselves, and Valgrind the last. */
#define EXPIRY_SIGNAL (SIGRTMAX - 1)

/* A test may block every signal, and is then killed this much later. */
enum { GRACE_SECONDS = 2 };

static struct timespec allowed;
static int polite_timer, final_timer;
static bool has_timers;

/* On this signal Check kills the test and reports that its time ran out. */
static void tell_runner(int signal) {
    (void)signal;
    kill(getppid(), SIGALRM);
}

/* Before glibc 2.34 the wrappers are not in libc. */
static bool create_timer(int signal, int *timer) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, timer) == 0;
}

static void set_timer(int timer, time_t seconds, long nanoseconds) {
    struct itimerspec once = {.it_value = {seconds, nanoseconds}};
    if (has_timers) {
        syscall(SYS_timer_settime, timer, 0, &once, NULL);
    }
}

bool deadline_prepare(struct timespec timeout) {
    allowed = timeout;
    if (timeout.tv_sec == 0 && timeout.tv_nsec == 0) {
        return true;
    }
    struct sigaction action = {.sa_handler = tell_runner, .sa_flags = SA_RESTART};
    has_timers = sigaction(EXPIRY_SIGNAL, &action, NULL) == 0 &&
                 create_timer(EXPIRY_SIGNAL, &polite_timer) && create_timer(SIGKILL, &final_timer);
    return has_timers;
}

void deadline_start(void) {
    set_timer(polite_timer, allowed.tv_sec, allowed.tv_nsec);
    set_timer(final_timer, allowed.tv_sec + GRACE_SECONDS, allowed.tv_nsec);
}

void deadline_stop(void) {
    set_timer(polite_timer, 0, 0);
    set_timer(final_timer, 0, 0);
}
