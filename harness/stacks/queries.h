/* The library's one way to symbols and debug information. Under `leakloop watch` the command
 * answers, and otherwise this process. For the loop's thread, as own work; queries for entries may
 * come from any. */
#ifndef LEAKLOOP_STACKS_QUERIES_H
#define LEAKLOOP_STACKS_QUERIES_H

#include "base/text.h"
#include "stacks/modules.h"
#include "symbols/query.h"

/* `module` may be NULL, and there is no answer then. */
query query_about(query_kind kind, module *module, uintptr_t offset);

/* Adds to `answers`, whose strings last as long as the process. Equal ones have one address.
 * Returns false if some queries went unanswered for a fault. */
bool queries_ask(const query *queries, size_t count, answer_list *answers);

/* For a query with one answer at most. Returns false if it has none. */
bool queries_ask_one(query query, answer *answer);

/* Why queries have gone unanswered in this loop, as a sentence without its full stop, or NULL. */
const char *queries_fault(void);

/* At the end of a loop. Under a limit, the address space that files take goes back. */
void queries_finish(void);

/* The way to the process that `leakloop watch` has started to answer queries. There is a connection
 * only during a call, so the program finds no descriptor of ours and its children share none. */

/* Whether the program was started with one. */
bool server_is_named(void);

/* Both are messages of symbols/wire.h. Returns false if there is no server for this process: none
 * was started, or the process has another user, network or view of the files, or has outlived the
 * command. One that is stopped or has crashed is a fault. */
bool server_ask(const text *queries, text *answers, query_fault *fault);

#endif
