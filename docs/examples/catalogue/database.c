#include "database.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define BUSY_TIMEOUT_MS 5000

static const char schema[] =
    "PRAGMA journal_mode = WAL;"
    "CREATE TABLE IF NOT EXISTS products"
    " (id TEXT PRIMARY KEY, name TEXT NOT NULL, price_cents INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS views"
    " (id TEXT PRIMARY KEY, total INTEGER NOT NULL, version INTEGER NOT NULL) WITHOUT ROWID;";

/* A write-behind write can come twice or late, so only a higher version may replace a total. */
static const char upsert_views[] = "INSERT INTO views VALUES (?1, ?2, ?3) ON CONFLICT (id) "
                                   "DO UPDATE SET total = ?2, version = ?3 WHERE version < ?3";

static const char *const sql[STATEMENT_COUNT] = {
    [BEGIN] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [ROLLBACK] = "ROLLBACK",
    [SELECT_IDS] = "SELECT id FROM products",
    [SELECT_PRODUCT] = "SELECT name, price_cents FROM products WHERE id = ?1",
    [UPDATE_PRODUCT] = "UPDATE products SET name = ?2, price_cents = ?3 WHERE id = ?1",
    [INSERT_PRODUCT] = "INSERT INTO products VALUES (?1, ?2, ?3)",
    [DELETE_PRODUCT] = "DELETE FROM products WHERE id = ?1",
    [SELECT_VIEWS] = "SELECT total FROM views WHERE id = ?1",
    [UPSERT_VIEWS] = upsert_views,
};

struct connection {
    sqlite3 *handle;
    sqlite3_stmt *statements[STATEMENT_COUNT];
};

static const char *database_path;
static pthread_key_t connection_key;
static _Thread_local char last_error[256];

static bool fail(const char *cause)
{
    snprintf(last_error, sizeof last_error, "%s", cause);
    return false;
}

static void disconnect(void *argument)
{
    struct connection *connection = argument;
    if (connection == NULL)
        return;
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(connection->statements[i]);
    sqlite3_close(connection->handle);
    free(connection);
}

static struct connection *own_connection(void)
{
    struct connection *connection = pthread_getspecific(connection_key);
    if (connection != NULL)
        return connection;
    connection = calloc(1, sizeof *connection);
    if (connection != NULL && sqlite3_open(database_path, &connection->handle) == SQLITE_OK &&
        sqlite3_busy_timeout(connection->handle, BUSY_TIMEOUT_MS) == SQLITE_OK &&
        pthread_setspecific(connection_key, connection) == 0)
        return connection;
    fail(sqlite3_errmsg(connection != NULL ? connection->handle : NULL));
    disconnect(connection);
    return NULL;
}

bool database_open(const char *path)
{
    database_path = path;
    if (pthread_key_create(&connection_key, disconnect) != 0)
        return fail("no thread-specific key is left");
    struct connection *connection = own_connection();
    return connection != NULL &&
           (sqlite3_exec(connection->handle, schema, NULL, NULL, NULL) == SQLITE_OK ||
            fail(sqlite3_errmsg(connection->handle)));
}

void database_close(void)
{
    disconnect(pthread_getspecific(connection_key));
    pthread_setspecific(connection_key, NULL);
}

sqlite3_stmt *database_statement(enum statement which)
{
    struct connection *connection = own_connection();
    if (connection == NULL)
        return NULL;
    sqlite3_stmt **statement = &connection->statements[which];
    if (*statement == NULL &&
        sqlite3_prepare_v2(connection->handle, sql[which], -1, statement, NULL) != SQLITE_OK)
        fail(sqlite3_errmsg(connection->handle));
    return *statement;
}

bool database_finish(sqlite3_stmt *statement)
{
    return statement != NULL && (sqlite3_reset(statement) == SQLITE_OK ||
                                 fail(sqlite3_errmsg(sqlite3_db_handle(statement))));
}

bool database_run(sqlite3_stmt *statement)
{
    if (statement != NULL)
        sqlite3_step(statement);
    return database_finish(statement);
}

bool database_changed_a_row(void)
{
    const struct connection *connection = pthread_getspecific(connection_key);
    return sqlite3_changes(connection->handle) != 0;
}

const char *database_error(void)
{
    return last_error;
}
