/* A tour of the library against a private Redis. Everything that it prints, it measured and
 * checked. */
#include "common/fatal.h"
#include "common/meters.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/target.h"
#include "harness/timed_run.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define KEY "user:42"
#define RACE_SECONDS 0.5
#define PATIENCE_NS (10 * NS_PER_SECOND)

enum {
    HITS_PER_STEP = 1000
};

static double microseconds_since(uint64_t start_ns)
{
    return (double)(now_ns() - start_ns) / 1000;
}

static void write_as_other_client(redisContext *other, const char *name)
{
    freeReplyObject(command_reply(other, "SET %s %s", KEY, name));
}

static inline bool reads_as(l1_cache *cache, const char *name)
{
    l1_value value;
    bool same = l1_get(cache, l1_str(KEY), &value) == L1_OK && value.len == strlen(name) &&
                memcmp(value.data, name, strlen(name)) == 0;
    l1_release(&value);
    return same;
}

/* Returns the microseconds that it took. */
static double await_value(l1_cache *cache, const char *name)
{
    uint64_t start_ns = now_ns();
    while (!reads_as(cache, name)) {
        exit_if_interrupted();
        if (now_ns() - start_ns > PATIENCE_NS)
            fatal("l1_get never returned \"%s\". %s", name, l1_last_error());
        sched_yield();
    }
    return microseconds_since(start_ns);
}

static void show_miss(l1_cache *cache, redisContext *other)
{
    printf("1. The first read is a miss\n");
    write_as_other_client(other, "Ada");
    printf("   another client   SET " KEY " Ada\n");
    double took = await_value(cache, "Ada");
    if (cache_stats(cache).fetches != 1)
        fatal("the first read should have fetched the key once");
    printf("   l1_get           \"Ada\", fetched from Redis in %.0f us\n\n", took);
}

static size_t cached_step(void *cache, size_t thread)
{
    (void)thread;
    for (int i = 0; i < HITS_PER_STEP; i++) {
        if (!reads_as(cache, "Ada"))
            fatal("a repeated read went wrong. %s", l1_last_error());
    }
    return HITS_PER_STEP;
}

static size_t plain_step(void *redis, size_t thread)
{
    (void)thread;
    redisReply *reply = command_get(redis, l1_str(KEY));
    if (!reply->str || strcmp(reply->str, "Ada") != 0)
        fatal("Redis lost the key");
    freeReplyObject(reply);
    return 1;
}

static void show_hits(l1_cache *cache, redisContext *other)
{
    printf("2. Later reads are hits, served from this process's memory\n");
    l1_stats before = cache_stats(cache);
    struct pace cached =
        run_for(&(struct timed_run){cached_step, cache, .threads = 1}, RACE_SECONDS);
    l1_stats after = cache_stats(cache);
    if (after.hits - before.hits < cached.operations / 2)
        fatal("repeated reads should have been hits");
    printf("   l1_get           %10.0f reads a second, %8.1f ns each; %" PRIu64 " went to Redis\n",
           cached.per_second, cached.ns_each, after.fetches - before.fetches);
    struct pace plain = run_for(&(struct timed_run){plain_step, other, .threads = 1}, RACE_SECONDS);
    printf("   hiredis GET      %10.0f reads a second, %8.1f ns each\n", plain.per_second,
           plain.ns_each);
    printf("   The cache is %.0f times as fast.\n\n", cached.per_second / plain.per_second);
}

static void show_invalidation(l1_cache *cache, redisContext *other)
{
    printf("3. Another client's write takes effect, because Redis announces it\n");
    write_as_other_client(other, "Grace");
    double took = await_value(cache, "Grace");
    cache_require(l1_sync(cache), "l1_sync");
    if (cache_stats(cache).invalidations == 0)
        fatal("Redis should have announced the write");
    printf("   another client   SET " KEY " Grace\n");
    printf("   l1_get           \"Grace\", %.0f us after that write was acknowledged\n\n", took);
}

static void show_outage(l1_cache *cache)
{
    uint64_t killed_ns = now_ns();
    redis_server_kill(target_private_server());
    l1_value value;
    while (l1_peek(cache, l1_str(KEY), &value) != L1_NOT_CACHED) {
        l1_release(&value);
        if (now_ns() - killed_ns > PATIENCE_NS)
            fatal("the cache kept serving a value that nothing vouched for");
        sched_yield();
    }
    printf("   kill -9 Redis    the cache stopped serving \"Grace\" within %.1f ms\n",
           microseconds_since(killed_ns) / 1000);
}

static void show_restart(l1_cache *cache)
{
    printf("4. Redis crashes and comes back\n");
    show_outage(cache);
    redis_server *server = target_private_server();
    if (!redis_server_restart(server))
        fatal("%s", server->error);
    redisContext *other = target_connect();
    write_as_other_client(other, "Barbara");
    redisFree(other);
    printf("   restart, then    SET " KEY " Barbara\n");
    double took = await_value(cache, "Barbara");
    /* A new connection may need a heartbeat before its entries count as fresh. */
    cache_require(l1_sync(cache), "l1_sync");
    l1_stats before = cache_stats(cache);
    if (before.reconnects == 0 || !reads_as(cache, "Barbara") ||
        cache_stats(cache).hits != before.hits + 1)
        fatal("the cache should have reconnected and be serving hits again");
    printf("   l1_get           \"Barbara\" after %.1f ms; reconnected, and hitting again\n\n",
           took / 1000);
}

int main(void)
{
    static const struct settings defaults;
    setvbuf(stdout, NULL, _IOLBF, 0);
    target_open(&defaults);
    l1_cache *cache = target_open_cache(0, 0);
    redisContext *other = target_connect();
    printf("libl1cache in front of a private Redis at %s\n\n", target_private_server()->url);

    show_miss(cache, other);
    show_hits(cache, other);
    show_invalidation(cache, other);
    redisFree(other);
    show_restart(cache);

    l1_close(cache);
    target_close();
    printf("Every step checked out, and the private Redis has been stopped.\n");
    return EXIT_SUCCESS;
}
