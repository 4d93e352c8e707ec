#include "cli/history/database.h"

#include "cli/support/output_file.h"
#include "cli/support/store.h"

#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

enum { HISTORY_FORMAT = 1, APPLICATION_ID = 0x4c4b4c50 /* "LKLP" */ };
enum { PATIENCE_MS = 10 * 60 * 1000 };

/* docs/contributing/command.md describes it. A change to these tables is a new format, which must
 * still open this one. */
static const char schema[] =
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, lane TEXT NOT NULL, commit_id TEXT NOT NULL,"
    " date INTEGER NOT NULL);"
    "CREATE TABLE recordings (run INTEGER NOT NULL, date INTEGER NOT NULL,"
    " fingerprint INTEGER NOT NULL);"
    "CREATE TABLE loops (id INTEGER PRIMARY KEY, lane TEXT NOT NULL, name TEXT NOT NULL,"
    " labels TEXT NOT NULL, occurrence INTEGER NOT NULL, UNIQUE (lane, name, labels, occurrence));"
    "CREATE TABLE observations (run INTEGER NOT NULL, loop INTEGER NOT NULL,"
    " verdict INTEGER NOT NULL, expected INTEGER NOT NULL, steady INTEGER NOT NULL,"
    " peak INTEGER NOT NULL, resident INTEGER NOT NULL, summary TEXT, worsening TEXT,"
    " unmeasured TEXT, PRIMARY KEY (run, loop)) WITHOUT ROWID;"
    "CREATE TABLE open_leaks (loop INTEGER PRIMARY KEY, content TEXT NOT NULL);"
    "CREATE TABLE files (run INTEGER NOT NULL, name TEXT NOT NULL, content TEXT NOT NULL);"
    "CREATE TABLE faults (run INTEGER NOT NULL, path TEXT NOT NULL, cause TEXT NOT NULL);";

/* What later versions have added to that format. An older one passes over them. */
static const char *const later_tables[][2] = {
    {"quick_observations",
     "(run INTEGER NOT NULL, loop INTEGER NOT NULL, PRIMARY KEY (run, loop)) WITHOUT ROWID"},
    {"open_errors", "(loop INTEGER NOT NULL, run INTEGER NOT NULL, quick INTEGER NOT NULL,"
                    " commit_id TEXT NOT NULL, PRIMARY KEY (loop, run)) WITHOUT ROWID"},
};

void database_fail(database *database, const char *fault) {
    database->fault = database->fault ? database->fault : fault;
}

static void check(database *database, int status) {
    if (status == SQLITE_OK || database->fault) {
        return;
    }
    const char *words = store_printable(database->arena, sqlite3_errmsg(database->connection));
    int cause = sqlite3_system_errno(database->connection);
    if (status == SQLITE_NOTADB) {
        words = "it is not a leakloop history";
    } else if (status == SQLITE_CORRUPT) {
        words = "it is cut short or damaged";
    } else if ((status == SQLITE_CANTOPEN || status == SQLITE_IOERR) && cause != 0) {
        words = store_format(database->arena, "%s (%s)", words, strerror(cause));
    }
    database_fail(database, words);
}

void database_execute(database *database, const char *sql) {
    if (!database->fault) {
        check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
    }
}

static sqlite3_stmt *prepared(database *database, const char *sql) {
    sqlite3_stmt *statement = NULL;
    if (database->fault) {
        return NULL;
    }
    while ((statement = sqlite3_next_stmt(database->connection, statement))) {
        if (!strcmp(sqlite3_sql(statement), sql)) {
            sqlite3_reset(statement);
            return statement;
        }
    }
    check(database, sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL));
    return statement;
}

static sqlite3_stmt *bound(database *database, const char *sql, const char *types, va_list values) {
    sqlite3_stmt *statement = prepared(database, sql);
    for (int i = 0; types[i] && !database->fault; i++) {
        if (types[i] == 'i') {
            check(database, sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t)));
        } else if (types[i] == 'd') {
            check(database, sqlite3_bind_double(statement, i + 1, va_arg(values, double)));
        } else {
            const char *string = va_arg(values, const char *);
            check(database, sqlite3_bind_text(statement, i + 1, string, -1, SQLITE_STATIC));
        }
    }
    return statement;
}

sqlite3_stmt *database_query(database *database, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    sqlite3_stmt *statement = bound(database, sql, types, values);
    va_end(values);
    return statement;
}

bool database_step(database *database, sqlite3_stmt *statement) {
    int status = database->fault ? SQLITE_DONE : sqlite3_step(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE) {
        check(database, status);
    }
    return status == SQLITE_ROW;
}

