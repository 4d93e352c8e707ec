#include "cli/history/kept_files.h"

#include "cli/support/store.h"
#include "cli/support/strings.h"

result_set kept_files_read(database *database, int64_t run) {
    result_set set = {.arena = database->arena, .keeps_files = true};
    sqlite3_stmt *files = database_query(
        database, "SELECT name, content FROM files WHERE run = ? ORDER BY rowid", "i", run);
    while (database_step(database, files)) {
        result_file file = {.path = database_string(database, files, 0)};
        file.content = (const char *)sqlite3_column_text(files, 1);
        file.length = (size_t)sqlite3_column_bytes(files, 1);
        file.content = file.content ? file.content : "";
        result_set_add_file(&set, file);
    }
    sqlite3_stmt *faults =
        database_query(database, "SELECT path, cause FROM faults WHERE run = ?", "i", run);
    while (database_step(database, faults)) {
        result_set_add_fault(&set, (result_fault){.path = database_string(database, faults, 0),
                                                  .cause = database_string(database, faults, 1)});
    }
    result_set_finish(&set);
    return set;
}

void kept_files_add(database *database, int64_t run, result_file file) {
    database_run(database, "INSERT INTO files VALUES (?, ?, ?)", "iss", run,
                 store_printable(database->arena, base_name(file.path)), file.content);
}

void kept_files_add_fault(database *database, int64_t run, result_fault fault) {
    database_run(database, "INSERT INTO faults VALUES (?, ?, ?)", "iss", run, fault.path,
                 fault.cause);
}
