#include "explain/holders/hints.h"

#include "explain/fix_location.h"
#include "explain/holders/names.h"
#include "explain/source.h"
#include "model/known_holders.h"

static bool is_cpp(const frame *frame) {
    const char *extension = frame->file ? strrchr(base_name(frame->file), '.') : NULL;
    return extension && strcmp(extension, ".c") != 0 && strcmp(extension, ".h") != 0;
}

static const known_holder *row_for(const holder *holder, trace trace) {
    known_kind kind = holder->is_chain ? KNOWN_NATIVE_GRAPH : KNOWN_NATIVE_TAPE;
    for (const known_holder *row = known_holders; row < known_holders + known_holder_count; row++) {
        for (size_t i = 0; row->kind == kind && i < trace.depth; i++) {
            if (trace.frames[i].function && strstr(trace.frames[i].function, row->owner)) {
                return row;
            }
        }
    }
    return NULL;
}

static const char *about(const char *before, const frame *callee, const char *after, arena *arena) {
    text words = {0};
    text_add(&words, before);
    names_add_frame(&words, callee, false);
    text_add(&words, after);
    const char *kept = arena_copy(arena, text_string(&words), words.length);
    text_release(&words);
    return kept;
}

/* The caller can release only what it has been given. The callee's types tell that best. */
static const char *for_loss_beneath(const frame *callee, const frame *caller, arena *arena) {
    receipt receipt = source_receipt(caller);
    if (callee->file ? callee->makes != NULL : receipt & AS_RESULT) {
        return about("release what ", callee, " returns, on every path that drops it", arena);
    }
    if (callee->takes_out_pointer || receipt & AS_ARGUMENT || frame_is_users(callee)) {
        return about("release what ", callee,
                     " puts into its argument, on every path that drops it", arena);
    }
    return callee->file && !callee->takes
               ? about("this is a bug inside ", callee,
                       ", which gives you nothing to release: update that library, or report it",
                       arena)
               : NULL;
}

static const char *for_loss(const fix_location *location, bool is_mapping, arena *arena) {
    const frame *callee = fix_location_callee(location);
    bool is_standard = callee && callee->file && strstr(callee->file, "/include/c++/");
    if (is_standard && !strstr(callee->function, "make_")) {
        return "the container's destructor never runs: see that its owner is destroyed, with a "
               "virtual destructor if that is through a base class";
    }
    if (!callee || is_standard) {
        return is_mapping ? "unmap it on every path that drops the pointer"
               : is_cpp(&location->at)
                   ? "give it an owner such as std::unique_ptr, or free it on every path"
                   : "free it on every path that drops the pointer";
    }
    return for_loss_beneath(callee, &location->at, arena);
}

const char *hint_for(holder *holder, const root *root, bool is_mapping, arena *arena) {
    if (holder->is_object) {
        return "an extension is missing a Py_DECREF. Unless it is yours, this is a bug inside it: "
               "update it, or report it";
    }
    fix_location location = holder->allocation_stacks[0]
                                ? fix_location_of_stack(holder->allocation_stacks[0], arena)
                                : (struct fix_location){0};
    if (holder->has_descriptors && !frame_is_python(&location.at)) {
        return "close the stream on every path that drops it";
    }
    if (frame_is_python(&location.at) || (root && holder->is_weak)) {
        return NULL;
    }
    if (holder->kind == HOLDER_LOST) {
        return for_loss(&location, is_mapping, arena);
    }
    if (holder->kind == HOLDER_CYCLE) {
        return is_cpp(&location.at)
                   ? "make one of these references a std::weak_ptr, or reset it "
                     "before the rest is dropped"
                   : "clear one of these references before the rest is dropped, or "
                     "free the whole ring";
    }
    const known_holder *row = row_for(holder, location.trace);
    holder->tape = holder->is_chain ? NULL : row;
    return row                                           ? row->cure
           : root && root->file && root->file->is_system ? NULL
           : holder->is_chain
               ? "each block keeps the next alive: carry on only the plain value, or unlink and "
                 "free those that are done with"
               : "remove entries that are done with, or put a bound on the container";
}
