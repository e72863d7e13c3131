/*
 * Commands to one server, each on a new connection to its Unix socket, in hiredis's format. When
 * one cannot be sent or is refused, server->error says why.
 */
#ifndef SUPPORT_ADMIN_H
#define SUPPORT_ADMIN_H

#include "server.h"

#include <hiredis.h>

/* NULL if the server is down or paused. */
redisContext *admin_connect(const redis_server *server);

/* The caller frees the reply. NULL in place of an error. */
redisReply *admin_reply(redis_server *server, const char *format, ...);

bool admin_run(redis_server *server, const char *format, ...);

/* Whether the reply, or one of its elements, contains `text`. */
bool admin_says(redis_server *server, const char *text, const char *format, ...);

#endif
