#include "explain/holders/hints.h"

#include "explain/fix_location.h"
#include "explain/holders/names.h"

static bool is_cpp(const frame *frame) {
    const char *extension = frame->file ? strrchr(base_name(frame->file), '.') : NULL;
    return extension && strcmp(extension, ".c") != 0 && strcmp(extension, ".h") != 0;
}

static bool is_of_autograd(trace trace) {
    for (const frame *each = trace.frames; each < trace.frames + trace.depth; each++) {
        if (each->function &&
            (strcasestr(each->function, "tensor") || strcasestr(each->function, "grad"))) {
            return true;
        }
    }
    return false;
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
    text words = {0};
    text_add(&words, "release what ");
    names_add_frame(&words, callee, false);
    text_add(&words, " returns, on every path that drops it");
    const char *kept = arena_copy(arena, text_string(&words), words.length);
    text_release(&words);
    return kept;
}

const char *hint_for(const holder *holder, growth_form form, bool is_mapping, arena *arena) {
    fix_location location = holder->allocation_stacks[0]
                                ? fix_location_of_stack(holder->allocation_stacks[0], arena)
                                : (struct fix_location){0};
    if (holder->has_descriptors && !frame_is_python(&location.at)) {
        return "close the stream on every path that drops it";
    }
    if (frame_is_python(&location.at) || form == IN_LIBRARY ||
        (holder->is_weak && holder->kind == HOLDER_HELD)) {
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
    return form == AS_CONTAINER
               ? "remove entries that are done with, or put a bound on the container"
           : is_of_autograd(location.trace)
               ? "if this is an autograd graph, detach the value that is carried from one "
                 "iteration to the next, or compute it with gradients off"
               : "each block keeps the next alive: unlink and free those that are done with";
}
