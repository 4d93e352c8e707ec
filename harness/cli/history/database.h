/* A history file, open inside one transaction. After the first failure every call does nothing and
 * every query has no rows, so callers check once, when they close it. */
#ifndef LEAKLOOP_CLI_HISTORY_DATABASE_H
#define LEAKLOOP_CLI_HISTORY_DATABASE_H

#include "base/text.h"

#include <sqlite3.h>
#include <stdint.h>

typedef enum history_access { HISTORY_READ, HISTORY_CHANGE, HISTORY_CREATE } history_access;

typedef struct database {
    sqlite3 *connection;
    arena *arena;
    const char *path;
    const char *fault; /* NULL while all is well */
    bool wants_compacting;
} database;

/* Waits for other writers, and refuses a file that is damaged, foreign or of a newer format. */
database database_open(const char *path, history_access access, arena *arena);

/* Commits, or else undoes everything and says why in `error`. */
bool database_close(database *database, text *error);

void database_fail(database *database, const char *fault);

/* Starts a statement afresh; it is prepared once, and lasts until the database is closed. Each
 * letter of `types` takes the next parameter: i an int64_t, d a double, s a string or NULL. Strings
 * must outlive the statement's use. */
sqlite3_stmt *database_query(database *database, const char *sql, const char *types, ...);

/* Runs such a statement as far as its first row, and returns the first column of that, or 0. */
int64_t database_run(database *database, const char *sql, const char *types, ...);

/* Returns whether there is another row. */
bool database_step(database *database, sqlite3_stmt *statement);

/* A printable copy; "" for NULL. */
const char *database_string(database *database, sqlite3_stmt *statement, int column);

/* For any number of statements without parameters. */
void database_execute(database *database, const char *sql);

#endif
