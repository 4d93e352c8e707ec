/* Queries and answers as bytes, and their way through a socket. */
#ifndef LEAKLOOP_SYMBOLS_WIRE_H
#define LEAKLOOP_SYMBOLS_WIRE_H

#include "base/text.h"
#include "symbols/query.h"

/* What is left to read of a message. */
typedef struct reader {
    const char *at, *end;
} reader;

static inline reader reader_of(const text *message) {
    return (reader){text_string(message), text_string(message) + message->length};
}

void wire_add_query(text *message, const query *query);
void wire_add_answer(text *message, const answer *answer);

/* Both return false at the end. The strings lie in the message. */
bool wire_read_query(reader *reader, query *query);
bool wire_read_answer(reader *reader, answer *answer);

/* Replaces each string that is not NULL. */
void wire_keep_strings(answer *answer, const char *(*keep)(const char *string));

/* A connected socket. `has_patience` is asked while nothing moves, with how long that has been. It
 * may set that back. */
typedef struct channel {
    int socket;
    bool (*has_patience)(unsigned *idle_ms);
} channel;

/* Whether the other end belongs to the same user. */
bool wire_is_trusted(channel channel);

/* Each is one whole message. Neither raises SIGPIPE, nor minds signals. */
bool wire_send(channel channel, const text *message, query_fault fault);
bool wire_receive(channel channel, text *message, query_fault *fault);

#endif
