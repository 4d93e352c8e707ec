/* A file's symbols by address. libdw would go through all of them for each. */
#ifndef LEAKLOOP_SYMBOLS_SYMBOL_TABLE_H
#define LEAKLOOP_SYMBOLS_SYMBOL_TABLE_H

#include "symbols/libdw.h"
#include "symbols/query.h"

/* Starts as {0}. */
typedef struct symbol_table {
    Dwfl_Module *module;
    uint32_t count;
    const Elf64_Sym *stored; /* NULL unless they are all in one section */
    /* A hash table of indexes, made at the first search. 0 ends a chain. */
    LIST(uint32_t) first, next;
} symbol_table;

typedef enum symbol_kind { SYMBOL_ANY, SYMBOL_GLOBAL, SYMBOL_THREAD_LOCAL } symbol_kind;

void symbol_table_open(symbol_table *table, Dwfl_Module *module);
void symbol_table_release(symbol_table *table);

/* The symbol that holds `offset`. Its name is NULL if there is none. For guarded work. */
symbol symbol_table_find(symbol_table *table, uintptr_t offset, symbol_kind kind);

#endif
