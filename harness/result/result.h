/* One run's result, as docs/reference/files.md describes it. The library fills it in, words it and
 * writes it; the command reads it and words it alike. A string is "" where there is none, and never
 * NULL. One that has been read is printable text on one line, and the library's are raw. */
#ifndef LEAKLOOP_RESULT_RESULT_H
#define LEAKLOOP_RESULT_RESULT_H

#include "verdict/reasons.h"

#include <leakloop.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct stack_frame {
    const char *function, *file, *module, *offset;
    const char *source, *name; /* the line's text, and the function as the source calls it */
    double line;
    bool is_own;
} stack_frame;

typedef struct holder_link {
    const char *text, *symbol, *function, *file;
    double line, count;
} holder_link;

/* It is unknown if its text is "". */
typedef struct leak_holder {
    const char *kind, *text, *hint, *root, *module;
    double bound;
    bool is_weak;
    bool lacks_store; /* no line was found that stores into it */
    holder_link *steps;
    size_t step_count;
} leak_holder;

#define UNKNOWN_HOLDER ((leak_holder){"", "", "", "", .module = ""})

static inline bool holder_is_lost(const leak_holder *holder) {
    return !strcmp(holder->kind, "lost");
}

typedef struct growth_rate {
    double size, blocks; /* per iteration */
} growth_rate;

#define NO_CAUSE SIZE_MAX

typedef struct leak_site {
    growth_rate rate;
    stack_frame *frames;
    size_t depth;
    leak_holder holder;
    size_t cause; /* its index among the loop's, or NO_CAUSE */
} leak_site;

/* One meter can count both bytes and objects, so it takes both to name a series. */
typedef struct meter_id {
    const char *name;
    bool counts_bytes;
} meter_id;

/* A finding lists no more than so many. */
enum { MAX_TARGETS = 32 };

typedef struct leaked_target {
    const char *name;
    double count;
} leaked_target;

typedef struct leak_finding {
    meter_id meter;
    const char *reason, *holder_note;
    growth_rate rate;
    double reached; /* the level at which a cap has ended the loop */
    leak_site *sites;
    leaked_target *targets;
    size_t site_count, target_count;
} leak_finding;

typedef struct finding_list {
    leak_finding *items;
    size_t count;
} finding_list;

typedef struct meter_growth {
    meter_id meter;
    growth_rate rate;
} meter_growth;

/* One bug, across all meters. Unless its loop leaks, it is only a suspect. */
typedef struct leak_cause {
    meter_id meter;
    growth_rate rate;
    double share; /* of the meter's growth; 0 if unknown */
    double site_count;
    double seen_at; /* the step at which a watch has found its holder, unless that was the last */
    double after_step; /* if it grows in passes that are no steps: how many steps came first */
    bool is_of_passes;
    const char *pace, *key;
    const char *process;               /* unless it is the one that the result is of */
    stack_frame *at, *origin, *inside; /* each may be NULL */
    stack_frame *callers;
    meter_growth *also;
    size_t caller_count, also_count;
    leak_holder holder;
} leak_cause;

typedef struct meter_sample {
    double iteration, value;
} meter_sample;

typedef struct peak_line {
    double bytes;
    stack_frame at;
} peak_line;

typedef struct meter_record {
    meter_id meter;
    bool is_judged;
    bool is_over_peak_limit; /* in a loop that leaks, and even without its leak */
    double cap, final, peak;
    meter_sample *samples;
    peak_line *peak_lines;
    size_t sample_count, peak_line_count;
} meter_record;

/* Why a meter did not measure, or which pattern took `per_iteration` off it. */
typedef struct meter_remark {
    meter_id meter;
    const char *words;
    double per_iteration, total, blocks;
} meter_remark;

typedef struct loop_remark {
    const char *kind, *text;
} loop_remark;

/* A DataLoader's worker, and those that took its place. Its samples go by the parent's steps. */
typedef struct worker_record {
    const char *number;
    double processes, last_step;
    bool grows;
    meter_sample *samples;
    size_t sample_count;
} worker_record;

typedef struct memory_share {
    double bytes;
    const char *holder; /* a variable, in words */
    stack_frame *at;    /* may be NULL */
} memory_share;

/* What was in memory at one moment: at a peak, or when it ran short. */
typedef struct memory_use {
    const char *pool;  /* "" for the host's memory */
    const char *phase; /* one of those below */
    double step;       /* how many had been taken */
    double bytes;      /* in use at a peak; in a shortage, those that were asked for, or 0 */
    memory_share *shares;
    size_t share_count;
    /* The rest is for a shortage. */
    stack_frame *at;       /* that has asked, or NULL */
    double refusals, room; /* with no refusal, so much was left */
    bool is_from_leak, has_recovered;
} memory_use;

/* The `step` of a child that takes none. _watch/children.py has it too. */
#define PARENTS_STEP "a step of its parent"

#define PHASE_START_UP "start_up"
#define PHASE_STEPS "steps"
#define PHASE_PASSES "passes"
#define PHASE_END "end"

