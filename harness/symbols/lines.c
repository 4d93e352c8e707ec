/* The format is that of section 6.2 of the DWARF standard, in versions 2 to 5. */
#include "symbols/lines.h"

#include "base/handles.h"
#include "base/list.h"
#include "symbols/types.h"

#include <dwarf.h>
#include <stdio.h>
#include <string.h>

enum { ROWS_IN_STRETCH = 256 };

/* Reading past the end gives zeros. */
typedef struct bytes {
    const uint8_t *at, *end;
} bytes;

typedef struct row {
    bytes rest; /* of the program that gives the rows */
    Dwarf_Addr address;
    uint64_t file, line;
    bool ends_sequence;
} row;

/* Some rows in succession, and the address past theirs. */
typedef struct stretch {
    row first;
    Dwarf_Addr end;
} stretch;

typedef struct table {
    Elf *elf;
    const char *folder; /* the unit's */
    size_t offset_size;
    uint8_t address_step, line_range, first_special;
    int8_t line_base;
    const uint8_t *operand_counts;
    size_t first_file, past_files, first_stretch, past_stretches;
} table;

static handles tables = {.record_size = sizeof(table)};
static LIST(const char *) folders, files;
static LIST(stretch) stretches;
static arena paths;

void lines_forget(void) {
    handles_release(&tables);
    LIST_RELEASE(folders);
    LIST_RELEASE(files);
    LIST_RELEASE(stretches);
    arena_release(&paths);
}

static void require(bool has_memory) {
    if (!has_memory) {
        libdw_give_up();
    }
}

static bytes take(bytes *from, uint64_t size) {
    const uint8_t *start = from->at;
    from->at = size < (size_t)(from->end - start) ? start + size : from->end;
    return (bytes){start, from->at};
}

static uint64_t take_fixed(bytes *from, uint64_t size) {
    uint64_t number = 0;
    bytes taken = take(from, size);
    while (taken.end > taken.at) {
        number = number << 8 | *--taken.end;
    }
    return number;
}

static uint64_t take_leb128(bytes *from, bool is_signed) {
    uint64_t number = 0, byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80 && shift < 64; shift += 7) {
        byte = take_fixed(from, 1);
        number |= (byte & 0x7f) << shift;
    }
    return is_signed && byte & 0x40 && shift < 64 ? number | UINT64_MAX << shift : number;
}

static const char *take_string(bytes *from) {
    size_t room = (size_t)(from->end - from->at);
    size_t length = room > 0 ? strnlen((const char *)from->at, room) : 0;
    const char *string = (const char *)take(from, length + 1).at;
    return length < room ? string : "";
}

/* libdw has unpacked it by now. It may still be called ".zdebug_...". */
static bytes section_from(Elf *elf, const char *wanted, uint64_t offset) {
    size_t names = 0;
    dw->elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = dw->elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = dw->elf64_getshdr(section);
        const char *name = header ? dw->elf_strptr(elf, names, header->sh_name) : NULL;
        bool is_wanted = name && !strcmp(name + strspn(name, ".z"), wanted);
        const Elf_Data *data = is_wanted ? dw->elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf && offset < data->d_size) {
            return (bytes){(uint8_t *)data->d_buf + offset, (uint8_t *)data->d_buf + data->d_size};
        }
    }
    return (bytes){0};
}

static void add_file(const char *name, uint64_t folder_number) {
    const char *folder = folder_number < folders.count ? folders.items[folder_number] : "";
    if (*name != '/' && *folder) {
        size_t size = strlen(folder) + strlen(name) + 2;
        char *path = arena_take(&paths, size);
        require(path);
        snprintf(path, size, "%s/%s", folder, name);
        name = path;
    }
    require(LIST_ADD(files, *name ? name : NULL));
}

/* Before version 5, neither list has an entry 0. */
static void read_plain_lists(const table *table, bytes *header) {
    require(LIST_ADD(folders, table->folder ? table->folder : "") && LIST_ADD(files, NULL));
    for (const char *name; *(name = take_string(header));) {
        require(LIST_ADD(folders, name));
    }
    for (const char *name; *(name = take_string(header));) {
        add_file(name, take_leb128(header, false));
        take_leb128(header, false);
        take_leb128(header, false);
    }
}

static uint64_t take_value(const table *table, bytes *from, uint64_t form, const char **string) {
    bytes strings;
    switch (form) {
    case DW_FORM_string:
        *string = take_string(from);
        return 0;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        strings = section_from(table->elf, form == DW_FORM_strp ? "debug_str" : "debug_line_str",
                               take_fixed(from, table->offset_size));
        *string = take_string(&strings);
        return 0;
    case DW_FORM_udata:
        return take_leb128(from, false);
    case DW_FORM_data1:
        return take_fixed(from, 1);
    case DW_FORM_data2:
        return take_fixed(from, 2);
    case DW_FORM_data16:
        return take_fixed(from, 16);
    default: /* Nothing after it can be read. */
        from->at = from->end;
        return 0;
    }
}

static void read_described_list(const table *table, bytes *header, bool is_of_files) {
    uint64_t columns = take_fixed(header, 1);
    bytes description = *header;
    for (uint64_t i = 0; i < 2 * columns; i++) {
        take_leb128(header, false);
    }
    for (uint64_t count = take_leb128(header, false); columns && count && header->at < header->end;
         count--) {
        const char *name = "", *string = "";
        uint64_t folder = 0;
        bytes column = description;
        for (uint64_t i = 0; i < columns; i++) {
            uint64_t content = take_leb128(&column, false);
            uint64_t number = take_value(table, header, take_leb128(&column, false), &string);
            name = content == DW_LNCT_path ? string : name;
            folder = content == DW_LNCT_directory_index ? number : folder;
        }
        if (is_of_files) {
            add_file(name, folder);
        } else {
            require(LIST_ADD(folders, name));
        }
    }
}

