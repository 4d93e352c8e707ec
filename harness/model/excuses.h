/* What `leakloop run` lets pass inside the program, so that the program goes on and its exit status
 * means something. The command passes it down in variables, and judges the results itself. */
#ifndef LEAKLOOP_MODEL_EXCUSES_H
#define LEAKLOOP_MODEL_EXCUSES_H

#include "model/options.h"

#define ONLY_VARIABLE "LEAKLOOP_ONLY"
#define ALLOW_INCONCLUSIVE_VARIABLE "LEAKLOOP_ALLOW_INCONCLUSIVE"

/* Names a file with a line for each loop that leaked in the baseline: its name, and a tab before
 * each label. A line for each thing that was unsettled then follows, beginning with a tab. */
#define KNOWN_VARIABLE "LEAKLOOP_KNOWN"

/* In place of those lines, for a baseline that does not say. */
#define ANY_MARK "*"

typedef struct excuses {
    bool is_left_out; /* by --only */
    bool allows_inconclusive;
    const char *known_marks; /* NULL unless the loop has leaked in the baseline */
} excuses;

/* Returns false after saying why in `error`. */
bool excuses_read(const char *name, const label *labels, arena *arena, excuses *found, text *error);

bool excuses_know_mark(const excuses *excuses, const char *mark);

bool name_is_left_out(const char *name);

/* What growth is known by from one commit to the next. The strings are printable, and may be NULL.
 */
void mark_add(text *out, const char *meter, const char *function, const char *source);

#endif
