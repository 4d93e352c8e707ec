/* A result in words, for the terminal and every report. Users' strings are made printable. */
#ifndef LEAKLOOP_RESULT_WORDS_H
#define LEAKLOOP_RESULT_WORDS_H

#include "base/text.h"
#include "result/result.h"

/* "240 B in 2 blocks per iteration" */
void words_add_rate(text *out, growth_rate rate, meter_id meter);

/* "sgd_step (sgd.c:41)" */
void words_add_frame(text *out, const stack_frame *frame);

/* "sgd.c:41  total += loss", or without the source as the above. */
void words_add_place(text *out, const stack_frame *frame);

/* "optim/sgd [device=cpu, lane=asan] #2"; `lane` may be "". */
void words_add_title(text *out, const loop_result *loop, const char *lane);

/* In the order in which they are read. Each may be empty, and the first two are never both. */
typedef enum cause_part {
    CAUSE_PLACE,
    CAUSE_GROWTH,  /* a line for each meter */
    CAUSE_TARGETS, /* and for each of those */
    CAUSE_HOLDER,
    CAUSE_ORIGIN,
    CAUSE_INSIDE,
    CAUSE_CALLERS,
    CAUSE_PROCESS,
    CAUSE_FIX,
    CAUSE_DOUBT, /* why its holder is missing or weak */
    CAUSE_PARTS
} cause_part;

/* With no newline at the end. */
void words_add_part(text *out, const loop_result *loop, const leak_cause *cause, cause_part part);

/* All parts, as whole lines. Those after the first are indented further. */
void words_add_cause(text *out, const loop_result *loop, const leak_cause *cause,
                     const char *indent, bool with_callers);

/* "heap grows by 240 B per iteration, at train.py:18  total = total + loss" */
void words_add_cause_briefly(text *out, const loop_result *loop, const leak_cause *cause);

/* The details have no more than so many causes. */
enum { CAUSES_SHOWN = 4 };

/* Whole lines, indented: what went wrong, the causes, the notes and the remarks. */
void words_add_details(text *out, const loop_result *loop);

/* For an empty text: the title, the verdict and the details, short enough for Check. */
void words_add_message(text *out, const loop_result *loop);

#endif
