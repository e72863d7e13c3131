/*
 * The other client: a plain hiredis connection that knows nothing of the cache. Commands are in
 * hiredis's format, and an error reply fails the test.
 */
#ifndef SUPPORT_CLIENT_H
#define SUPPORT_CLIENT_H

#include "deployment.h"

#include <hiredis.h>
#include <stddef.h>

redisContext *client_connect(const redis_server *server);

/* One that has no socket, and sends the calls below through router.h. */
redisContext *client_route(deployment *servers);

/* These two assert nothing. The caller frees the reply, which is NULL in place of an error. */
redisReply *client_reply(redisContext *client, const char *format, ...);
#define client_try(client, ...) client_discard(client_reply(client, __VA_ARGS__))
bool client_discard(redisReply *reply); /* whether there was one */

void client_run(redisContext *client, const char *format, ...);
long long client_integer(redisContext *client, const char *format, ...);

/* A string reply, or "(nil)". The next call overwrites it. */
const char *client_text(redisContext *client, const char *format, ...);

/* How often the primaries have run a command, which is named in lower case. */
long long client_count_calls(redisContext *client, const char *command);

/* A number from INFO, such as "connected_clients", summed over the primaries. */
long long client_info(redisContext *client, const char *field);

/* The server's number for the connection of that name, or 0 if there is none. */
long long client_find_id(redisContext *client, const char *name);

#endif
