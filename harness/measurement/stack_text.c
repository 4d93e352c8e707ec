#include "measurement/stack_text.h"

#include "stacks/python_frames.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { FRAMES_SHOWN = 6, PYTHON_FRAMES_SHOWN = 4, NATIVE_FRAMES_SHOWN = 2, LONGEST_SYMBOL = 120 };

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *from_working_folder(const char *path) {
    char folder[PATH_MAX];
    size_t length = getcwd(folder, sizeof folder) ? strlen(folder) : 0;
    return length > 1 && !strncmp(path, folder, length) && path[length] == '/' ? path + length + 1
                                                                               : path;
}

static const char *short_path(const frame *frame) {
    if (!python_is_library(frame_is_python(frame) ? frame->file : frame->module)) {
        return from_working_folder(frame->file);
    }
    const char *root = strstr(frame->file, "-packages/");
    root = root || !frame_is_python(frame) ? root : strstr(frame->file, "/python3.");
    root = root ? strchr(root + 1, '/') : NULL;
    return root ? root + 1 : base_name(frame->file);
}

static void add_frame_name(text *out, const frame *frame) {
    text_add_shortened(out, frame->function ? frame->function : "?", LONGEST_SYMBOL);
    text_add(out, "  ");
    if (frame->file) {
        text_add_printable(out, short_path(frame));
        text_format(out, ":%d", frame->line);
    } else {
        text_add_printable(out, frame->module ? base_name(frame->module) : "");
        text_format(out, "+0x%" PRIxPTR, frame->offset);
    }
}

static void add_line(text *out, const char *lead, const frame *frame) {
    text_format(out, "%12s ", lead);
    add_frame_name(out, frame);
    text_add(out, "\n");
}

/* A library's C++ names run to hundreds of characters, nearly all of them between brackets. */
static void add_brief_line(text *out, const char *lead, frame frame) {
    text name = {0};
    int depth = 0;
    for (const char *at = frame.function; *at; at++) {
        depth += *at == '(' || *at == '<';
        bool is_stray_colon =
            *at == ':' && name.length > 1 && !strcmp(text_string(&name) + name.length - 2, "::");
        text_add_bytes(&name, at, depth == 0 && !is_stray_colon);
        depth -= depth > 0 && (*at == ')' || *at == '>');
    }
    frame.function = text_string(&name);
    add_line(out, lead, &frame);
    text_release(&name);
}

/* Names with so little to them that the next frame is worth more. */
static bool is_plumbing(const frame *frame) {
    static const char *const prefixes[] = {"_PyMem_",
                                           "PyMem_",
                                           "_PyObject_",
                                           "PyObject_",
                                           "std::",
                                           "__gnu_cxx::",
                                           "void std::",
                                           "allocate",
                                           "gc_alloc",
                                           "c10::impl::",
                                           "c10::DefaultCPUAllocator"};
    for (size_t i = 0; frame->function && i < sizeof prefixes / sizeof *prefixes; i++) {
        if (!strncmp(frame->function, prefixes[i], strlen(prefixes[i]))) {
            return true;
        }
    }
    return !frame->function;
}

/* The user's Python, then the library's Python that it led to, then the native code below that. */
static void add_python_stack(text *out, trace native, trace python) {
    size_t shown = 0;
    for (size_t i = 0; i < python.depth && shown < PYTHON_FRAMES_SHOWN; i++) {
        if (frame_is_users(&python.frames[i])) {
            add_line(out, shown++ ? "from" : "at", &python.frames[i]);
        }
    }
    bool has_own_python = shown > 0;
    for (; !has_own_python && shown < python.depth && shown < PYTHON_FRAMES_SHOWN; shown++) {
        add_line(out, shown ? "from" : "at", &python.frames[shown]);
    }
    if (has_own_python && !frame_is_users(&python.frames[0])) {
        add_line(out, "through", &python.frames[0]);
    }
    bool has_users = false;
    for (size_t i = 0; i < native.depth; i++) {
        has_users |= frame_is_users(&native.frames[i]);
    }
    shown = 0;
    for (size_t i = 0; i < native.depth && shown < NATIVE_FRAMES_SHOWN; i++) {
        if (frame_is_users(&native.frames[i])) {
            add_line(out, shown++ ? "from" : "native", &native.frames[i]);
        } else if (!has_users && !is_plumbing(&native.frames[i])) {
            add_brief_line(out, shown++ ? "from" : "native", native.frames[i]);
        }
    }
}

static void add_native_stack(text *out, trace trace) {
    size_t first = 0;
    while (first < trace.depth && !frame_is_users(&trace.frames[first])) {
        first++;
    }
    bool has_users = first < trace.depth;
    size_t shown = 0;
    for (size_t i = 0; i < trace.depth && shown < FRAMES_SHOWN; i++) {
        if (!has_users || frame_is_users(&trace.frames[i])) {
            add_line(out, shown++ ? "from" : "at", &trace.frames[i]);
        }
    }
    const frame *called = has_users && first > 0 ? &trace.frames[first - 1] : NULL;
    if (called && called->function) {
        text_add(out, "             (through ");
        text_add_shortened(out, called->function, LONGEST_SYMBOL / 2);
        text_format(out, "; %zu frames folded)\n", trace.depth - shown);
    }
}

void stack_text_add(text *out, trace whole) {
    size_t native = 0;
    while (native < whole.depth && !frame_is_python(&whole.frames[native])) {
        native++;
    }
    if (native == whole.depth) {
        add_native_stack(out, whole);
    } else {
        add_python_stack(out, (trace){whole.frames, native},
                         (trace){whole.frames + native, whole.depth - native});
    }
}
