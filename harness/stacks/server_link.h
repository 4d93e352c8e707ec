/* The way to the process that `leakloop watch` has started to answer queries. There is a connection
 * only during a call, so the program finds no descriptor of ours and its children share none. */
#ifndef LEAKLOOP_STACKS_SERVER_LINK_H
#define LEAKLOOP_STACKS_SERVER_LINK_H

#include "base/text.h"
#include "symbols/query.h"

/* Whether the program was started with one. */
bool server_is_named(void);

/* Both are messages of symbols/wire.h. Returns false if there is no server for this process: none
 * was started, or the process has another user, network or view of the files, or has outlived the
 * command. One that is stopped or has crashed is a fault. */
bool server_ask(const text *queries, text *answers, query_fault *fault);

#endif
