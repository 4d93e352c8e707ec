#include "stacks/python_frames.h"

#include "base/fork.h"
#include "base/handles.h"
#include "base/hash.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

/* Longer names and paths are cut. */
enum { LONGEST_STRING = 1024, STRING_BUCKETS = 1024 };

enum { TYPE_OFFSET = sizeof(ssize_t) }; /* in any object */

/* None of these functions allocates or needs the GIL. */
static struct {
    python_layout layout;
    int (*is_initialized)(void), (*is_finalizing)(void);
    const char *(*thread_state)(void);
    int (*line_of)(const void *code, int offset);
    ssize_t (*length_of)(const void *string);
    uint32_t (*character_of)(const void *string, ssize_t index);
    const void *code_type, *string_type;
    extent evaluator, whole;
    const char *interpreter, *package, *libraries;
} python;

static _Atomic bool started;
static arena storage;

static const char *keep(const char *string) { return arena_copy(&storage, string, strlen(string)); }

static void find_interpreter(void) {
    const char *evaluator = program_definition("_PyEval_EvalFrameDefault");
    const ElfW(Sym) *symbol = NULL;
    Dl_info found;
    if (evaluator && dladdr1(evaluator, &found, (void **)&symbol, RTLD_DL_SYMENT) && symbol) {
        python.evaluator =
            (extent){.start = (uintptr_t)evaluator, .end = (uintptr_t)evaluator + symbol->st_size};
    }
    python.whole = extent_around(evaluator);
    const char *path = extent_around(python.code_type).path;
    char program[PATH_MAX];
    /* A program that embeds the interpreter statically is taken for the interpreter. */
    path = path && !*path ? realpath("/proc/self/exe", program) : path;
    python.interpreter = keep(path ? path : "");
}

bool python_frames_start(const python_layout *layout, const char *package, const char *libraries) {
    python.layout = *layout;
    python.is_initialized = program_definition("Py_IsInitialized");
    python.is_finalizing = program_definition("Py_IsFinalizing");
    python.thread_state = program_definition("PyGILState_GetThisThreadState");
    python.line_of = program_definition("PyCode_Addr2Line");
    python.length_of = program_definition("PyUnicode_GetLength");
    python.character_of = program_definition("PyUnicode_ReadChar");
    python.code_type = program_definition("PyCode_Type");
    python.string_type = program_definition("PyUnicode_Type");
    python.package = keep(package);
    python.libraries = keep(libraries);
    find_interpreter();
    started = python.is_initialized && python.thread_state && python.line_of && python.length_of &&
              python.character_of && python.code_type && python.package && python.libraries &&
              python.interpreter;
    return started;
}

void python_frames_stop(void) { started = false; }

static const char *pointer_at(const char *base, int32_t offset) {
    return *(const char *const *)(base + offset);
}

const python_layout *python_frames_layout(void) { return started ? &python.layout : NULL; }

const char *python_innermost_frame(const char *thread_state) {
    const char *frame = thread_state ? pointer_at(thread_state, python.layout.innermost) : NULL;
    return frame && python.layout.innermost_again >= 0
               ? pointer_at(frame, python.layout.innermost_again)
               : frame;
}

const char *python_raw_code_of(const char *frame) {
    enum { TAG_BITS = 7 };
    const char *tagged = pointer_at(frame, python.layout.code);
    return tagged - ((uintptr_t)tagged & TAG_BITS);
}

const char *python_code_of(const char *frame) {
    const char *code = python_raw_code_of(frame);
    /* The frames that mark a call from C hold something else. */
    return code && pointer_at(code, TYPE_OFFSET) == python.code_type ? code : NULL;
}

static int offset_in(const char *frame, const char *code) {
    const python_layout *layout = &python.layout;
    if (layout->bytecode < 0) {
        return 2 * *(const int *)(frame + layout->position);
    }
    return (int)(pointer_at(frame, layout->position) - (code + layout->bytecode));
}

