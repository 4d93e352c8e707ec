/* The words for a watched run's peaks, and for memory that has run short. */
#ifndef LEAKLOOP_RESULT_MEMORY_WORDS_H
#define LEAKLOOP_RESULT_MEMORY_WORDS_H

#include "base/text.h"
#include "result/result.h"

/* Each line is a label, ": " and words. Those that belong to the one before are indented further.
 */
void words_add_shortage(text *out, const memory_use *shortage, const char *indent);

/* That and the peaks. `watch` may be NULL. */
void words_add_memory(text *out, const watch_record *watch, const char *indent);

#endif
