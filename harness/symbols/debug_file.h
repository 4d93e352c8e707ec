/* An open file, and what each part of this folder answers about one. */
#ifndef LEAKLOOP_SYMBOLS_DEBUG_FILE_H
#define LEAKLOOP_SYMBOLS_DEBUG_FILE_H

#include "base/text.h"
#include "symbols/symbol_table.h"

typedef struct debug_file {
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file cannot be read */
    symbol_table symbols;
} debug_file;

/* Where the answers to one query go. */
typedef struct reply {
    const query *query;
    size_t index;
    text *message;
} reply;

/* The strings are copied. */
void reply_add(const reply *reply, answer answer);

/* Gives at least one. */
void answer_places(debug_file *file, const reply *reply);
void answer_locals(debug_file *file, const reply *reply);
void answer_entries(debug_file *file, const reply *reply);
void answer_field(const reply *reply);

/* Finds the function whose own code holds `offset`, and what the debug information calls that. */
bool function_at(debug_file *file, uintptr_t offset, Dwarf_Die *function, Dwarf_Addr *address);

/* For when a file closes. */
void places_forget(void);

#endif
