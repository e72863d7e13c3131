#include "router.h"

#include "admin.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_WORDS = 64,
    MAX_REDIRECTIONS = 8
};

typedef struct command {
    const char *words[MAX_WORDS];
    size_t lengths[MAX_WORDS];
    size_t count;
} command;

static bool word_is(const command *sent, size_t index, const char *word)
{
    return index < sent->count && strcasecmp(sent->words[index], word) == 0;
}

#define NAME_IS(sent, ...) name_is(sent, (const char *const[]){__VA_ARGS__, NULL})

static bool name_is(const command *sent, const char *const *names)
{
    while (*names && !word_is(sent, 0, *names))
        names++;
    return *names != NULL;
}

static bool is_error(const redisReply *reply, const char *start)
{
    return reply && reply->type == REDIS_REPLY_ERROR &&
           strncmp(reply->str, start, strlen(start)) == 0;
}

static redisReply *send_to(const redis_server *node, command *sent, bool asking)
{
    redisContext *link = node ? admin_connect(node) : NULL;
    if (!link)
        return NULL;
    if (asking)
        freeReplyObject(redisCommand(link, "ASKING"));
    redisReply *reply = redisCommandArgv(link, (int)sent->count, sent->words, sent->lengths);
    redisFree(link);
    return reply;
}

static const redis_server *redirected_to(deployment *servers, const char *redirection)
{
    long port = strtol(strrchr(redirection, ':') + 1, NULL, 10);
    for (size_t i = 0; i < servers->node_count; i++) {
        if (servers->nodes[i].port == port && redis_server_is_up(&servers->nodes[i]))
            return &servers->nodes[i];
    }
    /* Over the Unix socket, some servers do not give their TLS port. */
    return deployment_primary(servers, (unsigned)strtoul(strchr(redirection, ' '), NULL, 10));
}

static redisReply *send_by_key(deployment *servers, command *sent)
{
    const redis_server *first = &servers->nodes[0];
    if (servers->plan.shape != SHAPE_CLUSTER || !redis_server_is_up(first))
        first = deployment_primary(servers, SLOT_COUNT - 1);
    redisReply *reply = send_to(first, sent, false);
    for (int i = 0; i < MAX_REDIRECTIONS && (is_error(reply, "MOVED") || is_error(reply, "ASK"));
         i++) {
        redisReply *redirection = reply;
        reply = send_to(redirected_to(servers, redirection->str), sent, is_error(reply, "ASK"));
        freeReplyObject(redirection);
    }
    return reply;
}

static void *grow(void *memory, size_t size)
{
    void *grown = realloc(memory, size + 1);
    if (!grown)
        abort();
    return grown;
}

/* Takes `part` over. A failure prevails, and a nil gives way. */
static void merge(redisReply **total, redisReply *part, bool is_first)
{
    redisReply *sum = *total;
    if (is_first || !part || is_error(part, "") || (sum && sum->type == REDIS_REPLY_NIL)) {
        *total = part;
        part = sum;
    } else if (sum && part->type == REDIS_REPLY_STRING && sum->type == part->type) {
        sum->str = grow(sum->str, sum->len + part->len);
        memcpy(sum->str + sum->len, part->str, part->len + 1);
        sum->len += part->len;
    } else if (sum && sum->type == part->type) {
        sum->integer += part->integer;
        for (size_t i = 0; i < part->elements; i++) {
            sum->element = grow(sum->element, (sum->elements + 1) * sizeof(redisReply *));
            sum->element[sum->elements++] = part->element[i];
        }
        part->elements = 0;
    }
    freeReplyObject(part);
}

static bool is_concerned(deployment *servers, redis_server *node, const command *sent)
{
    if (!redis_server_is_up(node) || NAME_IS(sent, "ACL"))
        return redis_server_is_up(node);
    return servers->plan.shape == SHAPE_CLUSTER ? admin_says(node, "master", "ROLE")
                                                : node == deployment_primary(servers, 0);
}

static redisReply *send_to_all(deployment *servers, command *sent)
{
    redisReply *total = NULL;
    size_t asked = 0;
    for (size_t i = 0; i < servers->node_count; i++) {
        if (is_concerned(servers, &servers->nodes[i], sent))
            merge(&total, send_to(&servers->nodes[i], sent, false), asked++ == 0);
    }
    return total;
}

static redisReply *send_key_by_key(deployment *servers, const command *sent, size_t stride)
{
    redisReply *total = NULL;
    for (size_t key = 1; key + stride <= sent->count; key += stride) {
        command part = {{sent->words[0]}, {sent->lengths[0]}, 1 + stride};
        memcpy(part.words + 1, sent->words + key, stride * sizeof part.words[0]);
        memcpy(part.lengths + 1, sent->lengths + key, stride * sizeof part.lengths[0]);
        merge(&total, send_by_key(servers, &part), key == 1);
    }
    return total;
}

static redisReply *route(deployment *servers, command *sent)
{
    bool lasts = NAME_IS(sent, "ACL", "CONFIG", "DEBUG") ||
                 (NAME_IS(sent, "CLIENT") && word_is(sent, 1, "PAUSE"));
    if (lasts)
        servers->altered = true;
    if (lasts || (NAME_IS(sent, "EVAL") && word_is(sent, 2, "0")) ||
        NAME_IS(sent, "CLIENT", "DBSIZE", "FLUSHALL", "FLUSHDB", "INFO", "KEYS", "SCRIPT"))
        return send_to_all(servers, sent);
    if (servers->plan.shape == SHAPE_CLUSTER && NAME_IS(sent, "MSET", "DEL", "EXISTS"))
        return send_key_by_key(servers, sent, NAME_IS(sent, "MSET") ? 2 : 1);
    return send_by_key(servers, sent);
}

/* hiredis splits a format into words only by encoding it. */
static redisReply *split(const char *format, va_list arguments)
{
    char *encoded = NULL;
    int len = redisvFormatCommand(&encoded, format, arguments);
    redisReader *reader = redisReaderCreate();
    void *words = NULL;
    if (len < 0 || redisReaderFeed(reader, encoded, (size_t)len) != REDIS_OK ||
        redisReaderGetReply(reader, &words) != REDIS_OK || !words)
        abort();
    redisReaderFree(reader);
    redisFreeCommand(encoded);
    return words;
}

redisReply *router_send(deployment *servers, const char *format, va_list arguments)
{
    redisReply *words = split(format, arguments);
    if (words->elements > MAX_WORDS)
        abort();
    command sent = {.count = words->elements};
    for (size_t i = 0; i < sent.count; i++) {
        sent.words[i] = words->element[i]->str;
        sent.lengths[i] = words->element[i]->len;
    }
    redisReply *reply = route(servers, &sent);
    freeReplyObject(words);
    return reply;
}