/* From 3.15 it is not yet initialized while sitecustomize runs. */
static bool is_running(void) {
    return python.is_finalizing ? !python.is_finalizing() : python.is_initialized();
}

static const char *innermost_frame(void) {
    /* An interpreter that shuts down frees the states of threads that are still running. */
    const char *state = started && is_running() ? python.thread_state() : NULL;
    return python_innermost_frame(state);
}

size_t python_calls(python_call *calls, size_t room) {
    size_t count = 0;
    for (const char *frame = innermost_frame(); frame && count < room;
         frame = pointer_at(frame, python.layout.caller)) {
        const char *code = python_code_of(frame);
        if (code) {
            calls[count++] = (python_call){code, offset_in(frame, code)};
        }
    }
    return count;
}

uint64_t python_position(size_t depth) {
    uint64_t hash = 0;
    for (const char *frame = innermost_frame(); frame && depth-- > 0;
         frame = pointer_at(frame, python.layout.caller)) {
        const char *code = python_code_of(frame);
        hash =
            code ? hash_add(hash, (uintptr_t)code ^ (uint64_t)offset_in(frame, code) << 40) : hash;
    }
    return hash;
}

int python_call_line(python_call call) {
    int line = python.line_of(call.code, call.offset);
    /* Some instructions have no line, and then the function's first stands in. */
    return line > 0 ? line : python.line_of(call.code, -1);
}

/* The last bytes of a file's name. Those of a name that is not ASCII are other bytes of the same
 * object, which tell less. */
static uint64_t hash_of_file(const char *file) {
    enum { WORD = sizeof(uint64_t), TELLING_BYTES = 4 * WORD, LENGTH_OFFSET = TYPE_OFFSET + WORD };
    const char *characters = file + python.layout.characters;
    if (pointer_at(file, TYPE_OFFSET) != python.string_type || *characters == '<') {
        return 0;
    }
    ssize_t length = *(const ssize_t *)(file + LENGTH_OFFSET);
    uint64_t hash = (uint64_t)length, word = 0;
    for (ssize_t end = length; end >= WORD && end > length - TELLING_BYTES; end -= WORD) {
        memcpy(&word, characters + end - WORD, WORD);
        hash = 31 * hash + word;
    }
    for (ssize_t i = 0; length < TELLING_BYTES && i < length % WORD; i++) {
        hash = 31 * hash + (unsigned char)characters[i];
    }
    return hash;
}

/* Not by the code's address: what is compiled anew in each iteration is still one place, and
 * another file's code may take over the address. Names are interned. */
uint64_t python_call_key(python_call call) {
    uint64_t file = hash_of_file(pointer_at(call.code, python.layout.file));
    uint64_t place = (uint64_t)python.line_of(call.code, -1) << 32 | (uint32_t)call.offset;
    return hash_add(hash_add(file, (uintptr_t)pointer_at(call.code, python.layout.name)), place);
}

static size_t encode(uint32_t character, char *into) {
    /* How Python holds a byte of a file name that is not UTF-8. */
    bool is_raw_byte = character >= 0xdc80 && character <= 0xdcff;
    if (character < 0x80 || is_raw_byte) {
        *into = (char)character;
        return 1;
    }
    size_t length = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6) {
        into[i] = (char)(0x80 | (character & 0x3f));
    }
    *into = (char)(0xff00 >> length | character);
    return length;
}

static void copy_string(const void *code, int32_t field, char into[LONGEST_STRING]) {
    const char *string = pointer_at(code, field);
    size_t used = 0;
    for (ssize_t i = 0, length = python.length_of(string); i < length && used + 5 < LONGEST_STRING;
         i++) {
        used += encode(python.character_of(string, i), into + used);
    }
    into[used] = '\0';
}

static bool is_inside(const char *path, const char *folder, size_t length) {
    return length > 0 && !strncmp(path, folder, length) && path[length] == '/';
}

bool python_is_leakloops(const char *file) {
    return started && is_inside(file, python.package, strlen(python.package));
}

