/* The calls that leakloop makes into libdw, which it loads only when there is something to name. */
#ifndef LEAKLOOP_SYMBOLS_LIBDW_H
#define LEAKLOOP_SYMBOLS_LIBDW_H

#include <elfutils/libdwfl.h>
#include <stdbool.h>

/* clang-format off */
#define LIBDW_FUNCTIONS(each)                                                                      \
    each(dwarf_addrdie) each(dwarf_aggregate_size) each(dwarf_attr) each(dwarf_attr_integrate)     \
    each(dwarf_child) each(dwarf_cu_getdwarf) each(dwarf_decl_file) each(dwarf_decl_line)          \
    each(dwarf_diecu) each(dwarf_entrypc) each(dwarf_formref_die) each(dwarf_formstring)           \
    each(dwarf_formudata) each(dwarf_get_units) each(dwarf_getalt) each(dwarf_getelf)              \
    each(dwarf_getlocation_addr) each(dwarf_getsrclines) each(dwarf_haspc) each(dwarf_lineaddr)    \
    each(dwarf_linebeginstatement) each(dwarf_lineno) each(dwarf_new_oom_handler)                  \
    each(dwarf_onesrcline) each(dwarf_ranges) each(dwarf_siblingof) each(dwarf_tag)                \
    each(dwfl_begin) each(dwfl_build_id_find_debuginfo) each(dwfl_end) each(dwfl_module_getdwarf)  \
    each(dwfl_module_getsym_info) each(dwfl_module_getsymtab) each(dwfl_report_elf)                \
    each(dwfl_report_end) each(elf64_getshdr) each(elf_getdata) each(elf_getshdrstrndx)            \
    each(elf_nextscn) each(elf_strptr)
/* clang-format on */

#define LIBDW_POINTER(function) __typeof__(&(function)) function; /* NOLINT: declares a field */

typedef struct libdw {
    LIBDW_FUNCTIONS(LIBDW_POINTER)
} libdw;

/* Filled in by libdw_load(). */
extern const libdw *const dw;

/* `own_path` is that of the file which this code is linked into. False if it cannot be loaded. */
bool libdw_load(const char *own_path);

/* Whether the limits on address space leave enough for a query, and so many bytes more. */
bool libdw_has_room(size_t bytes);

/* libdw ends the process when memory runs out. This calls `work`, and leaves it half way if memory
 * runs short. It then returns false, and the files that were in use must be closed. */
bool libdw_guard(void (*work)(void *context), void *context);

/* The rest is for such work. */

/* Opens a file's symbols and debug information, addressed by offset. NULL on failure. They stay
 * open until `session` is ended. */
Dwfl_Module *libdw_open(const char *path, Dwfl **session);

/* NULL if the file has no debug information. */
Dwarf *libdw_dwarf(Dwfl_Module *module, Dwarf_Addr *bias);

/* Starts with `*unit` NULL, and returns false past the last. `dwarf` may be NULL. */
bool libdw_next_unit(Dwarf *dwarf, Dwarf_CU **unit, Dwarf_Die *die);

/* Leaves the work. */
__attribute__((noreturn)) void libdw_give_up(void);

#endif
