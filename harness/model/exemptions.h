/* What `leakloop run` lets pass inside the program, so that the program goes on and its exit status
 * means something. The command passes it down in variables, and judges the results itself. */
#ifndef LEAKLOOP_MODEL_EXEMPTIONS_H
#define LEAKLOOP_MODEL_EXEMPTIONS_H

#include "model/options.h"

#define ONLY_VARIABLE "LEAKLOOP_ONLY"
#define ALLOW_INCONCLUSIVE_VARIABLE "LEAKLOOP_ALLOW_INCONCLUSIVE"

/* Names a file with a line for each loop that leaked in the baseline: its name, and a tab before
 * each label. A line for each thing that was unsettled then follows, beginning with a tab. */
#define KNOWN_VARIABLE "LEAKLOOP_KNOWN"

/* In place of those lines, for a baseline that does not say. */
#define ANY_SIGNATURE "*"

typedef struct exemptions {
    bool is_left_out; /* by --only */
    bool allows_inconclusive;
    const char *known_signatures; /* NULL unless the loop has leaked in the baseline */
} exemptions;

/* Returns false after saying why in `error`. */
bool exemptions_read(const char *name, const label *labels, arena *arena, exemptions *found,
                     text *error);

bool exemptions_know_signature(const exemptions *exemptions, const char *signature);

bool name_is_left_out(const char *name);

/* What growth is known by from one commit to the next. The strings are printable, and may be NULL.
 */
void signature_add(text *out, const char *meter, const char *function, const char *source);

#endif