/* Returns the program. */
static bytes read_header(table *table, bytes section) {
    uint64_t length = take_fixed(&section, 4);
    table->offset_size = length == UINT32_MAX ? 8 : 4;
    bytes program = take(&section, length == UINT32_MAX ? take_fixed(&section, 8) : length);
    uint64_t version = take_fixed(&program, 2);
    take(&program, version >= 5 ? 2 : 0);
    bytes header = take(&program, take_fixed(&program, table->offset_size));
    table->address_step = (uint8_t)take_fixed(&header, 1);
    take(&header, version >= 4 ? 2 : 1);
    table->line_base = (int8_t)take_fixed(&header, 1);
    table->line_range = (uint8_t)take_fixed(&header, 1);
    table->first_special = (uint8_t)take_fixed(&header, 1);
    table->operand_counts = take(&header, table->first_special - 1U).at;
    if (version < 2 || version > 5 || table->line_range == 0 || header.at == header.end) {
        return (bytes){0};
    }
    folders.count = 0;
    if (version < 5) {
        read_plain_lists(table, &header);
    } else {
        read_described_list(table, &header, false);
        read_described_list(table, &header, true);
    }
    return program;
}

/* Returns whether the instruction gives a row. */
static bool execute(const table *table, row *row) {
    bytes *rest = &row->rest, extended;
    unsigned code = *rest->at++, special = code - table->first_special;
    if (code >= table->first_special) {
        row->address += (uint64_t)(special / table->line_range) * table->address_step;
        row->line += (uint64_t)(table->line_base + (int)(special % table->line_range));
        return true;
    }
    switch (code) {
    case 0:
        extended = take(rest, take_leb128(rest, false));
        code = (unsigned)take_fixed(&extended, 1);
        row->address = code == DW_LNE_set_address ? take_fixed(&extended, 8) : row->address;
        return row->ends_sequence = code == DW_LNE_end_sequence;
    case DW_LNS_advance_pc:
        row->address += take_leb128(rest, false) * table->address_step;
        break;
    case DW_LNS_const_add_pc:
        row->address += (255UL - table->first_special) / table->line_range * table->address_step;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += take_fixed(rest, 2);
        break;
    case DW_LNS_advance_line:
        row->line += take_leb128(rest, true);
        break;
    case DW_LNS_set_file:
        row->file = take_leb128(rest, false);
        break;
    default:
        for (unsigned i = 0; i < table->operand_counts[code - 1]; i++) {
            take_leb128(rest, false);
        }
    }
    return code == DW_LNS_copy;
}

static bool next_row(const table *table, row *row) {
    if (row->ends_sequence) {
        *row = (struct row){row->rest, .file = 1, .line = 1};
    }
    while (row->rest.at < row->rest.end) {
        if (execute(table, row)) {
            return true;
        }
    }
    return false;
}

static void list_stretches(const table *table, bytes program) {
    size_t rows = 0; /* in the last stretch, while it goes on */
    bool is_discarded = false, begins_sequence = true;
    for (row row = {program, .ends_sequence = true}; next_row(table, &row);) {
        /* The linker moves the code that it has dropped to address 0. */
        is_discarded = begins_sequence ? row.address == 0 : is_discarded;
        begins_sequence = row.ends_sequence;
        if (rows > 0) {
            stretches.items[stretches.count - 1].end = row.address;
        }
        rows = row.ends_sequence || is_discarded ? 0 : rows % ROWS_IN_STRETCH + 1;
        require(rows != 1 || LIST_ADD(stretches, (stretch){row, row.address}));
    }
}

static const table *table_of(Dwarf_Die *unit) {
    table *table = handles_find(&tables, (uintptr_t)unit->addr);
    if (table) {
        return table;
    }
    table = handles_add(&tables, (uintptr_t)unit->addr);
    require(table);
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dw->dwarf_formudata(dw->dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) == 0) {
        table->elf = dw->dwarf_getelf(dw->dwarf_cu_getdwarf(unit->cu));
        table->folder = die_string(unit, DW_AT_comp_dir);
        table->first_file = files.count;
        table->first_stretch = stretches.count;
        list_stretches(table, read_header(table, section_from(table->elf, "debug_line", offset)));
        table->past_files = files.count;
        table->past_stretches = stretches.count;
    }
    return table;
}

const char *lines_file(Dwarf_Die *unit, Dwarf_Word number) {
    const table *table = table_of(unit);
    return number < table->past_files - table->first_file ? files.items[table->first_file + number]
                                                          : NULL;
}

const char *lines_find(Dwarf_Die *unit, Dwarf_Addr address, int *line) {
    const table *table = table_of(unit);
    for (size_t i = table->first_stretch; i < table->past_stretches; i++) {
        const stretch *stretch = &stretches.items[i];
        if (address >= stretch->first.address && address < stretch->end) {
            row found = stretch->first;
            for (row next = found;
                 next_row(table, &next) && !next.ends_sequence && next.address <= address;) {
                found = next;
            }
            *line = (int)found.line;
            return lines_file(unit, found.file);
        }
    }
    return NULL;
}
