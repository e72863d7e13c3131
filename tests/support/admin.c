#include "admin.h"

#include <stdarg.h>
#include <string.h>
#include <sys/time.h>

redisContext *admin_connect(const redis_server *server)
{
    static const struct timeval patience = {.tv_sec = 20};
    redisContext *link = redis_server_is_up(server) ? redisConnectUnix(server->socket_path) : NULL;
    if (link && !link->err && redisSetTimeout(link, patience) == REDIS_OK)
        return link;
    redisFree(link);
    return NULL;
}

static redisReply *ask(redis_server *server, const char *format, va_list arguments)
{
    redisContext *link = admin_connect(server);
    redisReply *reply = link ? redisvCommand(link, format, arguments) : NULL;
    if (!reply || reply->type == REDIS_REPLY_ERROR) {
        const char *silence = link ? link->errstr : "the server is down";
        snprintf(server->error, sizeof server->error, "'%s' on port %d: %s", format, server->port,
                 reply ? reply->str : silence);
        freeReplyObject(reply);
        reply = NULL;
    }
    redisFree(link);
    return reply;
}

redisReply *admin_reply(redis_server *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = ask(server, format, arguments);
    va_end(arguments);
    return reply;
}

bool admin_run(redis_server *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = ask(server, format, arguments);
    va_end(arguments);
    bool done = reply != NULL;
    freeReplyObject(reply);
    return done;
}

static bool contains(const redisReply *reply, const char *text)
{
    return reply->str && strstr(reply->str, text);
}

bool admin_says(redis_server *server, const char *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = ask(server, format, arguments);
    va_end(arguments);
    bool found = reply && contains(reply, text);
    for (size_t i = 0; reply && i < reply->elements; i++)
        found |= contains(reply->element[i], text);
    freeReplyObject(reply);
    return found;
}