int64_t database_run(database *database, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    sqlite3_stmt *statement = bound(database, sql, types, values);
    va_end(values);
    int64_t number = database_step(database, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return number;
}

const char *database_string(database *database, sqlite3_stmt *statement, int column) {
    const char *string = (const char *)sqlite3_column_text(statement, column);
    return store_printable(database->arena, string ? string : "");
}

/* SQLite reads what is missing of a last page as zeros, and finds other damage only on reaching
 * it. A report on part of a history would be wrong, and a record would make things worse. */
static void check_whole(database *database, const char *path) {
    struct stat status;
    int64_t size = database_run(database, "PRAGMA page_count", "") *
                   database_run(database, "PRAGMA page_size", "");
    sqlite3_stmt *survey = database_query(database, "PRAGMA quick_check(1)", "");
    if ((stat(path, &status) == 0 && status.st_size < size) || !database_step(database, survey) ||
        strcmp(database_string(database, survey, 0), "ok") != 0) {
        check(database, SQLITE_CORRUPT);
    }
    sqlite3_reset(survey);
}

static void check_format(database *database, history_access access, bool was_empty) {
    int64_t application = database_run(database, "PRAGMA application_id", "");
    int64_t format = database_run(database, "PRAGMA user_version", "");
    if (was_empty && access == HISTORY_CREATE) {
        database_execute(database, schema);
        database_execute(database, store_format(database->arena,
                                                "PRAGMA application_id = %d;"
                                                "PRAGMA user_version = %d",
                                                APPLICATION_ID, HISTORY_FORMAT));
    } else if (was_empty) {
        database_fail(database, "it is empty");
    } else if (application != APPLICATION_ID) {
        check(database, SQLITE_NOTADB);
    } else if (format != HISTORY_FORMAT) {
        database_fail(database,
                      store_format(database->arena,
                                   "it has format %lld, and this leakloop reads format %d",
                                   (long long)format, HISTORY_FORMAT));
    }
}

static void add_later_tables(database *database, history_access access) {
    for (size_t i = 0; i < sizeof later_tables / sizeof *later_tables; i++) {
        if (!database_run(database, "SELECT 1 FROM sqlite_schema WHERE name = ?", "s",
                          later_tables[i][0])) {
            database_execute(database, store_format(database->arena, "CREATE %s TABLE %s %s",
                                                    access == HISTORY_READ ? "TEMP" : "",
                                                    later_tables[i][0], later_tables[i][1]));
        }
    }
}

database database_open(const char *path, history_access access, arena *arena) {
    database database = {.arena = arena, .path = path};
    /* To SQLite, ":memory:" and "file:..." would not be the names of files. */
    const char *literal = store_format(arena, "%s%s", *path == '/' ? "" : "./", path);
    struct stat status;
    bool exists = stat(literal, &status) == 0;
    if (exists ? !S_ISREG(status.st_mode)
               : access != HISTORY_CREATE || !output_make_folders(path, arena)) {
        database.fault = exists ? "it is not a regular file" : store_format(arena, "%m");
        return database;
    }
    /* Even a reader may have to undo what a killed writer began. */
    int mode = SQLITE_OPEN_READWRITE | (access == HISTORY_CREATE ? SQLITE_OPEN_CREATE : 0);
    int opened = sqlite3_open_v2(literal, &database.connection, mode, NULL);
    check(&database, opened);
    sqlite3_busy_timeout(store_require(database.connection), PATIENCE_MS);
    database_execute(&database, "PRAGMA trusted_schema = OFF");
    database_execute(&database, access == HISTORY_READ ? "BEGIN" : "BEGIN IMMEDIATE");
    /* Only after a first read does the lock hold, and the size mean something. */
    database_run(&database, "PRAGMA schema_version", "");
    bool is_empty = stat(literal, &status) == 0 && status.st_size == 0;
    check_format(&database, access, is_empty);
    if (!is_empty) {
        check_whole(&database, literal);
    }
    add_later_tables(&database, access);
    return database;
}

bool database_close(database *database, text *error) {
    sqlite3 *connection = database->connection;
    for (sqlite3_stmt *each; connection && (each = sqlite3_next_stmt(connection, NULL));) {
        sqlite3_finalize(each);
    }
    database_execute(database, "COMMIT");
    if (database->wants_compacting && !database->fault) {
        /* If there is no room for this, later records reuse the free pages. */
        sqlite3_exec(connection, "VACUUM", NULL, NULL, NULL);
    }
    sqlite3_close(connection); /* This rolls back what was not committed. */
    if (database->fault) {
        text_add(error, "the history ");
        text_add_quoted(error, database->path);
        text_format(error, " cannot be used, and is left as it was: %s", database->fault);
    }
    return !database->fault;
}
