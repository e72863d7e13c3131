#include "harness/commands.h"

#include "common/fatal.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    LOOPBACK_TIMEOUT_S = 10
};

redisContext *command_try_connect(int port)
{
    const struct timeval timeout = {.tv_sec = LOOPBACK_TIMEOUT_S};
    redisContext *redis = redisConnectWithTimeout("127.0.0.1", port, timeout);
    if (redis && !redis->err && redisSetTimeout(redis, timeout) == REDIS_OK)
        return redis;
    redisFree(redis);
    return NULL;
}

redisContext *command_connect(int port)
{
    redisContext *redis = command_try_connect(port);
    if (!redis)
        fatal("cannot connect to the private server on port %d", port);
    return redis;
}

static void require_connection(const redisContext *redis, int result)
{
    if (result != REDIS_OK)
        fatal("the plain connection to Redis failed: %s", redis->errstr);
}

void command_append(redisContext *redis, const l1_bytes *words, size_t count)
{
    const char *texts[KEYS_PER_COMMAND + 1];
    size_t lens[KEYS_PER_COMMAND + 1];
    assert(count > 0 && count <= KEYS_PER_COMMAND + 1);
    for (size_t i = 0; i < count; i++) {
        texts[i] = words[i].data;
        lens[i] = words[i].len;
    }
    require_connection(redis, redisAppendCommandArgv(redis, (int)count, texts, lens));
}

void command_append_tracked_get(redisContext *redis, l1_bytes key)
{
    command_append(redis, (l1_bytes[]){l1_str("CLIENT"), l1_str("CACHING"), l1_str("YES")}, 3);
    command_append(redis, (l1_bytes[]){l1_str("GET"), key}, 2);
    command_append(redis, (l1_bytes[]){l1_str("PTTL"), key}, 2);
}

void command_append_set(redisContext *redis, l1_bytes key, l1_bytes value, uint64_t ttl_ms,
                        bool only_if_present)
{
    char ttl[24];
    snprintf(ttl, sizeof ttl, "%" PRIu64, ttl_ms);
    const l1_bytes words[] = {l1_str("SET"), key, value, l1_str("PX"), l1_str(ttl), l1_str("XX")};
    command_append(redis, words, sizeof words / sizeof *words - !only_if_present);
}

void command_flush(redisContext *redis)
{
    for (int is_sent = 0; !is_sent;)
        require_connection(redis, redisBufferWrite(redis, &is_sent));
}

static redisReply *any_reply(redisContext *redis)
{
    void *reply;
    require_connection(redis, redisGetReply(redis, &reply));
    return reply;
}

static redisReply *unless_error(redisReply *reply)
{
    if (reply->type == REDIS_REPLY_ERROR)
        fatal("Redis refused a command: %s", reply->str);
    return reply;
}

void command_discard_replies(redisContext *redis, size_t count)
{
    redisReply *refusal = NULL;
    for (size_t i = 0; i < count; i++) {
        redisReply *reply = any_reply(redis);
        if (reply->type == REDIS_REPLY_ERROR && !refusal)
            refusal = reply;
        else
            freeReplyObject(reply);
    }
    if (refusal)
        unless_error(refusal);
}

redisReply *command_next_reply(redisContext *redis)
{
    return unless_error(any_reply(redis));
}

redisReply *command_reply(redisContext *redis, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int result = redisvAppendCommand(redis, format, arguments);
    va_end(arguments);
    require_connection(redis, result);
    return command_next_reply(redis);
}

redisReply *command_get(redisContext *redis, l1_bytes key)
{
    command_append(redis, (l1_bytes[]){l1_str("GET"), key}, 2);
    return command_next_reply(redis);
}

bool command_is_primary(redisContext *redis)
{
    redisReply *role = command_reply(redis, "ROLE");
    bool is_primary = strcmp(role->element[0]->str, "master") == 0;
    freeReplyObject(role);
    return is_primary;
}
