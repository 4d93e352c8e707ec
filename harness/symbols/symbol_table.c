#include "symbols/symbol_table.h"

/* Addresses are cut into cells of several sizes. A symbol is filed under the cell that it starts
 * in, of the smallest size that it does not exceed. So it ends in that cell or the next. */
enum { SMALLEST_CELL_BITS = 10, CELL_BITS_STEP = 6, LARGEST_CELL_BITS = 46 };

enum { SYMBOLS_FOR_A_CHAIN = 8 };

/* libdw takes ten times as long to hand out a symbol as it takes to read one. */
static const Elf64_Sym *stored_symbols(const symbol_table *table) {
    Elf *elf = NULL;
    GElf_Sym last;
    GElf_Addr address;
    dw->dwfl_module_getsym_info(table->module, (int)table->count - 1, &last, &address, NULL, &elf,
                                NULL);
    for (Elf_Scn *section = NULL; elf && (section = dw->elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = dw->elf64_getshdr(section);
        if (header && (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM) &&
            header->sh_size == table->count * sizeof(Elf64_Sym)) {
            const Elf_Data *data = dw->elf_getdata(section, NULL);
            return data && data->d_size == header->sh_size ? data->d_buf : NULL;
        }
    }
    return NULL;
}

void symbol_table_open(symbol_table *table, Dwfl_Module *module) {
    int count = dw->dwfl_module_getsymtab(module);
    *table = (symbol_table){module, .count = count > 0 ? (uint32_t)count : 0};
    table->stored = count > 0 ? stored_symbols(table) : NULL;
}

void symbol_table_release(symbol_table *table) {
    LIST_RELEASE(table->first);
    LIST_RELEASE(table->next);
}

static const char *name_at(const symbol_table *table, uint32_t index, GElf_Sym *entry) {
    GElf_Addr address;
    return dw->dwfl_module_getsym_info(table->module, (int)index, entry, &address, NULL, NULL,
                                       NULL);
}

static const GElf_Sym *entry_at(const symbol_table *table, uint32_t index, GElf_Sym *room) {
    if (table->stored) {
        return &table->stored[index];
    }
    *room = (GElf_Sym){0};
    name_at(table, index, room);
    return room;
}

/* Neighbours stay together, as they mostly are in the file. The count is a power of two. */
static uint32_t *chain_of(const symbol_table *table, uintptr_t cell, unsigned bits) {
    return &table->first.items[(cell + (uintptr_t)bits * 0x9e3779b1) & (table->first.count - 1)];
}

static void make_index(symbol_table *table) {
    size_t chains = 1;
    while (chains * SYMBOLS_FOR_A_CHAIN < table->count) {
        chains *= 2;
    }
    if (!LIST_MAKE(table->next, table->count) || !LIST_MAKE(table->first, chains)) {
        libdw_give_up();
    }
    for (uint32_t i = table->count; i-- > 1;) {
        GElf_Sym room;
        const GElf_Sym *entry = entry_at(table, i, &room);
        unsigned bits = SMALLEST_CELL_BITS;
        while (bits < LARGEST_CELL_BITS && entry->st_size >> bits) {
            bits += CELL_BITS_STEP;
        }
        if (entry->st_size > 0 && entry->st_shndx != SHN_UNDEF) {
            uint32_t *chain = chain_of(table, entry->st_value >> bits, bits);
            table->next.items[i] = *chain;
            *chain = i;
        }
    }
}

static bool is_of_kind(const GElf_Sym *entry, symbol_kind kind) {
    unsigned type = GELF_ST_TYPE(entry->st_info);
    return kind == SYMBOL_ANY ? type != STT_TLS && type != STT_SECTION && type != STT_FILE
                              : type == (kind == SYMBOL_GLOBAL ? STT_OBJECT : STT_TLS);
}

static unsigned strength_of(const GElf_Sym *entry) {
    unsigned binding = GELF_ST_BIND(entry->st_info);
    return binding == STB_LOCAL ? 0 : binding == STB_WEAK ? 1 : 2;
}

/* Code often has several names. This picks the one that debuggers show. */
static bool is_better(const GElf_Sym *one, const GElf_Sym *other) {
    return strength_of(one) != strength_of(other) ? strength_of(one) > strength_of(other)
           : one->st_value != other->st_value     ? one->st_value > other->st_value
                                                  : one->st_size < other->st_size;
}

symbol symbol_table_find(symbol_table *table, uintptr_t offset, symbol_kind kind) {
    if (table->first.count == 0) {
        make_index(table);
    }
    uint32_t found = 0;
    GElf_Sym best = {0}, room;
    for (unsigned bits = SMALLEST_CELL_BITS; bits <= LARGEST_CELL_BITS; bits += CELL_BITS_STEP) {
        for (uintptr_t back = 0; back < 2; back++) {
            for (uint32_t i = *chain_of(table, (offset >> bits) - back, bits); i;
                 i = table->next.items[i]) {
                const GElf_Sym *entry = entry_at(table, i, &room);
                if (offset - entry->st_value < entry->st_size && is_of_kind(entry, kind) &&
                    (!found || (kind == SYMBOL_ANY && is_better(entry, &best)))) {
                    found = i;
                    best = *entry;
                }
            }
        }
    }
    const char *name = found ? name_at(table, found, &room) : NULL;
    return (symbol){name && *name ? name : NULL, best.st_value, best.st_size,
                    GELF_ST_TYPE(best.st_info) == STT_OBJECT};
}
