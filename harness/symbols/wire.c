#include "symbols/wire.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { QUERY_STRINGS = 2 };

static size_t strings_in(const answer *answer) {
    switch (answer->kind) {
    case QUERY_PLACES:
        return 5;
    case QUERY_FIELD:
        return 3;
    case QUERY_LOCALS:
        return 2;
    default:
        return answer->kind == QUERY_GLOBAL || answer->kind == QUERY_THREAD_LOCAL;
    }
}

/* The struct as it is, and then each of its strings that is not NULL. */
static void add(text *message, const void *record, size_t size, size_t count) {
    const char *const *strings = record;
    text_add_bytes(message, record, size);
    for (size_t i = 0; i < count; i++) {
        if (strings[i]) {
            text_add_bytes(message, strings[i], strlen(strings[i]) + 1);
        }
    }
}

static bool read_bytes(reader *reader, void *into, size_t size) {
    if ((size_t)(reader->end - reader->at) < size) {
        return false;
    }
    memcpy(into, reader->at, size);
    reader->at += size;
    return true;
}

static bool read_strings(reader *reader, void *record, size_t count) {
    const char **strings = record;
    for (size_t i = 0; i < count; i++) {
        if (strings[i]) {
            const char *last = memchr(reader->at, '\0', (size_t)(reader->end - reader->at));
            if (!last) {
                return false;
            }
            strings[i] = reader->at;
            reader->at = last + 1;
        }
    }
    return true;
}

void wire_add_query(text *message, const query *query) {
    add(message, query, sizeof *query, QUERY_STRINGS);
}

void wire_add_answer(text *message, const answer *answer) {
    add(message, answer, sizeof *answer, strings_in(answer));
}

bool wire_read_query(reader *reader, query *query) {
    return read_bytes(reader, query, sizeof *query) && read_strings(reader, query, QUERY_STRINGS);
}

bool wire_read_answer(reader *reader, answer *answer) {
    return read_bytes(reader, answer, sizeof *answer) &&
           read_strings(reader, answer, strings_in(answer));
}

void wire_keep_strings(answer *answer, const char *(*keep)(const char *string)) {
    const char **strings = (const char **)answer;
    for (size_t i = 0; i < strings_in(answer); i++) {
        strings[i] = strings[i] ? keep(strings[i]) : NULL;
    }
}

bool wire_is_trusted(channel channel) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(channel.socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
}

static uint64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static bool transfer(channel channel, char *bytes, size_t size, short direction) {
    enum { SLICE_MS = 100 };
    for (unsigned idle_ms = 0; size > 0;) {
        ssize_t moved = direction == POLLOUT
                            ? send(channel.socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                            : recv(channel.socket, bytes, size, MSG_DONTWAIT);
        if (moved > 0) {
            bytes += moved;
            size -= (size_t)moved;
            continue;
        }
        if (moved == 0 || errno != EAGAIN || !channel.has_patience(&idle_ms)) {
            return false;
        }
        uint64_t before = now_ms();
        poll(&(struct pollfd){.fd = channel.socket, .events = direction}, 1, SLICE_MS);
        /* A signal cuts a slice short. The time that we were stopped ourselves does not count. */
        uint64_t waited = now_ms() - before;
        idle_ms += waited < SLICE_MS ? (unsigned)waited : SLICE_MS;
    }
    return true;
}

typedef struct header {
    uint32_t length, fault;
} header;

bool wire_send(channel channel, const text *message, query_fault fault) {
    header header = {(uint32_t)message->length, fault};
    return transfer(channel, (char *)&header, sizeof header, POLLOUT) &&
           transfer(channel, message->storage.data, header.length, POLLOUT);
}

bool wire_receive(channel channel, text *message, query_fault *fault) {
    header header;
    if (!transfer(channel, (char *)&header, sizeof header, POLLIN) ||
        !buffer_reserve(&message->storage, header.length) ||
        !transfer(channel, message->storage.data, header.length, POLLIN)) {
        return false;
    }
    message->length = header.length;
    *fault = header.fault;
    return true;
}
