#include "client.h"

#include "router.h"
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

redisContext *client_connect(const redis_server *server)
{
    redisContext *client = redisConnectUnix(server->socket_path);
    assert_true(client && !client->err);
    return client;
}

redisContext *client_route(deployment *servers)
{
    redisContext *client = redisConnectFd(REDIS_INVALID_FD);
    assert_non_null(client);
    client->privdata = servers;
    return client;
}

static redisReply *exchange(redisContext *client, const char *format, va_list arguments)
{
    return client->privdata ? router_send(client->privdata, format, arguments)
                            : redisvCommand(client, format, arguments);
}

redisReply *client_reply(redisContext *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = exchange(client, format, arguments);
    va_end(arguments);
    if (reply && reply->type != REDIS_REPLY_ERROR)
        return reply;
    freeReplyObject(reply);
    return NULL;
}

bool client_discard(redisReply *reply)
{
    bool existed = reply != NULL;
    freeReplyObject(reply);
    return existed;
}

/* The reply lasts until the next one, which spares each caller from freeing it. */
static const redisReply *send_command(redisContext *client, const char *format, va_list arguments)
{
    static redisReply *reply;
    freeReplyObject(reply);
    reply = exchange(client, format, arguments);
    if (!reply || reply->type == REDIS_REPLY_ERROR) {
        fail_msg("the other client's '%s' failed: %s", format, reply ? reply->str : client->errstr);
        abort();
    }
    return reply;
}

void client_run(redisContext *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_command(client, format, arguments);
    va_end(arguments);
}

long long client_integer(redisContext *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const redisReply *reply = send_command(client, format, arguments);
    va_end(arguments);
    assert_int_equal(reply->type, REDIS_REPLY_INTEGER);
    return reply->integer;
}

const char *client_text(redisContext *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const redisReply *reply = send_command(client, format, arguments);
    va_end(arguments);
    return reply->str ? reply->str : "(nil)";
}

static long long sum_after(const char *text, const char *label)
{
    long long sum = 0;
    for (const char *found = strstr(text, label); found; found = strstr(found + 1, label))
        sum += strtoll(found + strlen(label), NULL, 10);
    return sum;
}

long long client_count_calls(redisContext *client, const char *command)
{
    return sum_after(client_text(client, "INFO commandstats"),
                     formatted("cmdstat_%s:calls=", command));
}

long long client_info(redisContext *client, const char *field)
{
    const char *info = client_text(client, "INFO");
    const char *label = formatted("\n%s:", field);
    assert_non_null(strstr(info, label));
    return sum_after(info, label);
}

long long client_find_id(redisContext *client, const char *name)
{
    const char *list = client_text(client, "CLIENT LIST");
    const char *line = strstr(list, formatted(" name=%s ", name));
    if (!line)
        return 0;
    while (line > list && line[-1] != '\n')
        line--;
    return strtoll(line + strlen("id="), NULL, 10);
}
