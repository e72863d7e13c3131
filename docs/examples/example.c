#include "example.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

l1_cache *cache;
static char database_path[] = "/tmp/l1cache-patterns-XXXXXX";
_Thread_local sqlite3 *db;

void expect(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "expected %s; the last error was: %s\n", what, l1_last_error());
    unlink(database_path);
    _Exit(EXIT_FAILURE);
}

void execute(const char *sql)
{
    expect(sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK, sql);
}

sqlite3_stmt *prepare(const char *sql)
{
    sqlite3_stmt *statement;
    expect(sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK, sql);
    return statement;
}

l1_bytes first_column(sqlite3_stmt *row)
{
    const void *text = sqlite3_column_text(row, 0);
    return (l1_bytes){text, (size_t)sqlite3_column_bytes(row, 0)};
}

void connect_to_database(void *context)
{
    (void)context;
    expect(sqlite3_open(database_path, &db) == SQLITE_OK, "the database to open");
    sqlite3_busy_timeout(db, 10000);
    execute("PRAGMA synchronous = OFF");
}

void disconnect_from_database(void *context)
{
    (void)context;
    sqlite3_close(db);
}

l1_source *open_source(const l1_source_options *options)
{
    l1_source *source;
    expect(l1_source_open(cache, options, &source) == L1_OK, "the source to open");
    return source;
}

void expect_value(l1_source *source, const char *key, const char *text)
{
    l1_value value;
    l1_status status = l1_source_get(source, l1_str(key), &value);
    expect(text ? status == L1_OK && strcmp(value.data, text) == 0 : status == L1_NOT_FOUND, key);
    l1_release(&value);
}

l1_source_stats stats_of(l1_source *source)
{
    l1_source_stats stats = L1_SOURCE_STATS_INIT;
    l1_source_get_stats(source, &stats);
    return stats;
}

void start_example(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s URL, of a Redis that has no keys under demo:\n", argv[0]);
        _Exit(EXIT_FAILURE);
    }
    expect(close(mkstemp(database_path)) == 0, "a temporary file");
    connect_to_database(NULL);
    l1_options options = L1_OPTIONS_INIT;
    options.url = argv[1];
    expect(l1_open(&options, &cache) == L1_OK, "the cache to open");
}

int finish_example(void)
{
    l1_close(cache);
    disconnect_from_database(NULL);
    unlink(database_path);
    return EXIT_SUCCESS;
}
