/*
 * A request that may change a key in Redis. It is never sent twice, and takes the key out of L1
 * after the reply and before any waiter wakes (G3).
 */
#ifndef L1_CACHE_CHANGE_H
#define L1_CACHE_CHANGE_H

#include "cache/cache.h"
#include "redis/batch.h"

#define CHANGE_MAX_TEXT_LEN 40

struct change {
    struct request request; /* its status is L1_NOT_STORED after a null reply */
    l1_cache *cache;
    l1_bytes key;
    const char *name;
    bool revocation_is_optional;
    long long integer; /* the reply */
    char text[CHANGE_MAX_TEXT_LEN + 1];
};

/*
 * Both add a request to the batch, and return a reference, or NULL with the error set. A command's
 * name is a literal.
 */

/* How the key's companion is removed first, which revokes any lease (G6). */
enum revocation {
    REVOKE_NOTHING,
    REVOKE_BY_DEL,
    /* A full Redis refuses it along with the SET, so the old value keeps its record. */
    REVOKE_BY_SET
};

/* The key is the command's first argument. */
struct change *change_by_command(l1_cache *cache, struct command command,
                                 enum revocation revocation, uint64_t deadline,
                                 struct batch *batch);

/* Only the revocation, for a write that is sent some other way. */
struct change *change_revocation(l1_cache *cache, l1_bytes key, enum revocation revocation,
                                 uint64_t deadline, struct batch *batch);

/* An EVAL; the key is its first. */
struct change *change_by_script(l1_cache *cache, struct command eval, uint64_t deadline,
                                struct batch *batch);

/* EVAL rather than EVALSHA: the scripts are short, and a restart or failover cannot lose them. */
#define EVAL(script, key_count, ...)                                                               \
    COMMAND(WORD("EVAL"), WORD(script), WORD(#key_count), __VA_ARGS__)

#endif
