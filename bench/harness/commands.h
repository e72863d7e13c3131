/* Commands on a blocking hiredis connection. A lost connection or an error reply is fatal. */
#ifndef BENCH_COMMANDS_H
#define BENCH_COMMANDS_H

#include <hiredis.h>
#include <l1cache.h>

enum {
    KEYS_PER_COMMAND = 256,
    TRACKED_GET_REPLIES = 3
};

/* To a server of this run's, on loopback. The first gives NULL if it cannot be reached. */
redisContext *command_try_connect(int port);
redisContext *command_connect(int port);

/* These only queue a command. It is sent when a reply is next awaited. */
void command_append(redisContext *redis, const l1_bytes *words, size_t count);
void command_append_tracked_get(redisContext *redis, l1_bytes key);
void command_append_set(redisContext *redis, l1_bytes key, l1_bytes value, uint64_t ttl_ms,
                        bool only_if_present);

/* Sends what is queued, without awaiting a reply. */
void command_flush(redisContext *redis);

/* Awaits all `count` replies before it fails for an error among them. */
void command_discard_replies(redisContext *redis, size_t count);

/* The caller frees these replies with freeReplyObject. */
redisReply *command_next_reply(redisContext *redis);
redisReply *command_reply(redisContext *redis, const char *format, ...);
redisReply *command_get(redisContext *redis, l1_bytes key);

bool command_is_primary(redisContext *redis);

#endif
