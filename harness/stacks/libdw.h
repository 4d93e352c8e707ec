/* The calls that leakloop makes into libdw, which it loads only when there is a stack to name. */
#ifndef LEAKLOOP_STACKS_LIBDW_H
#define LEAKLOOP_STACKS_LIBDW_H

#include <elfutils/libdwfl.h>
#include <stdbool.h>

#define LIBDW_FUNCTIONS(each)                                                                      \
    each(dwfl_begin) each(dwfl_end) each(dwfl_report_elf) each(dwfl_report_end)                    \
        each(dwfl_build_id_find_debuginfo) each(dwfl_module_getdwarf) each(dwfl_module_addrinfo)   \
            each(dwarf_addrdie) each(dwarf_get_units) each(dwarf_haspc) each(dwarf_child)          \
                each(dwarf_siblingof) each(dwarf_tag) each(dwarf_attr) each(dwarf_attr_integrate)  \
                    each(dwarf_formstring) each(dwarf_formudata) each(dwarf_getsrc_die)            \
                        each(dwarf_lineno) each(dwarf_linesrc) each(dwarf_getsrcfiles)             \
                            each(dwarf_filesrc) each(dwarf_formref_die)                            \
                                each(dwarf_getlocation_addr) each(dwarf_aggregate_size)            \
                                    each(dwfl_module_getsymtab) each(dwfl_module_getsym_info)      \
                                        each(dwarf_decl_file) each(dwarf_cu_getdwarf)              \
                                            each(dwarf_entrypc) each(dwarf_getsrclines)            \
                                                each(dwarf_onesrcline) each(dwarf_lineaddr)        \
                                                    each(dwarf_linebeginstatement)                 \
                                                        each(dwarf_decl_line) each(dwarf_diecu)

#define LIBDW_POINTER(function) __typeof__(&(function)) function; /* NOLINT: declares a field */

typedef struct libdw {
    LIBDW_FUNCTIONS(LIBDW_POINTER)
} libdw;

/* Returns NULL if libdw is not installed. */
const libdw *libdw_load(void);

/* Opens a file's symbols and debug information, addressed by offset. NULL on failure. They stay
 * open until the session is ended, and `ending` may be NULL if that is never. */
Dwfl_Module *libdw_open(const char *path, Dwfl **ending);

#endif
