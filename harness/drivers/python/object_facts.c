/* Gathers what is known of Python's objects for an inspection, in one pass over them. */
#include "drivers/loop.h"
#include "drivers/python/bounds.h"
#include "drivers/python/callbacks.h"
#include "drivers/python/objects.h"
#include "drivers/python/tracked.h"
#include "explain/python_objects.h"

/* Some cache of a framework gains an entry now and then, which is not worth a search of a whole
 * run. */
enum { RARELY = 8 };

enum { OF_TENSORS = -1 };

typedef struct survey {
    const void *tensor_type, *getter;
    void *tensors;
    bool has_failed;
} survey;

static package_callback *ask_package, *find_in_package;
static const session *of_run;
static fact_list listed;
static text filling;

static int classify(const void *type, void *context) {
    survey *survey = context;
    survey->has_failed |= !python_objects_know_type((uintptr_t)type);
    return survey->tensor_type && py.is_subtype(type, survey->tensor_type) ? OF_TENSORS
                                                                           : holder_class_of(type);
}

static void note(const void *object, int class, void *context) {
    survey *survey = context;
    if (class != OF_TENSORS) {
        bounds_note(object, class);
        return;
    }
    void *answer = field_by_getter(survey->getter, object);
    survey->has_failed |= answer == py.true_ && py.append(survey->tensors, object) != 0;
    py.release(answer);
}

/* With Python held still. */
static bool take_survey(survey *survey) {
    LIST_RELEASE(listed);
    python_objects_forget_types();
    bounds_begin_survey(
        1 + (policy_of(&of_run->plan)->program_is_in_charge ? of_run->iterations / RARELY : 0),
        &listed, &filling);
    bool is_whole = each_tracked(ALL_OBJECTS, classify, note, survey);
    return bounds_end_survey() && is_whole && !survey->has_failed;
}

static bool survey_bounds(void) {
    python_hold hold = python_hold_still();
    bool is_taken = take_survey(&(survey){0});
    python_let_go(hold);
    return is_taken;
}

void *leakloop_python_survey(const void *tensor_type, const void *getter) {
    python_hold hold = python_hold_still();
    survey survey = {tensor_type, getter, .tensors = py.new_list(0)};
    if (survey.tensors && !take_survey(&survey)) {
        py.release(survey.tensors);
        survey.tensors = py.raise_no_memory();
    }
    python_let_go(hold);
    return survey.tensors;
}

bool leakloop_python_add_fact(uintptr_t address, int kind) {
    return LIST_ADD(listed, (object_fact){address, (uintptr_t)kind});
}

/* A watch has had its collection, so there the package is needed only for tensors. */
static object_facts list_facts(inspection_need need) {
    bool is_ready = need < INSPECTION_NEEDED && survey_bounds() &&
                    (listed.count == 0 || policy_of(&of_run->plan)->program_is_in_charge);
    is_ready = is_ready || call_package(ask_package, (int)need);
    return (object_facts){listed.items, listed.count, filling.length ? text_string(&filling) : NULL,
                          is_ready ? NULL : "Python's objects could not be searched"};
}

const char *sought_roots(void) { return of_run->sought_roots; }

static void find_holders(void) { call_package(find_in_package, sought_roots() != NULL); }

void leakloop_python_search_with(leakloop_run *run, package_callback *prepare,
                                 package_callback *find, bool notes_lengths) {
    /* A loop that is nested in another has been refused, and must leave the outer one's alone. */
    if (measurement_is_decided(&run->measurement)) {
        return;
    }
    ask_package = prepare;
    find_in_package = find;
    run->measurement.driver.find_holders = find_holders;
    of_run = &run->measurement.outcome.session;
    run->measurement.driver.list_facts = list_facts;
    bounds_begin_run(of_run->suppressions);
    if (notes_lengths) {
        caller_state state = measurement_enter();
        survey_bounds();
        measurement_leave(state);
    }
}
