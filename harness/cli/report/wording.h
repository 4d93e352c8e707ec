/* The phrases that all formats share. Each is one line of plain text, taken from the arena. */
#ifndef LEAKLOOP_CLI_REPORT_WORDING_H
#define LEAKLOOP_CLI_REPORT_WORDING_H

#include "base/text.h"
#include "cli/report/report.h"
#include "result/words.h"

/* "240 B", "1.5 MiB", or a bare number of objects. */
const char *word_quantity(double quantity, bool counts_bytes, arena *arena);

/* As in result/words.h. */
const char *word_rate(growth_rate rate, meter_id meter, arena *arena);
const char *word_frame(const stack_frame *frame, arena *arena);
const char *word_title(const loop_result *loop, const char *lane, arena *arena);

/* Whether the title would say the lane twice. */
bool lane_is_a_label(const loop_result *loop, const char *lane);

/* What happened to the loop: where it leaks, or why it failed. */
const char *word_summary(const loop_result *loop, arena *arena);

/* Why a clean loop does not show that the leak on this meter is fixed. */
const char *word_unmeasured(const char *meter, arena *arena);

/* Follows the counts of loops, if any of them was quick. */
void word_add_quick_count(text *out, size_t count);

/* "2 new, 1 fixed, 40 clean" */
const char *word_counts(const report *report, arena *arena);

/* "3f2a... (2025-03-01)" */
const char *word_run(const recorded_run *run, arena *arena);

#endif