bool python_is_shim(const char *function, const char *file) {
    return !strcmp(function, "<interpreter trampoline>") || !strcmp(file, "__init__");
}

bool python_is_interpreter(const char *module) {
    return started && !strcmp(module, python.interpreter);
}

/* Not on the heap, since another thread may be reading it. Its last byte stays 0. */
static char audited[2 * PATH_MAX];

void python_set_audited(const char *paths) { strncpy(audited, paths, sizeof audited - 1); }

bool python_is_audited(const char *path) {
    for (const char *each = audited; path && *each;) {
        size_t length = strcspn(each, "\n");
        if (is_inside(path, each, length) || (!strncmp(path, each, length) && !path[length])) {
            return true;
        }
        each += length + (each[length] != '\0');
    }
    return false;
}

bool python_is_library(const char *path) {
    if (!started || !path || python_is_audited(path)) {
        return false;
    }
    for (const char *folder = python.libraries; *folder;) {
        size_t length = strcspn(folder, "\n");
        if (*folder == '<' ? !strncmp(path, folder, length) : is_inside(path, folder, length)) {
            return *folder != '<';
        }
        folder += length + (folder[length] != '\0');
    }
    return python_is_interpreter(path) || strstr(path, "/site-packages/") ||
           strstr(path, "/dist-packages/") || *path == '<';
}

bool python_call_is_users(python_call call) {
    char file[LONGEST_STRING];
    copy_string(call.code, python.layout.file, file);
    /* A shim's is "<shim>" or "__init__". */
    return !python_is_leakloops(file) && !python_is_library(file) && strcmp(file, "<shim>") != 0 &&
           !python_is_shim("", file);
}

typedef struct kept_string {
    struct kept_string *same_bucket;
    char text[];
} kept_string;

static const char *intern(const void *code, int32_t field) {
    static kept_string *buckets[STRING_BUCKETS];
    static char string[LONGEST_STRING];
    copy_string(code, field, string);
    size_t hash = 0, length = 0;
    for (; string[length]; length++) {
        hash = 31 * hash + (unsigned char)string[length];
    }
    kept_string **bucket = &buckets[hash % STRING_BUCKETS], *found = *bucket;
    while (found && strcmp(found->text, string) != 0) {
        found = found->same_bucket;
    }
    if (!found && (found = arena_take(&storage, sizeof *found + length + 1))) {
        memcpy(found->text, string, length + 1);
        found->same_bucket = *bucket;
        *bucket = found;
    }
    return found ? found->text : "?";
}

typedef struct named_call {
    frame frame;
    bool is_leakloops, is_shim;
} named_call;

static handles named_calls = {.record_size = sizeof(named_call)};

static const named_call *name_of(python_call call) {
    uint64_t key = python_call_key(call);
    named_call *named = handles_find(&named_calls, key);
    if (named || !(named = handles_add(&named_calls, key))) {
        return named;
    }
    const char *file = intern(call.code, python.layout.file);
    const char *name = intern(call.code, python.layout.name);
    named->frame = (frame){
        .function = name, .file = file, .line = python_call_line(call), .module = PYTHON_MODULE};
    named->is_leakloops = python_is_leakloops(file);
    named->is_shim = python_is_shim(name, file);
    return named;
}

size_t python_name_calls(const python_call *calls, size_t count, const frame **frames) {
    size_t depth = 0;
    for (const python_call *call = calls; call < calls + count; call++) {
        const named_call *named = name_of(*call);
        if (!named || (named->is_leakloops && depth > 0)) {
            break;
        }
        if (!named->is_shim && !named->is_leakloops) {
            frames[depth++] = &named->frame;
        }
    }
    return depth;
}

void python_forget_names(void) { handles_release(&named_calls); }

/* Another thread may have been half way through a change. */
static void abandon_names(void) { named_calls = (handles){.record_size = sizeof(named_call)}; }
IN_FORKED_CHILD(abandon_names);

extent python_evaluator(void) { return python.evaluator; }

bool python_has_code(const void *address) { return extent_holds(python.whole, address); }
