#include "traffic/router.h"

#include "common/fatal.h"
#include "harness/commands.h"

#include <stdlib.h>

enum {
    MAX_SERVERS = 16,
    MAX_REDIRECTIONS = 5,
    REPLICA_WAIT_MS = 100
};

struct link {
    int port;
    redisContext *redis; /* NULL until it is needed, and after a failure */
};

struct router {
    const struct keyset *keys;
    int first_port;
    int *ports; /* by key */
    struct link links[MAX_SERVERS];
};

struct router *router_new(const struct keyset *keys, int port)
{
    struct router *router = must_allocate(1, sizeof *router);
    router->keys = keys;
    router->ports = must_allocate(keys->count, sizeof *router->ports);
    router_replace(router, 0, port);
    return router;
}

void router_free(struct router *router)
{
    for (size_t i = 0; i < MAX_SERVERS; i++)
        redisFree(router->links[i].redis);
    free(router->ports);
    free(router);
}

void router_replace(struct router *router, int old_port, int new_port)
{
    if (router->first_port == old_port)
        router->first_port = new_port;
    for (size_t key = 0; key < router->keys->count; key++) {
        if (router->ports[key] == old_port)
            router->ports[key] = new_port;
    }
}

int router_port_of(const struct router *router, size_t key)
{
    return router->ports[key];
}

static struct link *link_to(struct router *router, int port)
{
    for (struct link *link = router->links; link < router->links + MAX_SERVERS; link++) {
        if (link->port == 0 || link->port == port) {
            link->port = port;
            return link;
        }
    }
    fatal("more than %d servers answer for the keys", MAX_SERVERS);
}

/* NULL if the connection failed. */
static redisReply *next_reply(struct link *link)
{
    void *reply = NULL;
    if (link->redis && redisGetReply(link->redis, &reply) != REDIS_OK) {
        redisFree(link->redis);
        link->redis = NULL;
    }
    return reply;
}

static redisReply *exchange(struct link *link, bool asking, const l1_bytes *words, size_t count)
{
    if (!link->redis)
        link->redis = command_try_connect(link->port);
    if (!link->redis)
        return NULL;
    if (asking)
        command_append(link->redis, (l1_bytes[]){l1_str("ASKING")}, 1);
    command_append(link->redis, words, count);
    if (asking)
        freeReplyObject(next_reply(link));
    return next_reply(link);
}

redisReply *router_send(struct router *router, const char *verb, size_t key, l1_bytes value)
{
    const l1_bytes words[] = {l1_str(verb), keyset_key(router->keys, key), value};
    int port = router->ports[key];
    bool asking = false;
    for (int attempt = 0; attempt < MAX_REDIRECTIONS; attempt++) {
        redisReply *reply = exchange(link_to(router, port), asking, words, value.data ? 3 : 2);
        if (!reply) {
            router->ports[key] = router->first_port;
            return NULL;
        }
        if (reply->type != REDIS_REPLY_ERROR)
            return reply;
        asking = strncmp(reply->str, "ASK ", strlen("ASK ")) == 0;
        bool moved = strncmp(reply->str, "MOVED ", strlen("MOVED ")) == 0;
        if (asking || moved)
            port = (int)strtol(strrchr(reply->str, ':') + 1, NULL, 10);
        freeReplyObject(reply);
        if (moved)
            router->ports[key] = port;
        else if (!asking)
            return NULL;
    }
    return NULL;
}

bool router_is_replicated(struct router *router, int port)
{
    struct link *link = link_to(router, port);
    if (link->redis)
        redisAppendCommand(link->redis, "WAIT 1 %d", REPLICA_WAIT_MS);
    redisReply *reply = next_reply(link);
    bool replicated = reply && reply->type == REDIS_REPLY_INTEGER && reply->integer > 0;
    freeReplyObject(reply);
    return replicated;
}
