/* Where the calls of a function begin, inlined ones too. */
#include "symbols/debug_file.h"
#include "symbols/symbol_names.h"
#include "symbols/types.h"

#include <dwarf.h>
#include <limits.h>

/* Bounds the recursion on a malformed file. */
enum { MAX_NESTING = 128 };

typedef struct search {
    debug_file *file;
    const reply *reply;
    Dwarf_Addr bias;
    Dwarf_Die unit;
    const char *wanted;
} search;

static void find_symbols(const search *search) {
    for (int i = (int)search->file->symbols.count; i-- > 1;) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name =
            dw->dwfl_module_getsym_info(search->file->module, i, &symbol, &start, NULL, NULL, NULL);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            symbol_is_of(name, search->wanted)) {
            reply_add(search->reply, (answer){.entry = {start, start, start + symbol.st_size}});
        }
    }
}

static bool is_wanted(const search *search, Dwarf_Die *function) {
    const char *symbol = die_string(function, DW_AT_linkage_name);
    const char *name = die_string(function, DW_AT_name);
    return symbol ? symbol_is_of(symbol, search->wanted)
                  : name && bare_name_is_of(name, search->wanted);
}

/* clang says only which code is the call's, in no useful order. Its first statement has the lowest
 * line. Returns 0 if there is none. */
static Dwarf_Addr first_statement(search *search, Dwarf_Die *call) {
    Dwarf_Lines *lines;
    size_t count;
    int declared_at, lowest = INT_MAX;
    Dwarf_Addr found = 0;
    if (dw->dwarf_decl_line(call, &declared_at) != 0 ||
        dw->dwarf_getsrclines(&search->unit, &lines, &count) != 0) {
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dw->dwarf_onesrcline(lines, i);
        Dwarf_Addr address = 0;
        int line = 0;
        bool begins = false;
        dw->dwarf_lineaddr(row, &address);
        dw->dwarf_lineno(row, &line);
        dw->dwarf_linebeginstatement(row, &begins);
        if (begins && line >= declared_at && line < lowest && dw->dwarf_haspc(call, address) == 1) {
            lowest = line;
            found = address;
        }
    }
    return found;
}

static void visit_inlined(search *search, Dwarf_Die *call) {
    Dwarf_Addr entry;
    entry = dw->dwarf_entrypc(call, &entry) == 0 ? entry : first_statement(search, call);
    entry += search->bias;
    symbol around = symbol_table_find(&search->file->symbols, entry, SYMBOL_ANY);
    /* A function may be inlined into itself. */
    if (around.name && !symbol_is_of(around.name, search->wanted)) {
        reply_add(search->reply,
                  (answer){.entry = {around.start, entry, around.start + around.size}});
    }
}

static void find_inlined(search *search, Dwarf_Die *parent, int nesting) {
    Dwarf_Die child;
    for (int end = nesting == MAX_NESTING || dw->dwarf_child(parent, &child); !end;
         end = dw->dwarf_siblingof(&child, &child)) {
        if (dw->dwarf_tag(&child) == DW_TAG_inlined_subroutine && is_wanted(search, &child)) {
            visit_inlined(search, &child);
        } else {
            find_inlined(search, &child, nesting + 1);
        }
    }
}

void answer_entries(debug_file *file, const reply *reply) {
    search search = {file, reply, .wanted = reply->query->name};
    find_symbols(&search);
    bool with_inlined = reply->query->kind == QUERY_INLINED_ENTRIES;
    Dwarf *dwarf = with_inlined ? libdw_dwarf(file->module, &search.bias) : NULL;
    for (Dwarf_CU *unit = NULL; libdw_next_unit(dwarf, &unit, &search.unit);) {
        find_inlined(&search, &search.unit, 0);
    }
}
