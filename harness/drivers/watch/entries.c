#include "drivers/watch/entries.h"

#include "drivers/watch/symbol_names.h"
#include "stacks/libdw.h"

#include <dwarf.h>
#include <limits.h>

/* Bounds the recursion on a malformed file. */
enum { MAX_NESTING = 128 };

typedef struct search {
    const libdw *dw;
    Dwfl_Module *module;
    Dwarf_Addr bias;
    Dwarf_Die unit;
    const char *wanted;
    void (*visit)(function_entry entry, void *context);
    void *context;
} search;

static void find_symbols(const search *search) {
    for (int i = search->dw->dwfl_module_getsymtab(search->module); i-- > 1;) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name = search->dw->dwfl_module_getsym_info(search->module, i, &symbol, &start,
                                                               NULL, NULL, NULL);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            symbol_is_of(name, search->wanted)) {
            search->visit((function_entry){start, start, start + symbol.st_size}, search->context);
        }
    }
}

static const char *string_of(const libdw *dw, Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dw->dwarf_formstring(dw->dwarf_attr_integrate(die, name, &attribute));
}

static bool is_wanted(const search *search, Dwarf_Die *function) {
    const char *symbol = string_of(search->dw, function, DW_AT_linkage_name);
    const char *name = string_of(search->dw, function, DW_AT_name);
    return symbol ? symbol_is_of(symbol, search->wanted)
                  : name && bare_name_is_of(name, search->wanted);
}

/* clang says only which code is the call's, in no useful order. Its first statement has the lowest
 * line. Returns 0 if there is none. */
static Dwarf_Addr first_statement(search *search, Dwarf_Die *call) {
    const libdw *dw = search->dw;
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
    const libdw *dw = search->dw;
    Dwarf_Addr entry;
    entry = dw->dwarf_entrypc(call, &entry) == 0 ? entry : first_statement(search, call);
    entry += search->bias;
    GElf_Off within;
    GElf_Sym symbol;
    const char *name =
        dw->dwfl_module_addrinfo(search->module, entry, &within, &symbol, NULL, NULL, NULL);
    /* A function may be inlined into itself. */
    if (name && within < symbol.st_size && !symbol_is_of(name, search->wanted)) {
        search->visit((function_entry){entry - within, entry, entry - within + symbol.st_size},
                      search->context);
    }
}

static void find_inlined(search *search, Dwarf_Die *parent, int nesting) {
    Dwarf_Die child;
    for (int end = nesting == MAX_NESTING || search->dw->dwarf_child(parent, &child); !end;
         end = search->dw->dwarf_siblingof(&child, &child)) {
        if (search->dw->dwarf_tag(&child) == DW_TAG_inlined_subroutine &&
            is_wanted(search, &child)) {
            visit_inlined(search, &child);
        } else {
            find_inlined(search, &child, nesting + 1);
        }
    }
}

void entries_find(const char *path, const char *wanted, bool with_inlined,
                  void (*visit)(function_entry entry, void *context), void *context) {
    search search = {libdw_load(), .wanted = wanted, .visit = visit, .context = context};
    Dwfl *session = NULL;
    search.module = libdw_open(path, &session);
    if (!search.module) {
        return;
    }
    find_symbols(&search);
    Dwarf *dwarf =
        with_inlined ? search.dw->dwfl_module_getdwarf(search.module, &search.bias) : NULL;
    for (Dwarf_CU *unit = NULL; dwarf && search.dw->dwarf_get_units(dwarf, unit, &unit, NULL, NULL,
                                                                    &search.unit, NULL) == 0;) {
        find_inlined(&search, &search.unit, 0);
    }
    search.dw->dwfl_end(session);
}
