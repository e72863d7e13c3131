/* What patterns.c and writes.c share: a cache, a temporary SQLite database, and checks. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <l1cache.h>
#include <sqlite3.h>

extern l1_cache *cache;
extern _Thread_local sqlite3 *db;

/* Opens both. The only argument is the URL of a Redis. */
void start_example(int argc, char **argv);
int finish_example(void);

/* For the source's own threads. */
void connect_to_database(void *context);
void disconnect_from_database(void *context);

/* These end the program if anything is amiss. */
void expect(bool holds, const char *what);
void execute(const char *sql);
sqlite3_stmt *prepare(const char *sql);
l1_source *open_source(const l1_source_options *options);
void expect_value(l1_source *source, const char *key, const char *text); /* NULL: not found */

l1_bytes first_column(sqlite3_stmt *row);
l1_source_stats stats_of(l1_source *source);

#endif
