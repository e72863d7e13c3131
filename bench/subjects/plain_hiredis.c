/* No cache at all: a GET on a blocking connection, from one thread. */
#include "subjects/subject.h"

#include "harness/commands.h"
#include "harness/target.h"

enum {
    GETS_PER_STEP = 16
};

static void *open_connection(const struct keyset *keys, size_t threads)
{
    (void)keys;
    (void)threads;
    return target_connect();
}

HIT_FUNCTION hit(void *redis, l1_bytes key)
{
    redisReply *reply = command_get(redis, key);
    if (reply->type != REDIS_REPLY_STRING)
        fatal("Redis lost a key");
    unsigned char first = (unsigned char)reply->str[0];
    freeReplyObject(reply);
    return first;
}

static uint64_t read_keys(void *redis, size_t thread, const char *keys, size_t key_len,
                          size_t count)
{
    (void)thread;
    return hit_loop(hit, redis, keys, key_len, count);
}

static void close_connection(void *redis)
{
    redisFree(redis);
}

#define PLACED_HIREDIS(label, where)                                                               \
    {                                                                                              \
        .name = (label), .configuration = "loopback TCP", .keys_per_step = GETS_PER_STEP,          \
        .placement = (where), .open = open_connection, .read = read_keys,                          \
        .close = close_connection                                                                  \
    }

const struct subject hiredis_same_core_subject = PLACED_HIREDIS("hiredis-same-core", SAME_CORE);
const struct subject hiredis_other_core_subject = PLACED_HIREDIS("hiredis-other-core", OTHER_CORE);
