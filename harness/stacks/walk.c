#include "stacks/walk.h"

#include "base/own_work.h"
#include "base/pages.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

/* Room for a signal handler too. */
enum { SIDE_STACK_SIZE = 256 * 1024, SIDE_STACKS = 16 };

typedef int walker(void **addresses, int room);

static walker *_Atomic walk;
static _Atomic bool may_switch_stacks;

/* libunwind probes memory through a pipe that it keeps open. */
static struct {
    int fds[2];
    ino_t inode; /* 0 if there is no pipe */
} probe;

/* Valgrind reports libunwind's probing as an error. ThreadSanitizer crashes in its clean-up at the
 * end of a thread, and LeakSanitizer now and then on its thread-local storage. */
static bool under_checker(void) { return under_valgrind() || under_sanitizer(); }

static ino_t pipe_behind(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

static void use(walker *chosen) {
    void *first_use[1];
    chosen(first_use, 1); /* It sets itself up now, and not inside someone's malloc. */
    walk = chosen;
}

/* Loaded privately, because a linked libunwind takes over C++ exceptions. glibc's unwinder is
 * thirty times slower but gives the same stacks. */
static void load(void) {
    void *library = under_checker() ? NULL : dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    walker *found = library ? dlsym(library, "unw_backtrace") : NULL;
    dlerror();
    /* The next pipe gets the same two numbers as this one. */
    if (found && pipe2(probe.fds, O_CLOEXEC) == 0) {
        close(probe.fds[0]);
        close(probe.fds[1]);
    }
    use(found ? found : backtrace);
    probe.inode = found ? pipe_behind(probe.fds[0]) : 0;
    /* The checkers keep their own idea of where the stack is. */
    may_switch_stacks = !under_checker();
}

void unwinder_prepare(void) {
    if (!walk) {
        load();
    } else if (probe.inode && (pipe_behind(probe.fds[0]) != probe.inode ||
                               pipe_behind(probe.fds[1]) != probe.inode)) {
        /* The program has closed the pipe, and libunwind would read or close what is there now. */
        probe.inode = 0;
        use(backtrace);
    }
}

int unwinder_walk(void **addresses, int room) { return walk(addresses, room); }

#ifdef __x86_64__

HIDDEN void call_on_stack(void *context, void (*work)(void *context), void *top);

/* The frame pointer links the two stacks, for this function's return and for the unwinder. */
__asm__(".pushsection .text\n"
        ".globl call_on_stack\n"
        ".hidden call_on_stack\n"
        ".type call_on_stack, @function\n"
        "call_on_stack:\n"
        ".cfi_startproc\n"
        "    push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "    mov %rdx, %rsp\n"
        "    call *%rsi\n"
        "    leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size call_on_stack, .-call_on_stack\n"
        ".popsection\n");

static char *_Atomic idle_stacks[SIDE_STACKS];

static char *borrow_stack(void) {
    for (size_t i = 0; i < SIDE_STACKS; i++) {
        char *idle = idle_stacks[i] ? atomic_exchange(&idle_stacks[i], NULL) : NULL;
        if (idle) {
            return idle;
        }
    }
    return pages_map(SIDE_STACK_SIZE);
}

static void return_stack(char *stack) {
    for (size_t i = 0; i < SIDE_STACKS; i++) {
        char *none = NULL;
        if (atomic_compare_exchange_strong(&idle_stacks[i], &none, stack)) {
            return;
        }
    }
    pages_unmap(stack, SIDE_STACK_SIZE);
}

void call_with_room(void (*work)(void *context), void *context) {
    char *stack = may_switch_stacks ? borrow_stack() : NULL;
    if (stack) {
        call_on_stack(context, work, stack + SIDE_STACK_SIZE);
        return_stack(stack);
    } else {
        work(context);
    }
}

#else

void call_with_room(void (*work)(void *context), void *context) { work(context); }

#endif
