/* SQLite: the schema, and a connection with prepared statements for each thread that needs one. */
#ifndef CATALOGUE_DATABASE_H
#define CATALOGUE_DATABASE_H

#include <sqlite3.h>
#include <stdbool.h>

enum statement {
    BEGIN,
    COMMIT,
    ROLLBACK,
    SELECT_IDS,
    SELECT_PRODUCT, /* id: name, price_cents */
    UPDATE_PRODUCT, /* id, name, price_cents */
    INSERT_PRODUCT, /* likewise */
    DELETE_PRODUCT, /* id */
    SELECT_VIEWS,   /* id: total */
    UPSERT_VIEWS,   /* id, total, version */
    STATEMENT_COUNT
};

/* Call it before any other. The path must last until database_close. */
bool database_open(const char *path);

/* Closes this thread's connection. Those of other threads close when they end. */
void database_close(void);

/* This thread's statement, to bind and then to end by one of the next two. NULL on failure. */
sqlite3_stmt *database_statement(enum statement which);

/* Resets a statement, which may be NULL. False if it is, or if its last step failed. */
bool database_finish(sqlite3_stmt *statement);

/* Steps once, and finishes. */
bool database_run(sqlite3_stmt *statement);

/* Of this thread's latest statement that wrote. */
bool database_changed_a_row(void);

/* The cause of this thread's latest failure. */
const char *database_error(void);

#endif
