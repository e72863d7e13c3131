/*
 * Every other data type and command. Reads that always give the same reply for the same data are
 * cached like l1_get, under the same guarantees and in the same memory, and all of a key's results
 * go when it changes. docs/commands.md lists them. <l1cache.h> includes this file, and its rules
 * hold here.
 */
#include <l1cache.h>

#ifndef L1CACHE_COMMANDS_H
#define L1CACHE_COMMANDS_H

#ifdef __cplusplus
extern "C" {
#endif

/* Reads one field of a hash, and is otherwise like l1_get. L1_NOT_FOUND if either is missing. */
L1_API l1_status l1_hget(l1_cache *cache, l1_bytes key, l1_bytes field, l1_value *value);

/* l1_hget with choices for this call. `how` may be NULL. */
L1_API l1_status l1_hget_with(l1_cache *cache, l1_bytes key, l1_bytes field,
                              const l1_read_options *how, l1_value *value);

/* ---- Any command ---- */

/* Choices for one command. */
typedef struct l1_command_options {
    size_t size;
    uint32_t flags;      /* L1_READ_BYPASS */
    uint64_t timeout_us; /* default: the cache's timeout_ms */
    /* In a cluster, a command without keys goes to this key's primary. Default: none. */
    l1_bytes route;
} l1_command_options;

#define L1_COMMAND_OPTIONS_INIT L1_SIZED_(l1_command_options)

/*
 * Runs the command in words[0], in either case, with the other words as its arguments. Blocks for
 * up to timeout_ms, unless L1 has the reply. After L1_OK, l1_reply_of gives the reply until
 * l1_release.
 *
 * A command that is random, depends on the time or is unknown to the library is never cached. One
 * that may write is never sent twice, and after it every thread reads what it wrote (G3); for a
 * script or an unknown command that takes the round trips of l1_sync as well.
 *
 * Returns L1_OK, L1_NOT_FOUND for a null reply, L1_ERR_SERVER for an error reply, and the other
 * errors of l1_get. L1_ERR_INVALID refuses, with the reason, a command that would block or change a
 * connection that others share, such as BLPOP, MULTI, SELECT or SUBSCRIBE.
 */
L1_API l1_status l1_command(l1_cache *cache, const l1_bytes *words, size_t count, l1_value *reply);

/* l1_command with choices for this call. `how` may be NULL. */
L1_API l1_status l1_command_with(l1_cache *cache, const l1_bytes *words, size_t count,
                                 const l1_command_options *how, l1_value *reply);

/* ---- Replies ---- */

/* What an l1_reply is. */
typedef enum l1_reply_type {
    L1_REPLY_NULL = 0,    /* no value */
    L1_REPLY_STRING = 1,  /* also a status, verbatim text or a big number */
    L1_REPLY_INTEGER = 2, /* see l1_reply_integer */
    L1_REPLY_DOUBLE = 3,  /* see l1_reply_double */
    L1_REPLY_BOOLEAN = 4, /* 0 or 1, by l1_reply_integer */
    L1_REPLY_ARRAY = 5,   /* see l1_reply_count and l1_reply_at */
    L1_REPLY_SET = 6,     /* likewise, in no order */
    L1_REPLY_MAP = 7,     /* its elements are keys and values in turn */
    L1_REPLY_ERROR = 8    /* only as an element */
} l1_reply_type;

/*
 * An immutable tree, as RESP3 gives it. It lasts until its value is released. None of these calls
 * blocks, allocates or fails: each takes NULL for a null reply, so that they can be chained.
 */
typedef struct l1_reply l1_reply;

/* For a value from a call in this file other than l1_hget. NULL unless it has a reply. */
L1_API const l1_reply *l1_reply_of(const l1_value *value);

/* L1_REPLY_NULL for NULL. */
L1_API l1_reply_type l1_reply_type_of(const l1_reply *reply);

/* How many elements an array, set or map has. Otherwise 0. */
L1_API size_t l1_reply_count(const l1_reply *reply);

/* One of those elements, in constant time. Past the last one comes NULL. */
L1_API const l1_reply *l1_reply_at(const l1_reply *reply, size_t index);

/* The value for a key in a map, by a linear search, or NULL. */
L1_API const l1_reply *l1_reply_find(const l1_reply *map, l1_bytes key);

/* Of a string or an error, followed by a NUL that len does not count. Otherwise they are empty. */
L1_API l1_bytes l1_reply_bytes(const l1_reply *reply);

/* Of an integer or a boolean. Otherwise 0. */
L1_API int64_t l1_reply_integer(const l1_reply *reply);

/* Of a double, an integer or a boolean. Otherwise 0. */
L1_API double l1_reply_double(const l1_reply *reply);

/* ---- The commonest reads ---- */

/* l1_command for HGETALL. Here and in the next three, a missing key has no elements. */
L1_API l1_status l1_hgetall(l1_cache *cache, l1_bytes key, l1_value *map);

/* l1_command for SMEMBERS. */
L1_API l1_status l1_smembers(l1_cache *cache, l1_bytes key, l1_value *set);

/* l1_command for LRANGE. Both ends are included, and -1 is the last element. */
L1_API l1_status l1_lrange(l1_cache *cache, l1_bytes key, int64_t first, int64_t last,
                           l1_value *array);

/* l1_command for ZRANGE, by rank, with ends as for l1_lrange. */
L1_API l1_status l1_zrange(l1_cache *cache, l1_bytes key, int64_t first, int64_t last,
                           l1_value *array);

/* L1_OK for a member of the set, and L1_NOT_FOUND for any other. It is never stale. */
L1_API l1_status l1_sismember(l1_cache *cache, l1_bytes key, l1_bytes member);

/* l1_sismember for a sorted set, which also gives the score. */
L1_API l1_status l1_zscore(l1_cache *cache, l1_bytes key, l1_bytes member, double *score);

#ifdef __cplusplus
}
#endif

#endif
