#include "arch/imports.h"

#include "arch/processor.h"

#include <sys/mman.h>
#include <unistd.h>

typedef struct tables {
    uintptr_t value[DT_NUM]; /* by the dynamic section's tags */
    size_t relative_count;   /* of the first relocations, which name no symbol */
    uintptr_t read_only_start, read_only_end;
    extent file;
    bool with_own;
} tables;

static bool binds_function(unsigned type) {
    return (int)type == CALL_RELOCATION || (int)type == ADDRESS_RELOCATION;
}

static tables tables_of(const struct dl_phdr_info *file) {
    tables found = {.file = extent_of_file(file)};
    uintptr_t page = (uintptr_t)getpagesize();
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO) {
            found.read_only_start = start / page * page;
            found.read_only_end = (start + segment->p_memsz) / page * page;
        }
        for (const ElfW(Dyn) *entry = (const void *)start;
             segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag < DT_NUM) {
                found.value[entry->d_tag] = entry->d_un.d_val;
            } else if (entry->d_tag == DT_RELACOUNT) {
                found.relative_count = entry->d_un.d_val;
            }
        }
    }
    return found;
}

/* The loader adds the base only where the section is writable. */
static const void *table_at(const tables *tables, int tag) {
    uintptr_t address = tables->value[tag];
    return (const void *)(address < tables->file.base ? tables->file.base + address : address);
}

static void visit_table(const tables *tables, int tag, int size_tag, size_t first,
                        void (*visit)(const import *, void *context), void *context) {
    const ElfW(Rela) *relocations = table_at(tables, tag);
    const ElfW(Sym) *symbols = table_at(tables, DT_SYMTAB);
    const char *names = table_at(tables, DT_STRTAB);
    for (size_t i = first; i < tables->value[size_tag] / sizeof *relocations; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        uintptr_t slot = tables->file.base + relocations[i].r_offset;
        if (binds_function(ELF64_R_TYPE(relocations[i].r_info)) &&
            (tables->with_own || symbol->st_shndx == SHN_UNDEF)) {
            visit(&(import){names + symbol->st_name, (void *_Atomic *)slot, tables->file,
                            slot >= tables->read_only_start && slot < tables->read_only_end},
                  context);
        }
    }
}

void imports_each(const struct dl_phdr_info *file, bool with_own,
                  void (*visit)(const import *, void *context), void *context) {
    tables tables = tables_of(file);
    tables.with_own = with_own;
    visit_table(&tables, DT_RELA, DT_RELASZ, tables.relative_count, visit, context);
    visit_table(&tables, DT_JMPREL, DT_PLTRELSZ, 0, visit, context);
}

void import_rebind(const import *import, void *target) {
    size_t size = (size_t)getpagesize();
    void *page = (void *)((uintptr_t)import->slot / size * size);
    if (!import->is_read_only) {
        *import->slot = target;
    } else if (mprotect(page, size, PROT_READ | PROT_WRITE) == 0) {
        *import->slot = target;
        mprotect(page, size, PROT_READ);
    }
}
