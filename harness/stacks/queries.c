#include "stacks/queries.h"

#include "base/files.h"
#include "base/handles.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/loaded.h"
#include "model/options.h"
#include "stacks/room.h"
#include "symbols/answers.h"
#include "symbols/wire.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static _Atomic query_fault latest_fault;

query query_about(query_kind kind, module *module, uintptr_t offset) {
    if (module && !module->version) {
        module->version = file_version(module->path);
    }
    return (query){.path = module ? module->path : NULL,
                   .version = module ? module->version : 0,
                   .kind = kind,
                   .offset = offset};
}

static const char *keep_string(const char *string) {
    static handles by_hash = {.record_size = sizeof(const char *)};
    static arena storage;
    uint64_t hash = hash_add_string(0, string);
    const char **kept = handles_find(&by_hash, hash);
    if (!kept && !(kept = handles_add(&by_hash, hash))) {
        return NULL;
    }
    return *kept = *kept ? *kept : arena_copy(&storage, string, strlen(string));
}

/* Another process may open the file. */
static void add_query(text *message, query query) {
    static const char own[] = "/proc/self/";
    text path = {0};
    if (server_is_named() && query.path && !strncmp(query.path, own, strlen(own))) {
        text_format(&path, "/proc/%d/%s", getpid(), query.path + strlen(own));
        query.path = text_string(&path);
    }
    wire_add_query(message, &query);
    text_release(&path);
}

typedef struct exchange {
    text queries, answers;
    query_fault fault;
} exchange;

static void answer_here(void *context) {
    exchange *exchange = context;
    exchange->fault = answers_give(own_path(), &exchange->queries, &exchange->answers);
}

bool queries_ask(const query *queries, size_t count, answer_list *answers) {
    if (count == 0) {
        return true;
    }
    exchange exchange = {.fault = LACKS_ROOM};
    for (size_t i = 0; i < count; i++) {
        add_query(&exchange.queries, queries[i]);
    }
    if (!exchange.queries.cut_short &&
        !server_ask(&exchange.queries, &exchange.answers, &exchange.fault)) {
        call_with_room(answer_here, &exchange);
    }
    reader reader = reader_of(&exchange.answers);
    for (answer answer; wire_read_answer(&reader, &answer) && answer.query < count;) {
        wire_keep_strings(&answer, keep_string);
        exchange.fault = LIST_ADD(*answers, answer) ? exchange.fault : LACKS_ROOM;
    }
    text_release(&exchange.queries);
    text_release(&exchange.answers);
    if (exchange.fault) {
        latest_fault = exchange.fault;
    }
    return !exchange.fault;
}

bool queries_ask_one(query query, answer *answer) {
    answer_list answers = {0};
    queries_ask(&query, 1, &answers);
    bool is_answered = answers.count > 0;
    *answer = is_answered ? *answers.items : (struct answer){0};
    LIST_RELEASE(answers);
    return is_answered;
}

const char *queries_fault(void) {
    switch (atomic_load(&latest_fault)) {
    case NO_FAULT:
        return NULL;
    case LACKS_LIBDW:
        return "Install libdw (Debian: libdw1) to see functions and lines";
    case LACKS_ROOM:
        return "There was no memory left to read functions and lines. Raise `ulimit -v` or `-d`";
    case LACKS_VERSION:
        return "A file of the program was replaced while it ran, so it has no functions and lines";
    default:
        return "`leakloop watch` did not answer when it was asked for functions and lines";
    }
}

void queries_finish(void) {
    latest_fault = NO_FAULT;
    if (address_space_left() != UINT64_MAX) {
        answers_close_files();
    }
}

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
