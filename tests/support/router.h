/*
 * Sends a command to a deployment as if that were one server. It keeps no connection, so SELECT,
 * AUTH and MULTI do not carry over. Where a command goes to several nodes, integers are summed and
 * texts and arrays are joined.
 */
#ifndef SUPPORT_ROUTER_H
#define SUPPORT_ROUTER_H

#include "deployment.h"

#include <hiredis.h>

/* The caller frees the reply. NULL if a server that was needed is down. */
redisReply *router_send(deployment *servers, const char *format, va_list arguments);

#endif
