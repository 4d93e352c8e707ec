/* The holders that a run or its baseline has flagged, as lines of text. `leakloop run` starts the
 * list with the baseline's, and the loops of all its processes add theirs. */
#ifndef LEAKLOOP_RESULT_FLAGGED_HOLDERS_H
#define LEAKLOOP_RESULT_FLAGGED_HOLDERS_H

#include "base/text.h"
#include "result/result.h"

/* Names the file. */
#define FLAGGED_VARIABLE "LEAKLOOP_FLAGGED"

/* Of a loop that leaks, the holders. Of a baseline's clean one, whether it took long to settle. */
void flagged_add_loop(text *list, const loop_result *loop, bool is_of_baseline);

/* Where a loop grows. */
typedef struct growing_holder {
    const char *loop, *root, *meter, *key;
    const stack_frame *at; /* the line that stores it */
    double patience;       /* of the loop */
    bool is_global;        /* so the key alone says which it is */
    bool evicts;           /* the storing code also takes items out */
} growing_holder;

bool flagged_has(const text *list, const growing_holder *holder);

/* The variables that their paths start at, each once and between tabs. */
void flagged_list_roots(const text *list, text *roots);

#endif
