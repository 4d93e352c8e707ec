/* All that can be asked of a file's symbols and debug information. Queries and answers are plain
 * data, so that another process can answer. Each struct starts with its strings, for wire.c. */
#ifndef LEAKLOOP_SYMBOLS_QUERY_H
#define LEAKLOOP_SYMBOLS_QUERY_H

#include "base/function_entry.h"
#include "base/list.h"

typedef enum query_kind {
    QUERY_NOTHING,        /* only to learn whether there is a fault */
    QUERY_PLACES,         /* the function at `offset` and those inlined there, innermost first */
    QUERY_GLOBAL,         /* the variable that holds `offset` */
    QUERY_THREAD_LOCAL,   /* the same, in the file's thread-local storage */
    QUERY_TYPE,           /* of the variable with this last `name`, `offset` and `size` */
    QUERY_LOCALS,         /* the variables in scope at `offset` */
    QUERY_FIELD,          /* the pointer at `offset` in an object of `type`; needs no file */
    QUERY_ENTRIES,        /* where the calls of the function `name` begin */
    QUERY_INLINED_ENTRIES /* the same with inlined calls, for which all has to be read */
} query_kind;

/* Means something only to whoever gave it in an answer. 0 if unknown. */
typedef uint64_t type_id;

typedef struct query {
    const char *path, *name;
    query_kind kind;
    bool is_brief;    /* the file is not to stay open for it */
    uint64_t version; /* from file_version() */
    uintptr_t offset;
    size_t size;
    type_id type;
} query;

/* Each string is NULL where unknown. */
typedef struct source_place {
    const char *function; /* may be mangled */
    const char *file;
    const char *folder; /* what a relative `file` is relative to */
    const char *makes;  /* the name of the struct, or of the pointer's target, that it returns */
    const char *takes;  /* the same for its first parameter */
    bool takes_out_pointer; /* a parameter that points to a pointer */
    bool is_lambda;
    bool is_implicit; /* such as a copy constructor that the compiler has written */
    bool is_operator; /* or a constructor, but not a functor's call */
    int line;
} source_place;

typedef struct symbol {
    const char *name;
    uintptr_t start;
    size_t size;
    bool is_variable;
} symbol;

/* A local variable, or one of the pieces that an optimizer has split it into. */
typedef struct local {
    const char *name, *function;
    enum { IN_REGISTER, FROM_REGISTER, FROM_FRAME_TOP } place;
    unsigned register_number; /* DWARF's */
    uintptr_t distance;       /* from the register's value or the frame's top */
    size_t size;              /* 0 if unknown */
    size_t offset;            /* in the variable */
    type_id type;
    bool is_piece;
    bool is_typed_pointer;
} local;

typedef enum pointing { TO_UNKNOWN, TO_ONE, TO_REFERRED, TO_SHARED, TO_ITEMS } pointing;

/* The way from the start of an object to one pointer in it, as far as that is known. */
typedef struct member_path {
    const char *path;      /* as in ".layers[2].cache", without the fields of standard types */
    const char *container; /* the name of the standard type that it ends in, or NULL */
    const char *target_name;
    bool is_in_member; /* of the object itself, and so not past its end */
    bool is_pointer;
    pointing pointing; /* The target is known unless this is TO_UNKNOWN. */
    type_id target;
    size_t target_size;
    bool target_is_record, target_is_virtual;
} member_path;

/* A query may have any number of them. They come in the order of their queries. */
typedef struct answer {
    union {
        source_place place;
        symbol symbol;
        type_id type;
        local local;
        member_path field;
        function_entry entry;
    };
    query_kind kind;
    size_t query; /* its index */
} answer;

typedef LIST(answer) answer_list;

/* Why some queries went unanswered. */
typedef enum query_fault {
    NO_FAULT,
    LACKS_LIBDW,
    LACKS_ROOM,
    LACKS_SERVER,
    LACKS_VERSION, /* The path leads to another file. */
} query_fault;

#endif
