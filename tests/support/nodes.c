#include "nodes.h"

#include <stdlib.h>

bool is_done(const fixture *t, bool succeeded)
{
    if (!succeeded)
        print_error("%s\n", t->deployment->error);
    return succeeded;
}

redisContext *direct(const redis_server *server)
{
    static redisContext *client;
    redisContext *next = client_connect(server);
    redisFree(client);
    client = next;
    return client;
}

redisContext *alter(fixture *t, const redis_server *server)
{
    t->deployment->altered = true;
    return direct(server);
}

long long count_errors(const redis_server *server, const char *word)
{
    const char *label = formatted("errorstat_%s:count=", word);
    const char *found = strstr(client_text(direct(server), "INFO errorstats"), label);
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

unsigned slot_for(fixture *t, const char *key)
{
    return t->shard_count > 1 ? cluster_slot_of(t->deployment, key) : 0;
}

redis_server *owner_of(fixture *t, const char *key)
{
    redis_server *owner = deployment_primary(t->deployment, slot_for(t, key));
    assert_done(t, owner);
    return owner;
}

redis_server *replica_for(fixture *t, const char *key)
{
    redis_server *replica = deployment_replica(t->deployment, owner_of(t, key));
    assert_done(t, replica);
    return replica;
}

redis_server *stranger_to(fixture *t, const char *key)
{
    redis_server *nodes = t->deployment->nodes;
    return &nodes[(owner_of(t, key) - nodes + 1) % SHARD_COUNT];
}

const char *key_on(fixture *t, const redis_server *primary, const char *name)
{
    key_set candidates = keys_name(name, 100);
    size_t i = 0;
    while (owner_of(t, candidates.keys[i].data) != primary)
        assert_true(++i < candidates.count);
    return candidates.keys[i].data;
}

redis_server *fail_over(fixture *t, const char *key)
{
    redis_server *former = owner_of(t, key);
    redis_server *replica = replica_for(t, key);
    assert_done(t, deployment_promote(t->deployment, replica) &&
                       deployment_await_promotion(t->deployment, replica) &&
                       deployment_settle(t->deployment));
    return former;
}

static void keep_url(fixture *t, const char *url)
{
    static char kept[512];
    snprintf(kept, sizeof kept, "%s", url);
    t->options.url = kept;
}

void use_url(fixture *t, const char *url)
{
    keep_url(t, url);
    if (t->deployment && t->deployment->plan.tls)
        add_parameter(t, formatted("ca_file=%s", t->deployment->certificates.ca_file));
}

void add_parameter(fixture *t, const char *parameter)
{
    const char *url = t->options.url;
    keep_url(t, formatted("%s%c%s", url, strchr(url, '?') ? '&' : '?', parameter));
}

void assert_coherent(fixture *t, const char *key)
{
    put_in_l1(t, key, "first");
    client_run(t->other, "SET %s second", key);
    await_get(t->cache, key, "second");
    assert_ok(set_text(t->cache, key, "third"));
    assert_stored(t, key, "third");
    assert_get(t->cache, key, "third");
}
