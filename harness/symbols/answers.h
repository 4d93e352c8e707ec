/* Answers queries, in whichever process calls it. It keeps the files that it has read open. Only
 * brief queries may come from a second thread. */
#ifndef LEAKLOOP_SYMBOLS_ANSWERS_H
#define LEAKLOOP_SYMBOLS_ANSWERS_H

#include "base/text.h"
#include "symbols/query.h"

/* Both are messages of wire.h, and `own_path` is as in libdw.h. It needs a mebibyte of stack. */
query_fault answers_give(const char *own_path, const text *queries, text *answers);

/* The types in earlier answers are then unknown. */
void answers_close_files(void);

#endif
