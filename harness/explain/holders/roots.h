/* The pointers that the program can reach without going through a block. */
#ifndef LEAKLOOP_EXPLAIN_HOLDERS_ROOTS_H
#define LEAKLOOP_EXPLAIN_HOLDERS_ROOTS_H

#include "arch/thread_layout.h"
#include "explain/holders/frames.h"
#include "explain/holders/members.h"

typedef enum root_kind {
    ROOT_GLOBAL,
    ROOT_THREAD_LOCAL,
    ROOT_THREAD_DATA, /* pthread keys, and thread-local storage of no known file */
    ROOT_UNJOINED,    /* what libc keeps of a thread that has ended */
    ROOT_STACK,
    ROOT_REGISTER,
    ROOT_MAPPING, /* which nothing points to, but whose address the program may work out */
} root_kind;

typedef struct loaded_file {
    uintptr_t base, code; /* `code` is any address in its code */
    span data;            /* from its first writable segment to its last */
    size_t tls_number, tls_size;
    size_t tls_offset; /* in static storage, if it lies within that */
    bool is_system, is_allocator;
} loaded_file;

typedef struct root {
    root_kind kind;
    edge pointer;
    size_t into;                     /* how far into the block it points */
    uintptr_t offset;                /* in the file or its thread-local storage; else the address */
    const loaded_file *file;         /* for a global or thread-local */
    pid_t thread;                    /* 0 for the loop's */
    uintptr_t code;                  /* of the frame that a stack slot is in, or 0 */
    const char *variable, *function; /* a local variable that is in scope, and whose it is */
    typed_root typed;                /* of that variable */
} root;

typedef struct root_place {
    span span;
    const loaded_file *file; /* or NULL */
} root_place;

/* glibc's lists of free memory point to headers, which share a word with the block before. */
static inline bool is_allocators_note(const loaded_file *file, const node *target,
                                      uintptr_t pointer) {
    return file && file->is_allocator && pointer != target->start &&
           pointer + sizeof pointer >= target->start + target->size;
}

/* Starts as {0}. */
typedef struct roots {
    LIST(loaded_file) files;
    thread_sizes thread_sizes;
    const uint32_t *tls_offset_field; /* of the loader's record of a file, or NULL */
    LIST(uintptr_t) unjoined;         /* descriptors */
    frame_list frames;
    LIST(root) found;        /* those on one stack are in the order of their addresses */
    LIST(root_place) places; /* all that was read */
    LIST(span) whole_stacks; /* of the other threads, for when those have moved on */
    size_t other_threads;
    root unread; /* the best name for the registers of theirs that could not be read */
    bool missed_some;
} roots;

/* Lists the loaded files and the ended threads. */
void roots_prepare(roots *roots);

/* `caller` is a frame of this thread that is still active. */
void roots_find(roots *roots, graph *graph, memory *memory, call_frame caller,
                const others *others);

void roots_release(roots *roots);

/* For a step that was entered by no call, which leaves pointers in registers that a call may
 * change. They count on this thread until the next call of this. */
void roots_lend_registers(const uintptr_t *registers, size_t count);

#endif
