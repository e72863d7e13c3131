#include "client.h"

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

/* The reply lasts until the next one, which spares each caller from freeing it. */
static const redisReply *send_command(redisContext *client, const char *format, va_list arguments)
{
    static redisReply *reply;
    freeReplyObject(reply);
    reply = redisvCommand(client, format, arguments);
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

/* -1 if the label is not there. */
static long long number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : -1;
}

long long client_count_calls(redisContext *client, const char *command)
{
    long long calls = number_after(client_text(client, "INFO commandstats"),
                                   formatted("cmdstat_%s:calls=", command));
    return calls < 0 ? 0 : calls;
}

long long client_info(redisContext *client, const char *field)
{
    long long number = number_after(client_text(client, "INFO"), formatted("\n%s:", field));
    assert_true(number >= 0);
    return number;
}

long long client_find_id(redisContext *client, const char *name)
{
    const char *list = client_text(client, "CLIENT LIST");
    const char *line = strstr(list, formatted(" name=%s ", name));
    if (!line)
        return 0;
    while (line > list && line[-1] != '\n')
        line--;
    return number_after(line, "id=");
}
