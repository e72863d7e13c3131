/*
 * The database behind the cache: an SQLite file, which every process queries for itself. It meters
 * its own load, so no figure rests on the library's statistics. Any failure is fatal.
 */
#ifndef BENCH_ORIGIN_H
#define BENCH_ORIGIN_H

#include "harness/keyset.h"

/*
 * Creates a row at version 0 for each of the first `rows` keys, among the private server's files.
 * Each query takes `load_time` seconds more than SQLite needs, as a distant or busy database would.
 */
void origin_create(const struct keyset *keys, size_t rows, double load_time);
void origin_destroy(void);

/* The calls below need a connection on the calling thread. None may be open across a fork. */
void origin_connect(void);
void origin_disconnect(void);

/* The value is valid until this thread's next call. Its data is NULL if there is no such row. */
l1_bytes origin_query(l1_bytes key);

/* Neither metered nor delayed, for filling a cache before a run. */
l1_bytes origin_peek(l1_bytes key);

void origin_write(l1_bytes key, l1_bytes value);
void origin_delete(l1_bytes key);

/* A store callback: one transaction, which passes over versions that are lower than a row's. */
l1_status origin_store(void *context, l1_batch *batch);

/* Of all processes, since the last reset. */
struct origin_load {
    uint64_t queries;
    uint64_t writes;        /* given to origin_store */
    double peak_per_second; /* the most that began in any one second; NaN if too many to tell */
    uint64_t peak_at_once;
};

/* Call these two while no query runs. */
void origin_reset_meter(void);
struct origin_load origin_read_meter(void);

/* When the latest query ended, in any process. */
uint64_t origin_last_answer_ns(void);

#endif
