/* One thread of a fleet, and its timed and checked reads. */
#ifndef BENCH_READER_H
#define BENCH_READER_H

#include "common/statistics.h"
#include "common/trace.h"
#include "harness/keyset.h"

struct tally {
    struct histogram latency;
    struct histogram extra; /* for whatever else the scenario times */
    uint64_t failures;      /* reads that a limit or a timeout ended */
    uint64_t own_loads;     /* queries made on a reader's thread */
};

struct reader {
    size_t number, count; /* in the whole fleet */
    const struct keyset *keys;
    l1_cache *cache;
    l1_source *source; /* NULL for plain cache-aside: l1_get, a query, l1_set */
    uint64_t ttl_ms;
    uint64_t start_ns; /* the same for all readers */
    void *context;
    void (*after_query)(struct reader *reader); /* NULL, or runs before a result can be stored */
    struct tally *tally;
};

/* The defaults, with a loader that queries the origin. */
l1_source_options reader_source_options(uint64_t ttl_ms);

enum {
    NO_VERSION = -1 /* the key does not exist, or the read failed */
};

/* Both return the value's version. A value that is torn or another key's is fatal. */
int64_t reader_version_of(const struct reader *reader, size_t key, l1_bytes value);
int64_t reader_read(struct reader *reader, size_t key);

/*
 * Takes this reader's share of the fleet's `per_second` reads of `order`, looped, until `seconds`
 * after the start. A read's latency includes its wait behind slow ones, as a request's would.
 */
void reader_keep_pace(struct reader *reader, const struct trace *order, size_t per_second,
                      double seconds);

#define PACE_NOTE "Reads arrive at a steady rate, and latency includes the wait behind slow ones."

#endif
