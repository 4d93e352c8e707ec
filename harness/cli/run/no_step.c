#include "cli/run/no_step.h"

#include "base/ci_log.h"
#include "base/files.h"
#include "cli/run/run_files.h"
#include "cli/support/store.h"
#include "cli/support/strings.h"
#include "model/options.h"
#include "model/run_id.h"

enum { LARGEST_FILE = 4 << 20, MOST_FILES = 64, MOST_SUGGESTED = 8 };

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

typedef struct survey {
    arena arena;
    words files, functions;
    bool has_result, lacks_library;
} survey;

static void add_once(words *list, const char *word, arena *arena) {
    for (size_t i = 0; i < list->count; i++) {
        if (!strcmp(list->items[i], word)) {
            return;
        }
    }
    STORE_ADD(arena, list->items, list->count, store_format(arena, "%s", word));
}

/* A module beside the script that it imports is the user's too. */
static void read_script(survey *survey, const char *path) {
    text source = {0}, line = {0};
    file_read(path, LARGEST_FILE, &source);
    for (const char *rest = text_string(&source); text_take_line(&line, &rest);) {
        const char *at = text_string(&line) + strspn(text_string(&line), " \t");
        at += has_prefix(at, "async ") ? strlen("async ") : 0;
        const char *name = at + strcspn(at, " ");
        name += strspn(name, " ");
        int length = (int)strspn(name, NAME_CHARACTERS);
        if (has_prefix(at, "def ") && name[length] == '(' && !has_prefix(name, "__") &&
            !has_prefix(name, "main(")) {
            add_once(&survey->functions, store_format(&survey->arena, "%.*s", length, name),
                     &survey->arena);
        } else if (has_prefix(at, "import ") || has_prefix(at, "from ")) {
            int folder = (int)(base_name(path) - path);
            add_once(&survey->files,
                     store_format(&survey->arena, "%.*s%.*s.py", folder, path, length, name),
                     &survey->arena);
        }
    }
    text_release(&source);
}

static void read_notes(survey *survey, const char *path) {
    text notes = {0}, line = {0};
    file_read(path, LARGEST_FILE, &notes);
    for (const char *rest = text_string(&notes); text_take_line(&line, &rest);) {
        survey->lacks_library |= !strcmp(text_string(&line), "LD_PRELOAD");
        if (*text_string(&line) == '/' && !is_system_path(text_string(&line)) &&
            survey->files.count < MOST_FILES) {
            add_once(&survey->files, text_string(&line), &survey->arena);
        }
    }
    text_release(&notes);
}

static survey take_survey(void) {
    survey survey = {0};
    words paths = {0};
    run_files_list(variable_value(RESULTS_VARIABLE), variable_value(RUN_VARIABLE), &paths,
                   &survey.arena);
    for (size_t i = 0; i < paths.count; i++) {
        survey.has_result |= has_suffix(paths.items[i], STEPS_SUFFIX);
        if (has_suffix(paths.items[i], SCRIPTS_SUFFIX)) {
            read_notes(&survey, paths.items[i]);
        }
    }
    for (size_t i = 0; i < survey.files.count && i < MOST_FILES; i++) {
        read_script(&survey, survey.files.items[i]);
    }
    return survey;
}

static void add_functions(text *out, const survey *survey) {
    static const char *const likely[] = {"step", "update", "batch", "train", "predict", ""};
    size_t count = 0;
    for (size_t rank = 0; rank < sizeof likely / sizeof *likely; rank++) {
        for (size_t i = 0; i < survey->functions.count && count < MOST_SUGGESTED; i++) {
            size_t own = 0;
            while (!strstr(survey->functions.items[i], likely[own])) {
                own++;
            }
            if (own == rank) {
                text_format(out, "%s%s", count++ > 0 ? ", " : ". The program's functions include ",
                            survey->functions.items[i]);
            }
        }
    }
}

static void add_advice(text *out, const survey *survey) {
    if (survey->lacks_library) {
        text_add(out, "Something that starts Python has set LD_PRELOAD anew, which takes leakloop "
                      "out. Keep what is in it, as in LD_PRELOAD=$LD_PRELOAD:libtcmalloc.so");
        return;
    }
    text_add(out, variable_value(STEP_VARIABLE)
                      ? "Pass --step a Python function, as `step`, `Class.method` or "
                        "`module.function`, or one in C or C++, as `step` or `Class::method`. Give "
                        "the class or module too if a script starts an installed program, or has "
                        "such a function itself"
                      : "Pass --step the name of a function that runs once a step");
    add_functions(out, survey);
}

static void add_what_is_awaited(text *out) {
    if (variable_value(STEP_VARIABLE)) {
        text_add(out, "no function called ");
        text_add_quoted(out, variable_value(STEP_VARIABLE));
        text_add(out, " ran");
    } else {
        text_add(out, "no step of PyTorch, Keras or optax came");
    }
}

void no_step_remind(void) {
    survey survey = take_survey();
    if (!survey.has_result) {
        text out = {0};
        text_add(&out, "\nleakloop: so far ");
        add_what_is_awaited(&out);
        text_add(&out, ", so nothing is being checked yet. That is fine if the program is still "
                       "starting.\n    ");
        add_advice(&out, &survey);
        text_add(&out, "\n");
        ci_log_show(&out);
    }
    arena_release(&survey.arena);
}

void no_step_explain(text *out) {
    survey survey = take_survey();
    add_what_is_awaited(out);
    text_add(out, ", so nothing was checked. ");
    add_advice(out, &survey);
    if (!survey.lacks_library) {
        text_add(out, variable_value(STEP_VARIABLE)
                          ? ". A native program must be linked dynamically and have its symbols, "
                            "and -g if the function is inlined"
                          : "");
        text_add(out, ". Python must be started without -E, -I or -S, and a script that sets "
                      "LD_PRELOAD must keep what is in it");
    }
    arena_release(&survey.arena);
}
