#include "session/process.h"

#include "base/ci_log.h"
#include "base/fork.h"
#include "base/hash.h"
#include "base/lock.h"
#include "meters/faults.h"
#include "meters/gauges.h"
#include "model/style.h"
#include "result/causes.h"
#include "result/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Of `running`, the gauges and the last words. */
static lock guard;
static const outcome *_Atomic running;
static char last_message[LONGEST_MESSAGE], last_remarks[LONGEST_MESSAGE],
    last_causes[LONGEST_MESSAGE];
static _Atomic uint64_t ended;

static void forget_the_loop(void) {
    lock_reset(&guard);
    running = NULL;
}
IN_FORKED_CHILD(forget_the_loop);

/* The exit status is not the library's to change, but the omission must not go unsaid. */
__attribute__((destructor)) static void report_open_loop(void) {
    text line = {0};
    lock_take(&guard);
    if (running) {
        style_add_verdict(&line, LEAKLOOP_ERROR);
        text_add(&line, " the program exited without ending the loop ");
        text_add_quoted(&line, running->name);
        text_add(&line, "\n");
    }
    lock_give(&guard);
    ci_log_show(&line);
}

void process_claim(outcome *outcome) {
    lock_take(&guard);
    if (running) {
        text *error = outcome_fail(outcome, REASON_NESTED);
        text_add(error, "it began while the loop ");
        text_add_quoted(error, running->name);
        text_add(error,
                 " was running. Meters cover the whole process, so loops cannot be nested or "
                 "run side by side");
    } else {
        running = outcome;
    }
    lock_give(&guard);
}

bool process_is_claimed_by(const outcome *outcome) { return running == outcome; }

void process_release(void) {
    lock_take(&guard);
    running = NULL;
    lock_give(&guard);
}

/* Test runners print them. */
static void keep(char kept[LONGEST_MESSAGE], const char *words) {
    text safe = {0};
    ci_log_add(&safe, words);
    text_limit(&safe, LONGEST_MESSAGE - 1);
    lock_take(&guard);
    snprintf(kept, LONGEST_MESSAGE, "%s", text_string(&safe));
    lock_give(&guard);
    text_release(&safe);
}

void process_keep_message(const char *message) { keep(last_message, message); }

void process_note_end(const loop_result *result) {
    text words = {0};
    if (result) {
        words_add_message(&words, result);
    }
    keep(last_message,
         result ? text_string(&words) : "the loop could not begin: " NO_MEMORY_FOR_RECORDS);
    words.length = 0;
    for (size_t i = 0; result && i < result->remark_count; i++) {
        text_format(&words, "%s\n", result->remarks[i].text);
    }
    keep(last_remarks, text_string(&words));
    text_release(&words);
    for (size_t i = 0; result && i < result->cause_count; i++) {
        text key = {0};
        cause_add_key(&key, &result->causes[i]);
        text_format(&words, "%" PRIx64 "\n", hash_add_string(0, text_string(&key)));
        text_release(&key);
    }
    keep(last_causes, text_string(&words));
    text_release(&words);
    ended++;
}

const char *process_last_remarks(void) { return last_remarks; }

const char *process_last_causes(void) { return last_causes; }

uint64_t loops_ended(void) { return ended; }

const char *leakloop_message(void) { return last_message; }

#define GAUGES_ARE_IN_USE "gauges cannot be added or removed while a loop runs"

const char *leakloop_gauge_add(const leakloop_gauge *gauge) {
    lock_take(&guard);
    const char *fault = running ? GAUGES_ARE_IN_USE : gauge_add(gauge);
    lock_give(&guard);
    return fault;
}

const char *leakloop_gauge_remove(const char *name) {
    lock_take(&guard);
    const char *fault = running ? GAUGES_ARE_IN_USE : gauge_remove(name);
    lock_give(&guard);
    return fault;
}
