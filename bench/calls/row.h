/* A row of the scenario `calls`: one use of the library, and the nearest thing in plain hiredis. */
#ifndef BENCH_ROW_H
#define BENCH_ROW_H

#include "harness/staleness.h"

#include <l1cache.h>

/* What a row's keys hold in Redis. */
enum data {
    STRINGS,
    FIELDS, /* a hash with one field */
    HASHES, /* these four have a batch of elements each */
    SETS,
    LISTS,
    SORTED_SETS,
    NOTHING,
    DATA_KINDS
};

/* How each turn finds its keys. Unless they are in L1, it uses none twice. */
enum start {
    IN_L1,
    IN_REDIS,
    NOWHERE
};

/* The source that a row works through. Its origin is an array in memory. */
enum origin {
    NO_SOURCE,
    PLAIN_SOURCE,
    FILTERED, /* its filter has the STRINGS */
    TAGGED,
    WRITE_BEHIND,
    HELD_BEHIND,     /* it flushes only when told to */
    REJECTS_BEHIND,  /* likewise, and sets every write aside */
    COUNTERS_BEHIND, /* its origin has no rows */
    UNSTORED,        /* its loads are not stored */
    FAILING
};

enum pace_of_row {
    EACH_KEY,
    EACH_BATCH,
    ONE_BATCH /* a turn is a single call */
};

/* What makes a shape differ from the small one. A row runs in the shapes whose trait it has. */
enum trait {
    KEYS = 1 << 0,
    VALUES = 1 << 1,
    BATCHES = 1 << 2,
    ENTRIES = 1 << 3,
    THREADS = 1 << 4,
    SERVERS = 1 << 5
};

/* What one call works with. */
struct use {
    const l1_bytes *keys;
    const l1_bytes *values;  /* that belong to those keys */
    const uint32_t *numbers; /* of the keys, with which their values are stamped */
    size_t count;
    size_t value_len;
    size_t elements; /* in each collection */
    uint64_t ttl_ms;
    const l1_options *options; /* as the cache was opened with */
    l1_cache *cache;
    l1_source *source;
    l1_loop *loop;
    l1_value *results; /* room for `count` */
    struct peer *peer;
};

typedef void use_fn(const struct use *use);

struct row {
    const char *name; /* the function, and after a slash the case */
    use_fn *call;     /* it checks what it gets */
    const char *peer; /* see peer.h; NULL if hiredis has nothing like it */
    unsigned traits;
    enum start start;
    enum pace_of_row pace;
    enum origin origin;
    enum data data;
    bool is_remote;   /* even for keys that are in L1 */
    const char *then; /* commands that check each key after a turn, of either side */
    const char *with; /* the other functions that are timed with it */
    use_fn *prepare;  /* before each of the library's turns, for all its keys */
    use_fn *by_hand;  /* does what `peer` only describes */
};

/* Each ends with a row that has no name. */
extern const struct row cache_rows[], command_rows[], source_rows[], loop_rows[];

/* The first field or member of every collection. */
#define FIRST_ELEMENT "element:00000000"
#define ELEMENT ((l1_bytes){FIRST_ELEMENT, sizeof FIRST_ELEMENT - 1})

#define GET "GET key =value"
#define MGET "MGET keys =value"
#define HGET "HGET key " FIRST_ELEMENT " =value"
#define SET_WITH_TTL "SET key value PX ttl"
#define IS_STORED GET
#define IS_GONE "EXISTS key =0"
#define CACHE_ASIDE "GET key =nil | " SET_WITH_TTL

__attribute__((noreturn)) void row_fail(const char *expected, l1_status status);

static inline void row_require(bool holds, const char *expected)
{
    if (!holds)
        row_fail(expected, L1_OK);
}

static inline void row_expect(l1_status status, l1_status expected)
{
    if (status != expected)
        row_fail(l1_status_name(expected), status);
}

/* Reads both ends, and not all of a large value, which would hide what the call costs. */
static inline void row_check_bytes(const struct use *use, size_t i, l1_bytes bytes)
{
    struct stamp stamp = {use->numbers[i], 0};
    row_require(
        bytes.len == use->value_len && memcmp(bytes.data, &stamp, sizeof stamp) == 0 &&
            memcmp((const char *)bytes.data + bytes.len - sizeof stamp, &stamp, sizeof stamp) == 0,
        "the key's own value");
}

/* Checks and releases the values that a read gave for the keys. */
static inline void row_take(const struct use *use, l1_status status, l1_value *values)
{
    row_expect(status, L1_OK);
    for (size_t i = 0; i < use->count; i++) {
        row_check_bytes(use, i, (l1_bytes){values[i].data, values[i].len});
        l1_release(&values[i]);
    }
}

#endif
