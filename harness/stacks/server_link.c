#include "stacks/server_link.h"

#include "model/options.h"
#include "symbols/wire.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* Longer than the server waits for any one program. */
enum { PATIENCE_MS = 3000 };

static pid_t server;
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_size;

/* The server's processor time when it was last seen, and when it was last given up on. */
static _Atomic int64_t time_seen, time_given_up = -1;

/* At load, since the program may clear its environment. Before the search for a native step. */
__attribute__((constructor(101))) static void read_address(void) {
    const char *value = variable_value(SYMBOLS_VARIABLE), *name = value ? strchr(value, ' ') : NULL;
    size_t length = name ? strlen(++name) : 0;
    if (length > 0 && length < sizeof address.sun_path) {
        server = (pid_t)strtol(value, NULL, 10);
        memcpy(address.sun_path + 1, name, length);
        address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    }
}

bool server_is_named(void) { return server > 0; }

/* 0 if it cannot be read. */
static int64_t processor_time(void) {
    clockid_t clock;
    struct timespec time;
    bool is_read = clock_getcpuclockid(server, &clock) == 0 && clock_gettime(clock, &time) == 0;
    return is_read ? time.tv_sec * 1000000000 + time.tv_nsec : 0;
}

/* A large file may take minutes, so the limit is on how long the server does no work at all. */
static bool has_patience(unsigned *idle_ms) {
    int64_t time = processor_time();
    *idle_ms = time == time_seen ? *idle_ms : 0;
    time_seen = time;
    time_given_up = *idle_ms < PATIENCE_MS ? -1 : time;
    return *idle_ms < PATIENCE_MS;
}

bool server_ask(const text *queries, text *answers, query_fault *fault) {
    static _Atomic bool sees_other_files; /* as in a container */
    if (!server_is_named() || sees_other_files) {
        return false;
    }
    query_fault outcome = LACKS_SERVER;
    bool is_ours = true;
    /* One that has done nothing since it was given up on is not waited for again. */
    if (time_given_up < 0 || time_given_up != processor_time()) {
        channel channel = {socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                           has_patience};
        if (connect(channel.socket, (const struct sockaddr *)&address, address_size) != 0) {
            is_ours = errno == EAGAIN; /* Its queue is full. */
        } else if ((is_ours = wire_is_trusted(channel)) && wire_send(channel, queries, NO_FAULT)) {
            wire_receive(channel, answers, &outcome);
        }
        if (channel.socket >= 0) {
            close(channel.socket);
        }
    }
    if (outcome == LACKS_VERSION) {
        sees_other_files = true;
        text_release(answers);
        return false;
    }
    *fault = is_ours ? outcome : *fault;
    return is_ours;
}
