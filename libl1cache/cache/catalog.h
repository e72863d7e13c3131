/* What the library knows of each command: whether it may be cached, and where its keys are. */
#ifndef L1_CACHE_CATALOG_H
#define L1_CACHE_CATALOG_H

#include <l1cache.h>

enum command_kind {
    /* Cached. The last three can change with a hash field's own TTL. */
    COMMAND_CACHED,
    COMMAND_CACHED_FIELDS, /* those that follow the key */
    COMMAND_CACHED_HASH,
    COMMAND_CACHED_HASH_SIZE,

    COMMAND_READS,      /* and may give another reply each time */
    COMMAND_READS_NODE, /* all the keys of one server */
    COMMAND_TELLS,      /* has an effect, but on no key */
    COMMAND_WRITES,     /* only its keys, as far as the catalog lists them */
    COMMAND_REPLACES,   /* likewise, and must fence a load even where it changes nothing */
    COMMAND_OPAQUE,     /* may write any key */
    COMMAND_FLUSHES,    /* on every primary */
    COMMAND_INSTALLS,   /* scripts, on every primary */

    /* Refused. */
    COMMAND_BLOCKS,
    COMMAND_CHANGES_CONNECTION,
    COMMAND_UNANNOUNCED
};

/* The numbers of the commands that have a call of their own, which need not look them up. */
#define COMMONEST_READS "HGETALL SMEMBERS LRANGE ZRANGE SISMEMBER ZSCORE"

enum {
    NUMBER_OF_HGETALL = 1,
    NUMBER_OF_SMEMBERS,
    NUMBER_OF_LRANGE,
    NUMBER_OF_ZRANGE,
    NUMBER_OF_SISMEMBER,
    NUMBER_OF_ZSCORE
};

struct command_facts {
    enum command_kind kind;
    uint16_t number; /* its own, or 0 if it is unknown */
    /* Among the words, with the name as 0. */
    size_t first_key, key_count, key_step;
    bool has_other_keys; /* any later word may be one */
};

/* There is at least one word. A command with too few has no keys, and Redis refuses it. */
struct command_facts catalog_look_up(const l1_bytes *words, size_t count);

/* The number of a cached command whose only key is always its first argument, or else 0. */
uint16_t catalog_plain_read(l1_bytes name);

static inline bool catalog_is_cached(const struct command_facts *facts)
{
    return facts->kind <= COMMAND_CACHED_HASH_SIZE && facts->key_count != 0;
}

#endif
