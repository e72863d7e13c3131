#include "fleet/origin.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "fleet/shared.h"
#include "harness/staleness.h"
#include "harness/target.h"

#include <math.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_TIMED_QUERIES = 1 << 23,
    BUSY_TIMEOUT_MS = 10000
};

struct meter {
    _Atomic uint64_t queries, writes, running, peak_running, last_answer_ns;
    uint64_t start_ns[MAX_TIMED_QUERIES];
};

static struct {
    char path[128];
    size_t value_len;
    uint64_t delay_ns;
    struct meter *meter;
} origin;

static _Thread_local struct {
    sqlite3 *database;
    sqlite3_stmt *select, *replace, *delete, *apply;
    char *value;
} connection;

static int checked(int result)
{
    if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE)
        fatal("SQLite: %s", sqlite3_errmsg(connection.database));
    return result;
}

static void execute(const char *sql)
{
    checked(sqlite3_exec(connection.database, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(const char *sql)
{
    sqlite3_stmt *statement;
    checked(sqlite3_prepare_v2(connection.database, sql, -1, &statement, NULL));
    return statement;
}

void origin_connect(void)
{
    checked(sqlite3_open(origin.path, &connection.database));
    sqlite3_busy_timeout(connection.database, BUSY_TIMEOUT_MS);
    /* Nothing waits for the disk, but a journal undoes the commit of a writer that is killed. */
    execute("PRAGMA synchronous = OFF; PRAGMA journal_mode = TRUNCATE;"
            "CREATE TABLE IF NOT EXISTS items (key BLOB PRIMARY KEY, value BLOB, version INTEGER) "
            "WITHOUT ROWID");
    connection.select = prepare("SELECT value FROM items WHERE key = ? AND value IS NOT NULL");
    connection.replace = prepare("REPLACE INTO items VALUES (?, ?, 0)");
    connection.apply = prepare("INSERT INTO items VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE "
                               "SET value = ?2, version = ?3 WHERE ?3 = 0 OR ?3 > version");
    connection.delete = prepare("DELETE FROM items WHERE key = ?");
    connection.value = must_allocate(origin.value_len, 1);
}

void origin_disconnect(void)
{
    free(connection.value);
    sqlite3_finalize(connection.select);
    sqlite3_finalize(connection.replace);
    sqlite3_finalize(connection.delete);
    sqlite3_finalize(connection.apply);
    checked(sqlite3_close(connection.database));
}

static void bind_bytes(sqlite3_stmt *statement, int place, l1_bytes bytes)
{
    checked(sqlite3_bind_blob64(statement, place, bytes.data, bytes.len, SQLITE_STATIC));
}

/* Returns a copy of the row that the statement found, if any, so that no lock stays held. */
static l1_bytes run_on_key(sqlite3_stmt *statement, l1_bytes key)
{
    l1_bytes value = {NULL, 0};
    bind_bytes(statement, 1, key);
    if (checked(sqlite3_step(statement)) == SQLITE_ROW) {
        value.len = MIN((size_t)sqlite3_column_bytes(statement, 0), origin.value_len);
        value.data = memcpy(connection.value, sqlite3_column_blob(statement, 0), value.len);
    }
    checked(sqlite3_reset(statement));
    return value;
}

l1_bytes origin_peek(l1_bytes key)
{
    return run_on_key(connection.select, key);
}

void origin_write(l1_bytes key, l1_bytes value)
{
    bind_bytes(connection.replace, 2, value);
    run_on_key(connection.replace, key);
}

void origin_delete(l1_bytes key)
{
    run_on_key(connection.delete, key);
}

l1_status origin_store(void *context, l1_batch *batch)
{
    (void)context;
    origin.meter->writes += l1_batch_count(batch);
    execute("BEGIN IMMEDIATE");
    for (size_t i = 0; i < l1_batch_count(batch); i++) {
        const l1_write *write = l1_batch_get(batch, i);
        bind_bytes(connection.apply, 2, write->deleted ? (l1_bytes){NULL, 0} : write->value);
        checked(sqlite3_bind_int64(connection.apply, 3, (int64_t)write->version));
        run_on_key(connection.apply, write->key);
    }
    execute("COMMIT");
    return L1_OK;
}

l1_bytes origin_query(l1_bytes key)
{
    struct meter *meter = origin.meter;
    uint64_t start_ns = now_ns();
    uint64_t number = meter->queries++;
    if (number < MAX_TIMED_QUERIES)
        meter->start_ns[number] = start_ns;
    uint64_t running = ++meter->running;
    uint64_t peak = meter->peak_running;
    while (running > peak && !atomic_compare_exchange_weak(&meter->peak_running, &peak, running))
        ;
    l1_bytes value = origin_peek(key);
    if (origin.delay_ns > 0)
        sleep_until(now_ns() + origin.delay_ns);
    meter->running--;
    meter->last_answer_ns = now_ns();
    return value;
}

void origin_create(const struct keyset *keys, size_t rows, double load_time)
{
    snprintf(origin.path, sizeof origin.path, "%s/origin.db", target_private_server()->directory);
    origin.value_len = keys->value_len;
    origin.delay_ns = to_ns(load_time);
    origin.meter = shared_allocate(sizeof *origin.meter);
    origin_connect();
    execute("BEGIN");
    for (size_t number = 0; number < rows; number++) {
        exit_if_interrupted();
        stamp_value(connection.value, keys->value_len, (uint32_t)number, 0);
        origin_write(keyset_key(keys, number), (l1_bytes){connection.value, keys->value_len});
    }
    execute("COMMIT");
    origin_disconnect();
}

void origin_destroy(void)
{
    remove(origin.path);
    shared_free(origin.meter, sizeof *origin.meter);
}

void origin_reset_meter(void)
{
    origin.meter->queries = 0;
    origin.meter->writes = 0;
    origin.meter->peak_running = 0;
}

static int earliest_first(const void *left, const void *right)
{
    const uint64_t *times[] = {left, right};
    return (*times[0] > *times[1]) - (*times[0] < *times[1]);
}

static size_t most_in_one_second(uint64_t *times_ns, size_t count)
{
    qsort(times_ns, count, sizeof *times_ns, earliest_first);
    size_t most = 0;
    for (size_t first = 0, last = 0; last < count; last++) {
        while (times_ns[last] - times_ns[first] >= NS_PER_SECOND)
            first++;
        most = MAX(most, last - first + 1);
    }
    return most;
}

struct origin_load origin_read_meter(void)
{
    struct origin_load load = {origin.meter->queries, origin.meter->writes, NAN,
                               origin.meter->peak_running};
    if (load.queries <= MAX_TIMED_QUERIES)
        load.peak_per_second = (double)most_in_one_second(origin.meter->start_ns, load.queries);
    return load;
}

uint64_t origin_last_answer_ns(void)
{
    return origin.meter->last_answer_ns;
}