typedef struct watch_record {
    const char *step;
    const char *reason_so_far; /* while it runs: the one that it would end with now */
    bool is_tentative;         /* its steps are only the calls of a module */
    memory_use *peaks, *shortage;
    double flagged_at, epoch_count, ended_after, worker_of;
    double killed_after;  /* of a worker, in seconds; only the command knows it */
    meter_sample *clock;  /* some steps, each with its microseconds as the value */
    meter_sample *epochs; /* the numbers of some, each with its first step as the value */
    meter_sample *passes; /* likewise, each with the step that it has followed */
    meter_sample *resident;
    worker_record *workers;
    size_t clock_count, mark_count, pass_count, resident_count, worker_count, peak_count;
} watch_record;

typedef struct loop_label {
    const char *key, *value;
} loop_label;

/* Of an audit, for a loop that is not clean. */
typedef struct scenario_record {
    double changes;    /* how many things it does otherwise than `defaults` */
    const char **test; /* the lines of one that does the same */
    size_t line_count;
} scenario_record;

/* What a loop is known by across runs. */
typedef struct loop_id {
    const char *name;
    const char *labels; /* a compact JSON object with its keys in order */
    size_t occurrence;  /* from 1 */
} loop_id;

typedef struct loop_result {
    loop_id id;
    const char *run, *reason;
    const char *explanation; /* why it is not clean, where no cause speaks for itself */
    const char *message;     /* for people; it is written from the rest, and never read */
    leakloop_verdict verdict;
    bool expects_leak, is_quick;
    bool is_excused;                        /* it has passed inside the program */
    bool records_causes, records_unsettled; /* as older results do not */
    double iterations, warmup, horizon, patience, pid, started_us, seconds;
    loop_label *labels;
    leak_finding *findings, *suspects;
    leak_cause *causes; /* the largest first; none if it is clean */
    meter_record *meters;
    meter_remark *suppressed, *not_measured;
    loop_remark *remarks;
    const char **notes; /* what only the process could know, such as how to see more */
    const char **unsettled;
    watch_record *watch;       /* NULL for a loop */
    scenario_record *scenario; /* may be NULL */
    size_t remark_count, label_count, finding_count, suspect_count, cause_count;
    size_t meter_count, suppressed_count, not_measured_count, note_count, unsettled_count;
    /* Set by the result_set that takes it in. */
    const char *file_name;
    const char *content; /* of the file, as it is; NULL unless the set keeps files */
    uint64_t digest;
} loop_result;

/* How a command under `leakloop run` ended. Its verdict leaves the loops aside. */
typedef struct command_outcome {
    const char *run, *command, *message;
    const char *labels, *folder; /* as they were given to `run` */
    leakloop_verdict verdict;
    double exit_status;
    bool has_failed_program;
    /* Of the command, and those of `run` that shape its loops. They may have control characters. */
    const char **words, **options;
    size_t word_count, option_count;
    const char *file_name, *content; /* as a loop's */
} command_outcome;

static inline bool command_has_failed(const command_outcome *outcome) {
    return outcome->exit_status != 0 || outcome->has_failed_program;
}

static inline bool is_expected_leak(const loop_result *loop) {
    return loop->expects_leak && loop->verdict == LEAKLOOP_LEAK;
}

/* What its causes describe: the findings, or the suspects of a loop without a verdict. */
static inline finding_list growing_meters(const loop_result *loop) {
    return loop->finding_count > 0 ? (finding_list){loop->findings, loop->finding_count}
                                   : (finding_list){loop->suspects, loop->suspect_count};
}

static inline bool is_about_peak(const loop_result *loop) {
    return reason_named(loop->reason) == REASON_PEAK;
}

/* The rate of the first finding, or 0. `loop` may be NULL. */
static inline double leading_growth(const loop_result *loop) {
    return loop && loop->finding_count > 0 ? loop->findings[0].rate.size : 0;
}

static inline int compare_numbers(double a, double b) { return (a > b) - (a < b); }

static inline bool same_meter(meter_id a, meter_id b) {
    return a.counts_bytes == b.counts_bytes && !strcmp(a.name, b.name);
}

/* Returns NULL if the list does not have the meter. */
static inline leak_finding *finding_among(finding_list list, meter_id meter) {
    for (size_t i = 0; i < list.count; i++) {
        if (same_meter(list.items[i].meter, meter)) {
            return &list.items[i];
        }
    }
    return NULL;
}

/* Returns NULL if the meter does not leak. */
static inline const leak_finding *finding_on(const loop_result *loop, meter_id meter) {
    return finding_among((finding_list){loop->findings, loop->finding_count}, meter);
}

/* Returns NULL if the meter did not measure. */
static inline const meter_record *meter_record_of(const loop_result *loop, meter_id meter) {
    for (size_t i = 0; i < loop->meter_count; i++) {
        if (same_meter(loop->meters[i].meter, meter)) {
            return &loop->meters[i];
        }
    }
    return NULL;
}

/* Returns NULL if none of the site's frames is the user's own. */
static inline const stack_frame *first_own_frame(const leak_site *site) {
    for (size_t i = 0; i < site->depth; i++) {
        if (site->frames[i].is_own) {
            return &site->frames[i];
        }
    }
    return NULL;
}

/* The frame to name when there is room for one. Returns NULL for an empty stack. */
static inline const stack_frame *leading_frame(const leak_site *site) {
    const stack_frame *own = first_own_frame(site);
    return own || site->depth == 0 ? own : site->frames;
}

#endif
